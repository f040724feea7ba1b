/* The result's run.json, apart from its modules and origins: the sum of the shards' own. */
#pragma once

#include "merge/logs.h"

/* Start it zeroed. */
struct run_sum {
	size_t count;
	size_t incomplete;
	/* The sum so far of the plain members, and of the findings; see finding_sum.h. */
	json_object *plain, *losses, *notes;
};

void run_sum_deinit(struct run_sum *sum);

/* False when out of memory. */
bool run_sum_add(struct run_sum *sum, const struct run_dir *dir);
/* Completes the members once a shard has been added. Returns them, borrowed; or NULL. */
json_object *run_sum_finish(struct run_sum *sum, const struct shards *shards,
			    const struct logs *logs);
