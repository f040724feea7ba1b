/* Chooses the nodes of a call tree that are drawn, and gives each its place. */
#pragma once

#include "jit/flame/call_tree.h"

/* The widest boxes are chosen, until there are this many, or their names have this many bytes. */
#define BOXES_MAX_COUNT 12000
#define BOXES_MAX_TEXT_BYTES (1 << 20)
#define BOXES_MAX_DEPTH 1000

struct box {
	const struct call_node *node;
	uint64_t start; /* the weight to its left in its graph */
};

/* Start it zeroed. */
struct boxes {
	/* Each is followed by its callees, by name. So each event's graph starts with its root. */
	struct box *items;
	size_t count;
	bool is_partial; /* some nodes have no box */
};

void boxes_deinit(struct boxes *boxes);
/* 0 or -ENOMEM. */
int boxes_choose(struct boxes *boxes, struct call_tree *tree);
