/*
 * The stacks of a recording, added up. Each event has a tree, since the periods of two events have
 * no common unit. A node stands for one function that was reached through one series of callers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"

/* A longer name is cut, and ends in an ellipsis. It still differs from others that begin alike. */
#define LABEL_MAX_BYTES 1000
/* When there are more nodes, the rarest are dropped. Their callers keep their weight. */
#define CALL_TREE_MAX_NODES 400000

enum label_kind {
	LABEL_JIT,
	LABEL_INLINED, /* into JIT code */
	LABEL_NATIVE,
	LABEL_KERNEL,
	LABEL_UNKNOWN,
	LABEL_THREAD,
	LABEL_EVENT, /* at a root */
	LABEL_KINDS
};

/* What a node is called. There is one for each kind, name and file. */
struct label {
	enum label_kind kind;
	char *name;
	char *file;	 /* may be empty */
	uint64_t key[2]; /* a hash of the three, before they were cut */
	UT_hash_handle hh;
};

struct call_node {
	/* The key. */
	struct call_node *parent; /* NULL at a root */
	const struct label *label;
	/* These include the callees. The weight is the sum of the samples' periods. */
	uint64_t samples;
	uint64_t weight;
	/* Of the samples whose stack ends here. */
	uint64_t own_weight;
	uint32_t depth; /* 0 at a root */
	uint32_t box;	/* for boxes.c */
	UT_hash_handle hh;
};

/* Start it zeroed. */
struct call_tree {
	struct label *labels;
	struct call_node *nodes; /* a caller comes before its callees */
	bool has_dropped_nodes;
};

void call_tree_deinit(struct call_tree *tree);

/* Finds or adds a label. NULL when out of memory. */
const struct label *call_tree_label(struct call_tree *tree, enum label_kind kind, const char *name,
				    const char *file);
/* Counts a sample. `stack` is innermost first, and ends with the event. 0 or -ENOMEM. */
int call_tree_add(struct call_tree *tree, const struct label *const *stack, size_t count,
		  uint64_t period);
