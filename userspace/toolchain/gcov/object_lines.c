#include "toolchain/gcov/object_lines.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/gcov/outcomes.h"

/* One function's part of a line. */
struct gcov_line_share {
	const struct gcov_source *source;
	uint32_t line;
	bool is_at_home;  /* the line is in the file that defines the function */
	bool is_apart;	  /* the line is in the body of a function of a group */
	bool is_attached; /* some block is attached to the line; see struct gcov_mention */
	size_t order;	  /* of the function in the notes */
	int64_t count;
	size_t first_branch, end_branch;
	size_t first_condition, end_condition;
};

void gcov_object_lines_deinit(struct gcov_object_lines *lines)
{
	gcov_sources_deinit(&lines->sources);
	gcov_flow_deinit(&lines->flow);
	gcov_stops_deinit(&lines->stops);
	gcov_line_graph_deinit(&lines->graph);
	free(lines->shares);
	free(lines->branches.items);
	free(lines->conditions.items);
	free(lines->mentions.items);
	free(lines->decisions);
	free(lines->spans);
}

void gcov_object_lines_start(struct gcov_object_lines *lines, const struct gcov_notes *notes,
			     const char *data_path, struct coverage_sink *sink)
{
	gcov_sources_deinit(&lines->sources);
	lines->sources =
		(struct gcov_sources){.sink = sink, .notes = notes, .data_path = data_path};
	lines->share_count = lines->branches.count = lines->conditions.count = 0;
}

static int emit(const struct gcov_object_lines *lines, const struct gcov_source *source,
		enum coverage_kind kind, struct coverage_item item, int64_t count)
{
	struct coverage_sink *sink = lines->sources.sink;

	if (!source->file || !(sink->kinds & COVERAGE_BIT(kind)))
		return 0;
	/* A race, or an open call that no stack has shown, can leave a derived count below 0. */
	item.count = MAX(count, 0);
	return sink->add_item(sink, source->file, kind, &item);
}

/* The highest counter on an arc into or out of a block, which is the least that it can have run. */
static int64_t highest_counter(const struct gcov_flow *flow, uint32_t block)
{
	int64_t highest = 0;

	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->counted)
			highest = MAX(highest, arc->count);
	return highest;
}

static bool has_attached(const struct gcov_mention *mentions, size_t count, uint32_t block)
{
	for (size_t i = 0; i < count; i++)
		if (mentions[i].block == block && mentions[i].attachments)
			return true;
	return false;
}

/* Whether going into a block can add to a line's count: it enters the line, or closes a loop. */
static bool may_add_to_line(const struct gcov_flow *flow, uint32_t block,
			    const struct gcov_mention *mentions, size_t count)
{
	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->to == block && arc->count > 0 &&
		    (arc->from >= block || !has_attached(mentions, count, arc->from)))
			return true;
	return false;
}

/* Takes from a line's count the flows that entered its blocks, but stopped short of the line. */
static int64_t correct_count(const struct gcov_object_lines *lines,
			     const struct gcov_line_share *share,
			     const struct gcov_mention *mentions, size_t mention_count)
{
	const struct gcov_mention *mention, *end = mentions + mention_count;
	bool has_stops = false, has_run = false;
	int64_t count = share->count;

	for (mention = mentions; mention < end; mention++) {
		int64_t missed = gcov_stops_before(&lines->stops, mention);
		size_t times = share->is_attached ? mention->attachments : 1;

		if (share->is_attached && missed > 0 &&
		    !may_add_to_line(&lines->flow, mention->block, mentions, mention_count))
			times = 0;
		for (; times; times--)
			count = gcov_add_counts(count, -missed);
		has_stops |= missed || lines->flow.blocks[mention->block].stopped;
		has_run |= lines->graph.blocks[mention->block].count > missed;
	}
	/* The flow can have stopped between two visits to the line, of which gcov counts one. */
	if (has_stops && has_run)
		count = MAX(count, 1);
	if (count >= 0)
		return count;
	/* The derivation has failed, as after a race. The counters themselves are still facts. */
	for (mention = mentions; mention < end; mention++)
		count = MAX(count, highest_counter(&lines->flow, mention->block));
	return count;
}

/* Completes a function's share of a line from its `count` mentions of the line, and keeps it. */
static int add_share(struct gcov_object_lines *lines, struct gcov_line_share share,
		     struct gcov_mention *mentions, size_t count)
{
	struct gcov_line_graph *graph = &lines->graph;

	for (struct gcov_mention *mention = mentions; mention < mentions + count; mention++) {
		if (mention->block >= graph->block_count)
			return -EBADMSG;
		/* gcov skips the last block as if it were the exit, which is really block 1. */
		if (!lines->sources.notes->format.is_clangs &&
		    (mention->block == GCOV_ENTRY_BLOCK ||
		     mention->block == graph->block_count - 1))
			mention->attachments = mention->branch_sets = 0;
		share.is_attached |= mention->attachments != 0;
		share.count = gcov_add_counts(share.count, graph->blocks[mention->block].count);
	}

	int r = share.is_attached ? gcov_line_graph_count(graph, mentions, count, &share.count) : 0;

	share.count = correct_count(lines, &share, mentions, count);
	share.first_branch = lines->branches.count;
	share.first_condition = lines->conditions.count;
	for (size_t i = 0; i < count; i++)
		for (size_t repeat = 0; r == 0 && repeat < mentions[i].branch_sets; repeat++)
			r = gcov_outcomes_append(lines, mentions[i].block, share.is_at_home);
	if (r < 0)
		return r;
	share.end_branch = lines->branches.count;
	share.end_condition = lines->conditions.count;
	if (ARRAY_RESERVE(lines->shares, lines->share_capacity, lines->share_count + 1) < 0)
		return -ENOMEM;
	lines->shares[lines->share_count++] = share;
	return 0;
}

/* `home` is the file that defines the function. */
static int add_shares(struct gcov_object_lines *lines, const struct gcov_notes_function *function,
		      const struct gcov_source *home)
{
	struct gcov_mention *mentions = lines->mentions.items;
	int r = 0;

	gcov_mentions_sort(&lines->mentions);
	for (size_t first = 0, end = 0; r == 0 && first < lines->mentions.count; first = end) {
		struct gcov_line_share share = {.source = mentions[first].source,
						.line = mentions[first].line,
						.is_at_home = mentions[first].source == home,
						.order = function->begin};

		share.is_apart = function->is_in_group && share.is_at_home &&
				 share.line >= function->first_line &&
				 share.line <= function->last_line;
		while (end < lines->mentions.count && mentions[end].source == share.source &&
		       mentions[end].line == share.line)
			end++;
		r = add_share(lines, share, mentions + first, end - first);
	}
	return r;
}

static int solve(struct gcov_object_lines *lines, const struct gcov_notes_function *function,
		 const struct gcov_function_counters *counters)
{
	int r = gcov_flow_read(&lines->flow, lines->sources.notes, function,
			       counters->is_discarded ? NULL : &counters->arcs);

	if (r < 0)
		return r;
	r = gcov_stops_solve(&lines->stops, &lines->flow, lines->sources.notes, function,
			     counters->adjustments);
	if (r < 0)
		return r;
	r = gcov_line_graph_set(&lines->graph, &lines->flow, &lines->sources.notes->format,
				lines->mentions.count);
	if (r < 0)
		return r;
	return gcov_outcomes_read_decisions(lines, function, counters);
}

static int add_function(struct gcov_object_lines *lines, const struct gcov_notes_function *function,
			const struct gcov_function_counters *counters)
{
	struct coverage_item item = {.line = function->first_line, .name = function->name};
	const struct gcov_source *home;
	int r = gcov_sources_get(&lines->sources, function->source, &home);

	if (r < 0)
		return r;
	r = gcov_mentions_read(&lines->mentions, &lines->sources, function);
	if (r < 0 || (!home->file && !lines->mentions.count))
		return r;
	r = solve(lines, function, counters);
	if (r < 0)
		return r;

	int64_t last_line = gcov_outcomes_find_spans(lines, home);

	if (last_line < 0)
		return -ENOMEM;
	/* clang does not say where a function ends. */
	item.end_line = function->last_line ? function->last_line : last_line;
	/* clang gives no line to the functions that it makes up. */
	if (function->first_line || !lines->sources.notes->format.is_clangs)
		r = emit(lines, home, COVERAGE_FUNCTION, item,
			 lines->graph.blocks[GCOV_ENTRY_BLOCK].count);
	if (r < 0)
		return r;
	return add_shares(lines, function, home);
}

int gcov_object_lines_add(struct gcov_object_lines *lines,
			  const struct gcov_notes_function *function,
			  const struct gcov_function_counters *counters, struct error *error)
{
	struct coverage_sink *sink = lines->sources.sink;
	const char *object = lines->sources.data_path;
	int r = function->is_artificial ? 0 : add_function(lines, function, counters);

	switch (r) {
	case 0:
		return 0;
	case -ERANGE:
		error_write(
			error, 0,
			"left out %s of %s, whose counts are too high to be real; the program may "
			"have written over its counters",
			function->name, object);
		sink->warn(sink, error->text);
		return 0;
	case -EBADMSG:
		return error_set(error, r,
				 "the notes of %s are damaged, or do not fit its counts, in %s",
				 object, function->name);
	case -EFBIG:
		return error_set(
			error, r,
			"%s has a line whose flow is too tangled to count; leave %s out with "
			"--exclude",
			function->name, function->source);
	default:
		return error_system(error, r, "cannot count the lines of %s", object);
	}
}

static bool is_same_line(const struct gcov_line_share *a, const struct gcov_line_share *b)
{
	return a->source == b->source && a->line == b->line && !a->is_apart && !b->is_apart;
}

static int compare_shares(const void *a, const void *b)
{
	const struct gcov_line_share *left = a, *right = b;

	if (left->source != right->source)
		return COMPARE(left->source->index, right->source->index);
	if (left->line != right->line)
		return COMPARE(left->line, right->line);
	if (left->is_apart != right->is_apart)
		return COMPARE(left->is_apart, right->is_apart);
	return COMPARE(left->order, right->order);
}

/* Gives the sink one line, from the shares between `first` and `end`. */
static int emit_line(const struct gcov_object_lines *lines, const struct gcov_line_share *first,
		     const struct gcov_line_share *end)
{
	struct coverage_item item = {.line = first->line}, condition = item;
	uint32_t outcome = 0;
	const struct gcov_line_share *share;
	bool is_attached = false;
	int64_t count = 0;

	/* As soon as any block is attached to a line, gcov counts the attached blocks alone. */
	for (share = first; share < end; share++)
		is_attached |= share->is_attached;
	for (share = first; share < end; share++)
		if (share->is_attached == is_attached)
			count = gcov_add_counts(count, share->count);

	int r = emit(lines, first->source, COVERAGE_LINE, item, count);

	for (share = first; share < end; share++) {
		for (size_t i = share->first_branch; r == 0 && i < share->end_branch; i++) {
			struct coverage_item branch = lines->branches.items[i];

			branch.line = first->line;
			branch.outcome = outcome++;
			branch.reached = count > 0 || branch.count;
			r = emit(lines, share->source, COVERAGE_BRANCH, branch, branch.count);
		}
		for (size_t i = share->first_condition; r == 0 && i < share->end_condition; i++) {
			r = emit(lines, share->source, COVERAGE_CONDITION, condition,
				 lines->conditions.items[i].count);
			condition.ordinal++;
		}
	}
	return r;
}

int gcov_object_lines_finish(struct gcov_object_lines *lines, struct error *error)
{
	struct gcov_line_share *shares = lines->shares;

	if (lines->share_count)
		qsort(shares, lines->share_count, sizeof(*shares), compare_shares);
	for (size_t first = 0, end = 0; first < lines->share_count; first = end) {
		do
			end++;
		while (end < lines->share_count && is_same_line(&shares[first], &shares[end]));

		int r = emit_line(lines, shares + first, shares + end);

		if (r < 0)
			return error_system(error, r, "cannot count the lines of %s",
					    lines->sources.data_path);
	}
	return 0;
}
