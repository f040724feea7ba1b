#include "toolchain/llvm/mcdc.h"

#include <errno.h>

#include "base/array.h"

#define MAX_NESTING 64		 /* of decisions inside other decisions' conditions */
#define MAX_PATHS INT32_MAX	 /* clang's own limit */
#define MAX_MASK_CONDITIONS 30	 /* in LLVM 18's layout; clang 18 allows 6 */
#define MAX_PATH_BYTES (1 << 28) /* for the paths that one decision has taken */
#define RESULT 0		 /* the node that the last outcome of every path leads to */

/* One outcome of a condition. */
struct decision_edge {
	uint16_t from;
	uint16_t to;
	bool outcome;
	uint32_t rank;	 /* in the order in which number_paths() reached it */
	uint32_t width;	 /* the number of paths that lead to `from` */
	uint32_t offset; /* what taking it adds to a path's number */
};

/* A condition, by its number in the decision; or RESULT. */
struct decision_node {
	const struct llvm_place *place;
	uint32_t width;	     /* the number of paths that lead to it */
	uint32_t unnumbered; /* edges that lead to it, and have no offset yet */
	bool is_covered;
};

/*
 * Paths that the program took. Each path is two bit sets of `set_words` words: the conditions that
 * were evaluated, and then the conditions that were true.
 */
struct decision_paths {
	uint64_t *words;
	size_t count; /* of words */
	size_t capacity;
};

struct decision {
	const struct llvm_region *region;
	size_t condition_count;
	size_t found_count; /* conditions met so far */
	struct decision_node *nodes;
	struct decision_edge *edges;	/* two for each condition */
	size_t set_words;		/* in one bit set */
	struct decision_paths taken[2]; /* by result */
};

/* The decisions that still lack conditions, innermost last. */
struct open_decisions {
	struct decision items[MAX_NESTING];
	size_t count;
};

void llvm_mcdc_deinit(struct llvm_mcdc *mcdc)
{
	free(TAKE_PTR(mcdc->conditions));
}

static void decision_deinit(struct decision *decision)
{
	free(decision->nodes);
	free(decision->edges);
	free(decision->taken[false].words);
	free(decision->taken[true].words);
}

static int spend(struct llvm_mcdc *mcdc, uint64_t work)
{
	if (work > mcdc->work_left)
		return -E2BIG;
	mcdc->work_left -= work;
	return 0;
}

static const struct llvm_region *outcome_region(const struct decision_node *node, bool outcome)
{
	return outcome ? node->place->region : node->place->region + 1;
}

static size_t next_node(const struct decision *decision, size_t node, bool outcome)
{
	return outcome_region(&decision->nodes[node], outcome)->branch.next_condition;
}

/*
 * Sorts edges by their target, so the edges that lead to RESULT come first. Among those, an edge
 * with more paths comes before an edge with fewer. Other ties keep the order of `rank`.
 */
static int compare_edges(const void *left, const void *right)
{
	const struct decision_edge *a = left, *b = right;

	if (a->to != b->to)
		return COMPARE(a->to, b->to);
	if (a->to == RESULT && a->width != b->width)
		return COMPARE(b->width, a->width);
	return COMPARE(a->rank, b->rank);
}

/* Appends a condition's edges, false first. `edges` is also the queue of number_paths(). */
static void queue_edges(struct decision *decision, size_t node, size_t *count)
{
	for (int outcome = 0; outcome < 2; outcome++, ++*count)
		decision->edges[*count] = (struct decision_edge){
			.from = node,
			.to = next_node(decision, node, outcome),
			.outcome = outcome,
			.rank = *count,
			.width = decision->nodes[node].width,
		};
}

/* Gives the paths through an edge the next free numbers among the paths to its target. */
static int number_edge(struct decision *decision, struct decision_edge *edge)
{
	struct decision_node *target = &decision->nodes[edge->to];

	if (edge->width > MAX_PATHS - target->width)
		return -EBADMSG;
	edge->offset = target->width;
	target->width += edge->width;
	return 0;
}

/*
 * Numbers the paths as the compiler does: a path's number is the sum of its edges' offsets. The
 * conditions are visited breadth first, each once all the edges into it are numbered. Also checks
 * that the graph has no circle. 0 or -EBADMSG.
 */
static int number_paths(struct decision *decision)
{
	size_t edge_count = 2 * decision->condition_count, queued = 0;

	for (size_t i = 0; i < edge_count; i++) {
		size_t to = next_node(decision, 1 + i / 2, i % 2);

		if (to == 1 || to > decision->condition_count)
			return -EBADMSG;
		decision->nodes[to].unnumbered++;
	}
	decision->nodes[1].width = 1;
	queue_edges(decision, 1, &queued);
	for (size_t i = 0; i < queued; i++) {
		struct decision_edge *edge = &decision->edges[i];

		if (edge->to == RESULT)
			continue;
		if (number_edge(decision, edge) < 0)
			return -EBADMSG;
		if (!--decision->nodes[edge->to].unnumbered)
			queue_edges(decision, edge->to, &queued);
	}
	if (queued != edge_count)
		return -EBADMSG;
	qsort(decision->edges, edge_count, sizeof(*decision->edges), compare_edges);
	for (size_t i = 0; i < edge_count && decision->edges[i].to == RESULT; i++)
		if (number_edge(decision, &decision->edges[i]) < 0)
			return -EBADMSG;
	return 0;
}

/* Appends an empty path, and returns it; or NULL. */
static uint64_t *add_path(struct decision *decision, bool result)
{
	struct decision_paths *paths = &decision->taken[result];
	size_t size = 2 * decision->set_words;

	if (ARRAY_RESERVE(paths->words, paths->capacity, paths->count + size) < 0)
		return NULL;
	paths->count += size;
	return memset(paths->words + paths->count - size, 0, size * sizeof(*paths->words));
}

static void add_step(const struct decision *decision, uint64_t *path, size_t node, bool outcome)
{
	path[node / 64] |= 1ULL << node % 64;
	path[decision->set_words + node / 64] |= (uint64_t)outcome << node % 64;
}

/*
 * For bsearch(): finds the edge by which a path reached a node. `key` has the node in `to`, and the
 * path's number in `offset`.
 */
static int compare_to_edge(const void *key, const void *item)
{
	const struct decision_edge *wanted = key, *edge = item;

	if (wanted->to != edge->to)
		return COMPARE(wanted->to, edge->to);
	if (wanted->offset < edge->offset)
		return -1;
	return wanted->offset - edge->offset >= edge->width;
}

/*
 * Records the path with this number, in the numbering of LLVM 19 and later. It follows the edges
 * backwards from RESULT, and subtracts the offset of each edge from the number.
 */
static int add_numbered_path(struct decision *decision, uint32_t number)
{
	struct decision_edge wanted = {.to = RESULT, .offset = number};
	uint64_t *path = NULL;

	while (wanted.to != 1) {
		const struct decision_edge *edge =
			bsearch(&wanted, decision->edges, 2 * decision->condition_count,
				sizeof(*decision->edges), compare_to_edge);

		if (!edge)
			return -EBADMSG;
		/* The outcome of the last condition is the result. */
		if (!path)
			path = add_path(decision, edge->outcome);
		if (!path)
			return -ENOMEM;
		add_step(decision, path, edge->from, edge->outcome);
		wanted.to = edge->from;
		wanted.offset -= edge->offset;
	}
	return 0;
}

/*
 * Records a path in the numbering of LLVM 18, which has a bit for each condition that was true. A
 * mask with a bit for a condition that the path never evaluates is ignored.
 */
static int add_masked_path(struct decision *decision, uint64_t mask)
{
	uint64_t steps[2] = {0}, true_nodes = mask << 1;
	bool outcome = false;

	for (size_t node = 1; node != RESULT; node = next_node(decision, node, outcome)) {
		outcome = true_nodes >> node & 1;
		add_step(decision, steps, node, outcome);
	}
	if (steps[1] != true_nodes)
		return 0;

	uint64_t *path = add_path(decision, outcome);

	if (!path)
		return -ENOMEM;
	memcpy(path, steps, sizeof(steps));
	return 0;
}

/* Fills decision->taken from the decision's bits in the function's bitmap. */
static int read_paths(struct llvm_mcdc *mcdc, struct decision *decision,
		      const struct buffer *bitmap)
{
	uint64_t index = decision->region->decision.bitmap_index, first, count;

	if (mcdc->numbers_paths_by_mask) {
		if (decision->condition_count > MAX_MASK_CONDITIONS)
			return -EBADMSG;
		count = 1ULL << decision->condition_count;
		first = 8 * index; /* the index is that of the first byte */
	} else {
		count = decision->nodes[RESULT].width;
		if (count > index)
			return -EBADMSG;
		first = index - count; /* the index is that of the bit after the last */
	}
	count = MIN(count, 8 * bitmap->size - MIN(first, 8 * bitmap->size));

	int r = spend(mcdc, count);

	for (uint64_t number = 0; r == 0 && number < count; number++) {
		if (!(bitmap->data[(first + number) / 8] >> (first + number) % 8 & 1))
			continue;
		if (spend(mcdc, 8 * decision->condition_count) < 0 ||
		    decision->taken[false].count + decision->taken[true].count > MAX_PATH_BYTES / 8)
			return -E2BIG;
		if (mcdc->numbers_paths_by_mask)
			r = add_masked_path(decision, number);
		else
			r = add_numbered_path(decision, number);
	}
	return r;
}

/* If two paths disagree on just one condition that both evaluate, that condition is covered. */
static void compare_paths(struct decision *decision, const uint64_t *a, const uint64_t *b)
{
	size_t words = decision->set_words, node = RESULT;

	for (size_t i = 0; i < words; i++) {
		uint64_t differences = a[i] & b[i] & (a[words + i] ^ b[words + i]);

		if (!differences)
			continue;
		if (node != RESULT || differences & (differences - 1))
			return;
		node = 64 * i + __builtin_ctzll(differences);
	}
	decision->nodes[node].is_covered = true;
}

/* Evaluates a decision that has all its conditions, and appends them to the result. */
static int finish_decision(struct llvm_mcdc *mcdc, struct decision *decision,
			   const struct buffer *bitmap)
{
	const struct decision_paths *if_false = &decision->taken[false],
				    *if_true = &decision->taken[true];
	size_t size = 2 * decision->set_words;
	int r = number_paths(decision);

	if (r < 0)
		return r;
	r = read_paths(mcdc, decision, bitmap);
	if (r < 0)
		return r;
	if (spend(mcdc, if_false->count / size * (if_true->count / 2)) < 0)
		return -E2BIG;
	for (size_t i = 0; i < if_false->count; i += size)
		for (size_t j = 0; j < if_true->count; j += size)
			compare_paths(decision, if_false->words + i, if_true->words + j);
	if (ARRAY_RESERVE(mcdc->conditions, mcdc->capacity,
			  mcdc->count + decision->condition_count) < 0)
		return -ENOMEM;
	for (size_t i = 1; i <= decision->condition_count; i++) {
		const struct decision_node *node = &decision->nodes[i];

		if (!outcome_region(node, true)->branch.is_folded &&
		    !outcome_region(node, false)->branch.is_folded)
			mcdc->conditions[mcdc->count++] =
				(struct llvm_condition){node->place, node->is_covered};
	}
	return 0;
}

static int open_decision(struct llvm_mcdc *mcdc, struct open_decisions *open,
			 const struct llvm_region *region)
{
	size_t count = region->decision.condition_count;

	if (!count)
		return -EBADMSG;
	if (open->count == MAX_NESTING || spend(mcdc, count) < 0)
		return -E2BIG;

	struct decision *decision = &open->items[open->count++];

	*decision = (struct decision){
		.region = region,
		.condition_count = count,
		.nodes = calloc(count + 1, sizeof(*decision->nodes)),
		.edges = calloc(2 * count, sizeof(*decision->edges)),
		.set_words = count / 64 + 1,
	};
	return decision->nodes && decision->edges ? 0 : -ENOMEM;
}

/*
 * Whether a condition can belong to a decision: the decision must still lack a condition of that
 * number, and must enclose the condition. A condition in another file is taken to be in a macro
 * that the decision uses.
 */
static bool can_take(const struct decision *decision, const struct llvm_region *condition)
{
	const struct llvm_region *whole = decision->region;
	size_t number = condition->branch.condition;

	if (number > decision->condition_count || decision->nodes[number].place)
		return false;
	return whole->file != condition->file ||
	       (whole->start <= condition->start && condition->end <= whole->end);
}

/*
 * Gives a condition to the innermost decision that can take it, and evaluates that decision once it
 * has all its conditions.
 */
static int add_condition(struct llvm_mcdc *mcdc, struct open_decisions *open,
			 const struct llvm_place *place, const struct buffer *bitmap)
{
	size_t depth = open->count;

	while (depth && !can_take(&open->items[depth - 1], place->region))
		depth--;
	if (!depth)
		return -EBADMSG;

	struct decision *decision = &open->items[depth - 1];

	decision->nodes[place->region->branch.condition].place = place;
	if (++decision->found_count < decision->condition_count)
		return 0;

	int r = finish_decision(mcdc, decision, bitmap);

	decision_deinit(decision);
	memmove(decision, decision + 1, (open->count - depth) * sizeof(*decision));
	open->count--;
	return r;
}

int llvm_mcdc_evaluate(struct llvm_mcdc *mcdc, const struct llvm_places *places,
		       const struct buffer *bitmap)
{
	struct open_decisions open;
	int r = 0;

	open.count = 0;
	mcdc->count = 0;
	for (size_t i = 0; r == 0 && i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;

		if (region->kind == LLVM_REGION_DECISION)
			r = open_decision(mcdc, &open, region);
		else if (region->kind == LLVM_REGION_TRUE && region->branch.condition)
			r = add_condition(mcdc, &open, &places->items[i], bitmap);
	}
	if (r == 0 && open.count)
		r = -EBADMSG;
	for (size_t i = 0; i < open.count; i++)
		decision_deinit(&open.items[i]);
	return r;
}
