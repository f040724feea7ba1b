/*
 * The folder in which a merge builds its result. It lies inside the output directory, which stays
 * as it is until the result is whole. So the output can also be a shard, or hold the shards.
 */
#pragma once

#include <stdbool.h>

#include "base/temp_dir.h"

struct staging {
	const char *output;
	int output_fd; /* keeps the output directory locked */
	bool is_new;   /* the output directory did not exist */
	struct temp_dir dir;
};

/* Call staging_deinit() after a failure too. */
int staging_init(struct staging *staging, const char *output, struct error *error);
/* Removes the folder, and the output directory too if it is new and has stayed empty. */
void staging_deinit(struct staging *staging);

/* -EINTR once the user has asked profkeep to stop. The signal takes effect in staging_deinit(). */
int staging_check_signals(struct error *error);
/* Replaces the output directory's run by the files in the folder. */
int staging_commit(struct staging *staging, struct error *error);
