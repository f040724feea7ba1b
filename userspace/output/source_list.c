#include "output/source_list.h"

#include <errno.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "output/directory.h"
#include "toolchain/source_path.h"

#define SOURCE_LIST_FORMAT 1

struct source_entry {
	char *path;	   /* NULL when no file was found */
	bool is_withdrawn; /* a guess found a file, but that is another source's */
	struct source_entry *next;
	UT_hash_handle hh;
	UT_hash_handle by_path;
	char key[];
};

static void entry_destroy(struct source_entry *entry)
{
	free(entry->path);
	free(entry);
}

DEFINE_CLEANUP(struct source_entry *, entry_destroy)

void source_list_deinit(struct source_list *list)
{
	HASH_CLEAR(by_path, list->certain);
	HASH_DESTROY(list->entries, entry_destroy);
	source_facts_clear(&list->facts);
	list->guesses = NULL;
	list->disputed = NULL;
}

/* A relative name can mean a different file in each module, so its key names the module too. */
static char *make_key(const struct source_name *name, const char *binary)
{
	_cleanup_free_ char *recorded = source_path_recorded(name);

	if (!recorded || source_path_is_fixed(recorded))
		return TAKE_PTR(recorded);
	return text_format("%s\n%s", recorded, binary);
}

/* Takes over `path`, which may be NULL. Returns NULL when out of memory. */
static struct source_entry *add_entry(struct source_list *list, const char *key, char *path)
{
	_cleanup_(entry_destroy_p) struct source_entry *entry =
		calloc(1, sizeof(*entry) + strlen(key) + 1);

	if (!entry) {
		free(path);
		return NULL;
	}
	entry->path = path;
	strcpy(entry->key, key);
	HASH_ADD_STR(list->entries, key, entry);
	return HASH_ADD_FAILED(entry) ? NULL : TAKE_PTR(entry);
}

static bool is_certain(const struct source_list *list, const char *path)
{
	struct source_entry *entry;

	HASH_FIND(by_path, list->certain, path, strlen(path), entry);
	return entry;
}

static int mark_certain(struct source_list *list, struct source_entry *entry)
{
	if (!entry->path || is_certain(list, entry->path))
		return 0;
	HASH_ADD_KEYPTR(by_path, list->certain, entry->path, strlen(entry->path), entry);
	return entry->by_path.tbl ? 0 : -ENOMEM;
}

/* Returns NULL when out of memory. */
static struct source_entry *find_or_locate(struct source_list *list, const struct source_name *name,
					   const char *binary)
{
	_cleanup_free_ char *key = make_key(name, binary);
	struct source_location location;
	struct source_entry *entry;

	if (!key)
		return NULL;
	HASH_FIND_STR(list->entries, key, entry);
	if (entry)
		return entry;
	if (source_path_locate(name, binary, &location) < 0)
		return NULL;
	entry = add_entry(list, key, location.path);
	if (!entry)
		return NULL;
	if (location.is_guess)
		LL_PREPEND(list->guesses, entry);
	else if (mark_certain(list, entry) < 0)
		return NULL;
	return entry;
}

int source_list_add(struct source_list *list, const struct source_name *name, const char *binary)
{
	const struct source_entry *entry = find_or_locate(list, name, binary);

	if (!entry)
		return -ENOMEM;
	if (!list->reads_facts || !entry->path || source_path_is_foreign(entry->path))
		return 0;
	return source_facts_read(&list->facts, entry->path, name, binary, true);
}

struct module_listing {
	struct source_list *list;
	const char *binary;
};

static int visit_source(void *context, const struct source_name *name)
{
	const struct module_listing *listing = context;

	return source_list_add(listing->list, name, listing->binary);
}

int source_list_add_module(struct source_list *list, struct module *module, struct error *error)
{
	const struct toolchain_reporting *reporting = module->toolchain->reporting;
	struct module_listing listing = {list, module->path};

	if (!reporting->has_lines(module))
		return 0;

	int r = reporting->list_sources(module, visit_source, &listing, error);

	return r == -ENOMEM ? error_no_memory(error) : r;
}

void source_list_settle(struct source_list *list)
{
	for (struct source_entry *entry = TAKE_PTR(list->guesses); entry; entry = entry->next) {
		if (!is_certain(list, entry->path))
			continue;
		free(TAKE_PTR(entry->path));
		entry->is_withdrawn = true;
	}
}

int source_list_find(struct source_list *list, const struct source_name *name, const char *binary,
		     const char **path)
{
	const struct source_entry *entry = find_or_locate(list, name, binary);

	if (!entry)
		return -ENOMEM;
	source_list_settle(list);
	*path = entry->path;
	return 0;
}

/* Takes over `path`. 0 or -ENOMEM. */
static int replace_path(struct source_list *list, struct source_entry *entry, char *path)
{
	if (entry->by_path.tbl)
		HASH_DELETE(by_path, list->certain, entry);
	entry->by_path.tbl = NULL;
	free(entry->path);
	entry->path = path;
	entry->is_withdrawn = false;
	return mark_certain(list, entry);
}

int source_list_walk(const struct source_list *list,
		     int (*visit)(void *context, const struct source_name *name,
				  const char *binary),
		     void *context)
{
	int r = 0;

	for (const struct source_entry *entry = list->entries; r == 0 && entry;
	     entry = entry->hh.next) {
		const char *newline =
			source_path_is_fixed(entry->key) ? NULL : strchr(entry->key, '\n');
		_cleanup_free_ char *recorded = strndup(
			entry->key, newline ? (size_t)(newline - entry->key) : strlen(entry->key));

		if (!recorded)
			return -ENOMEM;
		r = visit(context, &(struct source_name){.path = recorded},
			  newline ? newline + 1 : "");
	}
	return r;
}

/* Takes over `path`, which is NULL for a withdrawn entry. 0, -EBADMSG or -ENOMEM. */
static int load_entry(struct source_list *list, const char *key, char *path)
{
	_cleanup_free_ char *owned = path;
	struct source_entry *entry;

	if (path && *path != '/')
		return -EBADMSG;
	HASH_FIND_STR(list->entries, key, entry);
	if (entry) {
		if (path && entry->path && strcmp(path, entry->path) != 0)
			list->disputed = entry->key;
		/* The first in the alphabet stands, whatever the order of the directories. */
		if (path && (!entry->path || strcmp(path, entry->path) < 0))
			return replace_path(list, entry, TAKE_PTR(owned));
		return 0;
	}
	entry = add_entry(list, key, TAKE_PTR(owned));
	if (!entry || mark_certain(list, entry) < 0)
		return -ENOMEM;
	entry->is_withdrawn = !entry->path;
	return 0;
}

static int load_entries(struct source_list *list, json_object *sources, bool is_encoded)
{
	json_object_object_foreach(sources, stored_key, value) {
		if (value && !json_object_is_type(value, json_type_string))
			return -EBADMSG;

		_cleanup_free_ char *key = strdup(stored_key);
		_cleanup_free_ char *path = value ? strdup(json_object_get_string(value)) : NULL;

		if (!key || (value && !path))
			return -ENOMEM;
		if (is_encoded)
			text_percent_decode(key);
		if (is_encoded && path)
			text_percent_decode(path);

		int r = load_entry(list, key, TAKE_PTR(path));

		if (r < 0)
			return r;
	}
	return 0;
}

int source_list_load(struct source_list *list, int dir_fd, const char *dir_name,
		     struct error *error)
{
	_cleanup_json_ json_object *file = NULL;
	int r = directory_read_json(dir_fd, dir_name, SOURCE_LIST_FILE, SOURCE_LIST_FORMAT, &file,
				    error);
	json_object *sources = json_get(file, "sources", json_type_object);
	json_object *encoded = json_get(file, "encoded", json_type_object);
	json_object *files = json_get(file, "files", json_type_object);

	if (r < 0 || !file)
		return r;
	r = sources ? load_entries(list, sources, false) : -EBADMSG;
	if (r == 0 && encoded)
		r = load_entries(list, encoded, true);
	if (r == 0 && files)
		r = source_facts_load(&list->facts, files);
	return r < 0 ? directory_explain(r, dir_name, SOURCE_LIST_FILE, error) : 0;
}

void source_list_warn(const struct source_list *list)
{
	if (list->disputed)
		log_message("the runs found different files under one name, such as %.*s; their "
			    "counts are added up under the file that is first in the alphabet",
			    (int)strcspn(list->disputed, "\n"), list->disputed);
}

/* 1 when JSON can hold the text unchanged, 0 when it cannot, or -ENOMEM. */
static int is_utf8(const char *text)
{
	_cleanup_free_ char *copy = strdup(text);

	if (!copy)
		return -ENOMEM;
	text_make_utf8(copy);
	return !strcmp(copy, text);
}

/* A `path` of NULL is written as null. 0 or -ENOMEM. */
static int put_pair(json_object *sources, const char *key, const char *path)
{
	if (!path)
		return json_object_object_add(sources, key, NULL) < 0 ? -ENOMEM : 0;
	return json_set_text(sources, key, path) ? 0 : -ENOMEM;
}

/*
 * Adds an entry to `sources`, or to `encoded` if it is not UTF-8. An entry that found no file is
 * left out, and each report then looks for that source again.
 */
static int put_entry(json_object *sources, json_object *encoded, const struct source_entry *entry)
{
	if (!entry->path && !entry->is_withdrawn)
		return 0;

	int r = is_utf8(entry->key);

	if (r > 0 && entry->path)
		r = is_utf8(entry->path);
	if (r < 0)
		return r;
	if (r > 0)
		return put_pair(sources, entry->key, entry->path);

	_cleanup_free_ char *key = text_percent_encode(entry->key);
	_cleanup_free_ char *path = entry->path ? text_percent_encode(entry->path) : NULL;

	if (!key || (entry->path && !path))
		return -ENOMEM;
	return put_pair(encoded, key, path);
}

int source_list_write(const struct source_list *list, int dir_fd, struct error *error)
{
	if (!list->entries)
		return 0;

	_cleanup_json_ json_object *file = json_object_new_object();
	_cleanup_json_ json_object *sources = json_object_new_object();
	_cleanup_json_ json_object *encoded = json_object_new_object();

	if (!json_set_u64(file, "format", SOURCE_LIST_FORMAT) ||
	    !json_set(file, "sources", json_object_get(sources)) ||
	    !json_set(file, "encoded", json_object_get(encoded)) ||
	    !json_set(file, "files", source_facts_to_json(list->facts)))
		return error_no_memory(error);
	for (const struct source_entry *entry = list->entries; entry; entry = entry->hh.next)
		if (put_entry(sources, encoded, entry) < 0)
			return error_no_memory(error);

	int r = json_replace_file(dir_fd, SOURCE_LIST_FILE, file);

	return r < 0 ? error_system(error, r, "cannot write " SOURCE_LIST_FILE) : 0;
}

int source_list_store(const struct catalog *catalog, int dir_fd, const char *dir_name,
		      struct error *error)
{
	_cleanup_(source_list_deinit) struct source_list list = {.reads_facts = true};
	int r = source_list_load(&list, dir_fd, dir_name, error);

	if (r < 0)
		return r;
	for (const struct tracked_module *tracked = catalog->tracked; tracked;
	     tracked = tracked->hh.next) {
		/* Damaged line tables cost no counts. A report will name them. */
		if (source_list_add_module(&list, tracked->module, error) == -ENOMEM)
			return -ENOMEM;
	}
	source_list_settle(&list);
	return source_list_write(&list, dir_fd, error);
}
