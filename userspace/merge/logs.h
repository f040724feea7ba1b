/* The parts of a shard that are copied and not summed: its processes, labels and stock files. */
#pragma once

#include "merge/module_index.h"

struct logs {
	int dir_fd; /* of the result */
	const struct module_index *index;
	FILE *processes;
	FILE *labels; /* NULL until a shard has some */
	/* These are for the result's run.json. */
	uint64_t process_count;
	uint64_t labels_bytes;
	json_object *stock_files;
};

/* Call logs_deinit() after a failure too. */
int logs_init(struct logs *logs, int dir_fd, const struct module_index *index, struct error *error);
void logs_deinit(struct logs *logs);

/*
 * `dir` is the shard, opened, and the last that the index has taken. Memory follows its longest
 * record, and not the size of its files.
 */
int logs_add(struct logs *logs, const struct shard *shard, const struct run_dir *dir,
	     struct error *error);
/* Says whether all was written. */
int logs_finish(struct logs *logs, struct error *error);
