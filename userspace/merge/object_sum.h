/* The code that was built and never ran (objects/store.h), as the union over the shards. */
#pragma once

#include "report/run_dir.h"

/* Start it zeroed. It keeps each entry as text, which takes a tenth of the memory of its JSON. */
struct object_sum {
	struct object_text *texts;
};

void object_sum_deinit(struct object_sum *sum);

/* Adds the entries of a shard, and copies the files of new ones into `dir_fd`. */
int object_sum_add(struct object_sum *sum, const struct run_dir *dir, int dir_fd,
		   struct error *error);
/* Writes the list, unless it is empty. */
int object_sum_write(struct object_sum *sum, int dir_fd, struct error *error);
