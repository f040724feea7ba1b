/* The search behind graph_find_path(), for the other files of this folder. */
#pragma once

#include "toolchain/code/graph/flow.h"

/* A path must leave a number in `place` whose lowest byte is `value`, or with `is_denied` is not.
 */
struct path_demand {
	int32_t place;
	uint8_t value;
	bool is_denied;
};

/*
 * As graph_find_path(); `demand` may be NULL. *end gets the numbers that are known at the address.
 * The caller sets its `values` before it runs any instruction on it.
 */
int path_find(const struct graph *graph, uint64_t address, const struct path_demand *demand,
	      struct graph_path *path, struct state *end);

/* Whether constants rule out the edge from `last` to the address `to`. Gives their origin. */
bool path_contradicts(const struct state *state, const struct instruction *last, uint64_t to,
		      int32_t *origin);
