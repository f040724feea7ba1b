/*
 * The counts that are nearest to the wanted ones, among those with which all that enters a node
 * also leaves it.
 *
 * This is a circulation of least cost. Each arc starts at its wanted count, which leaves some nodes
 * with too much and others with too little. Each excess is then sent to a node that lacks some, by
 * the cheapest way: along an arc to raise its count, or against an arc to lower it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Its counts must be in the order least <= kept <= wanted <= most, and within GCOV_MAX_COUNT. */
struct gcov_network_arc {
	uint32_t from, to;
	int64_t least, kept, wanted, most;
	/* For each unit above `wanted`, below `wanted`, and in addition for each below `kept`. */
	uint32_t raise_cost, lower_cost, loss_cost;
	int64_t count; /* the result */
};

/* Start with a zeroed struct. To reuse it, set `arc_count` to 0. */
struct gcov_network {
	struct gcov_network_arc *arcs;
	size_t arc_count, arc_capacity;

	struct gcov_network_node *nodes;
	size_t node_count, node_capacity;
	uint32_t *next_links; /* two for each arc: the next at its start, and the next at its end */
	size_t link_capacity;
	int64_t steps_left;
};

void gcov_network_deinit(struct gcov_network *network);
/* 0 or -ENOMEM. */
int gcov_network_add(struct gcov_network *network, struct gcov_network_arc arc);
/*
 * Sets each arc's `count`. -ENOENT when the bounds allow no solution, -E2BIG when the search takes
 * too long for the network's size, or -ENOMEM.
 */
int gcov_network_balance(struct gcov_network *network);
