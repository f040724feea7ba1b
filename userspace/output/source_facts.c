#include "output/source_facts.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "diff/digests.h"
#include "toolchain/cargo_layout.h"

static void facts_destroy(struct source_facts *facts)
{
	markers_deinit(&facts->markers);
	free(facts->digests);
	free(facts);
}

DEFINE_CLEANUP(struct source_facts *, facts_destroy)

static struct source_facts *facts_create(const char *path)
{
	struct source_facts *facts = calloc(1, sizeof(*facts) + strlen(path) + 1);

	if (facts)
		strcpy(facts->path, path);
	return facts;
}

void source_facts_clear(struct source_facts **table)
{
	HASH_DESTROY(*table, facts_destroy);
}

struct source_facts *source_facts_find(struct source_facts *table, const char *path)
{
	struct source_facts *facts;

	HASH_FIND_STR(table, path, facts);
	return facts;
}

static int join_digests(struct source_facts *known, const struct source_facts *added)
{
	known->is_mixed |= added->is_mixed || (known->digests && added->digests &&
					       strcmp(known->digests, added->digests) != 0);
	if (known->is_mixed)
		free(TAKE_PTR(known->digests));
	else if (!known->digests && added->digests && !(known->digests = strdup(added->digests)))
		return -ENOMEM;
	return 0;
}

/* The result is the same in any order. 0 or -ENOMEM. */
static int join(struct source_facts *known, const struct source_facts *added)
{
	known->is_disputed |=
		added->is_disputed || !markers_are_equal(&known->markers, &added->markers);
	markers_keep_common(&known->markers, &added->markers);
	known->is_newer |= added->is_newer;
	known->is_auxiliary &= added->is_auxiliary;
	known->is_fresh |= added->is_fresh;
	return join_digests(known, added);
}

/* NULL when out of memory. */
static char *digest_text(const struct buffer *text)
{
	_cleanup_(digests_deinit) struct digests digests = {0};

	if (digests_add_text(&digests, (const char *)text->data, text->size) < 0)
		return NULL;
	return digests_encode(&digests);
}

int source_facts_read(struct source_facts **table, const char *path, const struct source_name *name,
		      const char *binary, bool wants_digests)
{
	const struct source_facts *known = source_facts_find(*table, path);
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (known && known->is_fresh)
		return 0;

	int r = file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, &text);

	if (r < 0)
		return r == -ENOMEM ? r : 0;

	_cleanup_(facts_destroy_p) struct source_facts *facts = facts_create(path);

	r = cargo_layout_is_auxiliary(path, name->directory);
	if (r < 0 || !facts ||
	    markers_scan(&facts->markers, path, (const char *)text.data, text.size) < 0)
		return -ENOMEM;
	if (wants_digests && !(facts->digests = digest_text(&text)))
		return -ENOMEM;
	facts->is_auxiliary = r;
	facts->is_newer = file_is_newer(path, binary);
	facts->is_fresh = true;
	return source_facts_add_as(table, facts, path);
}

int source_facts_add_as(struct source_facts **table, const struct source_facts *facts,
			const char *path)
{
	struct source_facts *known = source_facts_find(*table, path);

	if (known)
		return join(known, facts);

	_cleanup_(facts_destroy_p) struct source_facts *copy = facts_create(path);

	if (!copy || markers_copy(&copy->markers, &facts->markers) < 0)
		return -ENOMEM;
	copy->is_auxiliary = facts->is_auxiliary;
	if (join(copy, facts) < 0)
		return -ENOMEM;
	HASH_ADD_STR(*table, path, copy);
	if (HASH_ADD_FAILED(copy))
		return -ENOMEM;
	copy = NULL;
	return 0;
}

int source_facts_load(struct source_facts **table, json_object *files)
{
	json_object_object_foreach(files, path, stored) {
		_cleanup_(facts_destroy_p) struct source_facts *facts = facts_create(path);
		const char *digests = json_get_text(stored, "lines");

		if (!facts || (digests && !(facts->digests = strdup(digests))))
			return -ENOMEM;
		facts->is_mixed = json_get_bool(stored, "mixed");
		text_percent_decode(facts->path);
		facts->is_newer = json_get_bool(stored, "newer");
		facts->is_disputed = json_get_bool(stored, "disputed");
		facts->is_auxiliary = json_get_bool(stored, "auxiliary");

		int r = markers_from_json(&facts->markers, stored, "markers");

		if (r == 0)
			r = source_facts_add_as(table, facts, facts->path);
		if (r < 0)
			return r;
	}
	return 0;
}

json_object *source_facts_to_json(const struct source_facts *table)
{
	_cleanup_json_ json_object *files = json_object_new_object();
	bool ok = files;

	for (const struct source_facts *facts = table; ok && facts; facts = facts->hh.next) {
		_cleanup_free_ char *path = text_percent_encode(facts->path);
		json_object *stored = path ? json_object_new_object() : NULL;

		ok = path && json_set(files, path, stored) &&
		     (!facts->markers.count ||
		      markers_to_json(&facts->markers, stored, "markers")) &&
		     (!facts->digests || json_set_text(stored, "lines", facts->digests)) &&
		     (!facts->is_mixed || json_set_bool(stored, "mixed", true)) &&
		     (!facts->is_newer || json_set_bool(stored, "newer", true)) &&
		     (!facts->is_disputed || json_set_bool(stored, "disputed", true)) &&
		     (!facts->is_auxiliary || json_set_bool(stored, "auxiliary", true));
	}
	return ok ? TAKE_PTR(files) : NULL;
}
