#include "merge/object_sum.h"

#include <errno.h>

#include "base/file.h"
#include "base/hash.h"
#include "objects/index.h"
#include "output/directory.h"

struct object_text {
	UT_hash_handle hh;
	char text[];
};

void object_sum_deinit(struct object_sum *sum)
{
	HASH_DESTROY(sum->texts, free);
}

/* 1 if the entry is new, 0 if it is not, or -ENOMEM. */
static int add_text(struct object_sum *sum, json_object *entry)
{
	const char *text = json_to_text(entry, false);
	struct object_text *item;

	if (!text)
		return -ENOMEM;
	HASH_FIND_STR(sum->texts, text, item);
	if (item)
		return 0;
	item = calloc(1, sizeof(*item) + strlen(text) + 1);
	if (!item)
		return -ENOMEM;
	strcpy(item->text, text);
	HASH_ADD_STR(sum->texts, text, item);
	if (!HASH_ADD_FAILED(item))
		return 1;
	free(item);
	return -ENOMEM;
}

/* Reading the file checks it against its name. */
static int copy_tables(json_object *entry, const struct run_dir *dir, int dir_fd,
		       struct error *error)
{
	_cleanup_(built_object_deinit) struct built_object object = {0};
	_cleanup_(object_index_deinit) struct object_index unused = {0};
	int r = object_entry_read(entry, dir->fd, dir->name, &object, error);

	return r < 0 ? r : object_index_add(&unused, dir_fd, &object, error);
}

int object_sum_add(struct object_sum *sum, const struct run_dir *dir, int dir_fd,
		   struct error *error)
{
	_cleanup_(object_index_deinit) struct object_index index = {0};
	int r = object_index_load(&index, dir->fd, dir->name, error);

	for (size_t i = 0; r == 0 && i < object_index_count(&index); i++) {
		json_object *entry = object_index_entry(&index, i);
		int is_new = add_text(sum, entry);

		if (is_new < 0)
			return error_no_memory(error);
		if (is_new && !object_entry_fault(entry))
			r = copy_tables(entry, dir, dir_fd, error);
	}
	return r;
}

static int compare_texts(const struct object_text *a, const struct object_text *b)
{
	return strcmp(a->text, b->text);
}

int object_sum_write(struct object_sum *sum, int dir_fd, struct error *error)
{
	if (!sum->texts)
		return 0;

	FILE *out = file_open_stream(dir_fd, NEVER_RUN_FILE, true);

	if (!out)
		return error_system(error, -errno, "cannot write " NEVER_RUN_FILE);
	HASH_SORT(sum->texts, compare_texts);
	fprintf(out, "{\"format\": %d, \"objects\": [\n", OBJECT_INDEX_FORMAT);
	for (const struct object_text *item = sum->texts; item; item = item->hh.next)
		fprintf(out, "  %s%s\n", item->text, item->hh.next ? "," : "");
	fputs("]}\n", out);

	int r = file_close_stream(out);

	return r < 0 ? error_system(error, r, "cannot write " NEVER_RUN_FILE) : 0;
}
