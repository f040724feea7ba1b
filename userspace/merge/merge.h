/*
 * `profkeep merge`: one output directory from any number of others, which are called shards.
 *
 * The result must not depend on the order of the shards, or on which of them were merged before.
 * So everything is combined by a rule that does not care: a sum, a union, or the least of several.
 *
 * Only one shard is open at a time, and only one module is in memory:
 *
 * 1. shards.h reads each run.json, drops what is given twice, and numbers the runs.
 * 2. Each shard's processes, labels and stock files are copied over (logs.h), and the rest of its
 *    run.json is added up (run_sum.h). Its modules are only noted (module_sum.h).
 * 3. Each module is summed over the shards that have it, and written.
 *
 * All of that goes into a temporary folder, whose files move into the output directory at the end.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "report/word_list.h"

struct merge_options {
	const char *output;
	struct word_list shards;
	/* Where to look for the binaries of modules that an old release stored without tables. */
	struct word_list binary_folders;
	bool strict; /* refuse an incomplete shard */
};

struct merge_result {
	size_t shards; /* that were not skipped */
	size_t incomplete_shards;
	size_t modules;
};

/* After a failure, the output directory is as it was. */
int merge_shards(const struct merge_options *options, struct merge_result *result,
		 struct error *error);
