#include "jit/flame/boxes.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct candidate {
	struct call_node *node;
	double share; /* of its event's weight */
	/* Where its callees are, once the chosen candidates are in order of their callers. */
	size_t first_callee;
	size_t callee_count;
};

void boxes_deinit(struct boxes *boxes)
{
	free(boxes->items);
}

/* A caller comes before its callees. Ties go by the order of the tree, which `box` holds. */
static int compare_shares(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->share != b->share)
		return COMPARE(b->share, a->share);
	if (a->node->depth != b->node->depth)
		return COMPARE(a->node->depth, b->node->depth);
	return COMPARE(a->node->box, b->node->box);
}

/* The roots come first. */
static int compare_callers_and_names(const void *left, const void *right)
{
	const struct call_node *a = ((const struct candidate *)left)->node;
	const struct call_node *b = ((const struct candidate *)right)->node;

	if (a->parent != b->parent)
		return COMPARE(a->parent ? a->parent->box + 1 : 0,
			       b->parent ? b->parent->box + 1 : 0);

	int order = strcmp(a->label->name, b->label->name);

	return order ? order : COMPARE(a->label->key[0], b->label->key[0]);
}

static void list_candidates(struct call_tree *tree, struct candidate *candidates)
{
	uint32_t count = 0;

	for (struct call_node *node = tree->nodes; node; node = node->hh.next) {
		const struct call_node *parent = node->parent;
		double share = 1;

		/* The ratio is at most 1, so rounding cannot put a callee before its caller. */
		if (parent)
			share = candidates[parent->box].share *
				((double)node->weight / (double)MAX(parent->weight, 1));
		node->box = count;
		candidates[count++] = (struct candidate){.node = node, .share = share};
	}
}

/* Moves the chosen ones to the front, and returns how many they are. */
static size_t choose(struct candidate *candidates, size_t count)
{
	size_t chosen = 0, text_bytes = 0;

	qsort(candidates, count, sizeof(*candidates), compare_shares);
	for (size_t i = 0; i < count && chosen < BOXES_MAX_COUNT; i++) {
		const struct call_node *node = candidates[i].node;

		if (node->depth >= BOXES_MAX_DEPTH)
			continue;
		text_bytes += strlen(node->label->name) + strlen(node->label->file);
		if (text_bytes > BOXES_MAX_TEXT_BYTES)
			break;
		candidates[chosen++] = candidates[i];
	}
	return chosen;
}

/* Adds a box, and then those of its callees. It recurses at most BOXES_MAX_DEPTH times. */
static void place(struct boxes *boxes, const struct candidate *candidates, size_t index,
		  uint64_t start)
{
	const struct candidate *caller = &candidates[index];

	boxes->items[boxes->count++] = (struct box){caller->node, start};
	for (size_t i = 0; i < caller->callee_count; i++) {
		place(boxes, candidates, caller->first_callee + i, start);
		start += candidates[caller->first_callee + i].node->weight;
	}
}

int boxes_choose(struct boxes *boxes, struct call_tree *tree)
{
	size_t node_count = HASH_COUNT(tree->nodes);
	_cleanup_free_ struct candidate *candidates = calloc(node_count + 1, sizeof(*candidates));

	if (!candidates)
		return -ENOMEM;
	list_candidates(tree, candidates);

	size_t count = choose(candidates, node_count);

	boxes->is_partial = tree->has_dropped_nodes || count < node_count;
	boxes->items = calloc(count + 1, sizeof(*boxes->items));
	if (!boxes->items)
		return -ENOMEM;
	qsort(candidates, count, sizeof(*candidates), compare_callers_and_names);
	for (size_t i = 0; i < count; i++)
		candidates[i].node->box = i;
	for (size_t i = 0; i < count; i++) {
		const struct call_node *parent = candidates[i].node->parent;

		if (parent && !candidates[parent->box].callee_count++)
			candidates[parent->box].first_callee = i;
	}
	for (size_t i = 0; i < count && !candidates[i].node->parent; i++)
		place(boxes, candidates, i, 0);
	return 0;
}
