#include "source/kernel/plain_files.h"

#include <string.h>

#include "base/array.h"

/* At this many, the older half goes. */
#define MAX_PLAIN_FILES 8192

void plain_files_deinit(struct plain_files *files)
{
	free(files->items);
}

void plain_files_add(struct plain_files *files, const struct file_key *key, struct binary *binary)
{
	if (ARRAY_RESERVE(files->items, files->capacity, files->count + 1) == 0)
		files->items[files->count++] = (struct plain_file){*key, binary};
}

void plain_files_trim(struct plain_files *files, const struct tracer *tracer, struct stacks *stacks)
{
	struct catalog *catalog = &stacks->collection->catalog;

	if (files->count < MAX_PLAIN_FILES)
		return;

	size_t old_count = files->count - MAX_PLAIN_FILES / 2;

	for (size_t i = 0; i < old_count; i++) {
		const struct plain_file *file = &files->items[i];

		tables_delete(&tracer->tables, TABLE_LAYOUTS, &file->key);
		/* An older file may be libc, in a process that has yet to send its first stack. */
		file->binary->is_doomed = file->key.changed_ns >= tracer->started_file_time_ns &&
					  catalog_may_forget(catalog, file->binary);
	}
	files->count -= old_count;
	memmove(files->items, files->items + old_count, files->count * sizeof(*files->items));
	for (size_t i = 0; i < files->count; i++)
		files->items[i].binary->is_doomed = false;
	stacks_spare_binaries(stacks);
	code_index_forget_doomed(stacks->index);
	catalog_forget_doomed(catalog);
}
