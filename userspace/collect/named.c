#include "collect/named.h"

#include <errno.h>
#include <profkeep/counters.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"

#define MAX_FILE_BYTES (1ULL << 30)

struct named_counter {
	UT_hash_handle hh;
	uint64_t total;
	/* What live processes add, in the open view only. */
	uint64_t live;
	char name[];
};

void named_deinit(struct named_counters *named)
{
	HASH_DESTROY(named->by_name, free);
}

static int add(struct named_counters *named, const char *raw_name, uint64_t value, bool is_live,
	       struct error *error)
{
	char name[PROFKEEP_COUNTER_NAME_MAX + 1];
	size_t length = strlen(raw_name);
	struct named_counter *counter;

	if (length >= sizeof(name))
		return error_set(error, -EBADMSG, "a counter's name is too long");
	text_make_utf8(strcpy(name, raw_name));
	HASH_FIND(hh, named->by_name, name, length, counter);
	if (!counter) {
		if (HASH_COUNT(named->by_name) >= NAMED_MAX_COUNTERS)
			return error_set(error, -E2BIG, "there are more than %d named counters",
					 NAMED_MAX_COUNTERS);
		counter = calloc(1, sizeof(*counter) + length + 1);
		if (!counter)
			return error_no_memory(error);
		HASH_ADD_KEYPTR(hh, named->by_name, strcpy(counter->name, name), length, counter);
		if (HASH_ADD_FAILED(counter)) {
			free(counter);
			return error_no_memory(error);
		}
	}
	*(is_live ? &counter->live : &counter->total) += value;
	return 0;
}

int named_add(struct named_counters *named, const struct sample *sample, bool is_live,
	      struct error *error)
{
	struct cursor names = cursor_make("a list of counters", sample->note, sample->note_size);
	int r = 0;

	for (uint64_t address = 0; r == 0 && cursor_left(&names); address += 8) {
		const char *name = cursor_string(&names);
		uint64_t value = snapshot_read(sample->now, address, 8) -
				 snapshot_read(sample->before, address, 8);

		r = cursor_check(&names, error);
		if (r == 0)
			r = add(named, name, value, is_live, error);
	}
	return r;
}

void named_forget_live(struct named_counters *named)
{
	for (struct named_counter *counter = named->by_name; counter; counter = counter->hh.next)
		counter->live = 0;
}

static int compare_names(const struct named_counter *a, const struct named_counter *b)
{
	return strcmp(a->name, b->name);
}

void named_sort(struct named_counters *named)
{
	HASH_SORT(named->by_name, compare_names);
}

int named_load(struct named_counters *named, int dir_fd, struct error *error)
{
	_cleanup_json_ json_object *file = NULL;
	int r = json_read_file(dir_fd, NAMED_FILE, MAX_FILE_BYTES, &file);
	json_object *counters = json_get(file, "counters", json_type_object);

	if (r == -ENOENT)
		return 0;
	if (r == 0 && (!counters || json_get_u64(file, "format") != NAMED_VERSION))
		r = -EBADMSG;
	if (r < 0)
		return error_system(error, r, "cannot read " NAMED_FILE);
	json_object_object_foreach(counters, name, value) {
		r = add(named, name, json_object_get_uint64(value), false, error);
		if (r < 0)
			return r;
	}
	return 0;
}

int named_write(const struct named_counters *named, int dir_fd, struct error *error)
{
	if (!named->by_name)
		return 0;

	_cleanup_json_ json_object *file = json_object_new_object();
	bool ok = json_set_u64(file, "format", NAMED_VERSION) &&
		  json_set(file, "counters", json_object_new_object());
	json_object *counters = json_get(file, "counters", json_type_object);

	for (struct named_counter *counter = named->by_name; ok && counter;
	     counter = counter->hh.next)
		ok = json_set_u64(counters, counter->name, counter->total + counter->live);

	int r = ok ? json_replace_file(dir_fd, NAMED_FILE, file) : -ENOMEM;

	return r < 0 ? error_system(error, r, "cannot write " NAMED_FILE) : 0;
}
