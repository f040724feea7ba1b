/*
 * Which of the directories given are to be merged, and the number of each of their runs.
 *
 * A glob of shards can also match the result of the last merge, so a directory can arrive both
 * by itself and inside another. To see that, a merged directory lists its origins: the directories
 * of `profkeep run` that it was made from. An origin is known by its path and the time of its
 * start.
 */
#pragma once

#include <stdio.h>

#include "base/hash.h"
#include "report/run_dir.h"
#include "report/word_list.h"

struct origin {
	uint64_t id;
	uint64_t started_ns;
	uint64_t updated_ns;
	uint64_t runs;	       /* more than 1 after --append */
	uint64_t earlier_runs; /* how many runs come before these, in the result */
	const struct shard *shard;
	UT_hash_handle hh;
};

struct shard {
	const char *name;	/* as the user gave it */
	struct origin *origins; /* in the order of its runs */
	size_t origin_count;
};

struct shards {
	struct shard *items; /* no two have an origin in common */
	size_t count;
	struct origin *origins; /* of all the items; by id, and listed in the order of the result */
	uint64_t runs;
};

/*
 * Skips a directory that another holds all of. -EEXIST if two have only a part in common. Call
 * shards_deinit() after a failure too.
 */
int shards_init(struct shards *shards, const struct word_list *names, struct error *error);
void shards_deinit(struct shards *shards);

/* Opens a shard as the only item of `dirs`. Call run_dirs_deinit() after a failure too. */
int shard_open(const struct shard *shard, struct run_dirs *dirs, struct error *error);
/* The number in the result of the shard's run `run`. Both count from 1. 0 if it has no such run. */
uint64_t shard_renumber(const struct shard *shard, uint64_t run);

/* Prints the items of the result's array "origins". */
void shards_print_origins(const struct shards *shards, FILE *out);
