#include "toolchain/gcov/mend.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/gcov/network.h"
#include "toolchain/gcov/stops.h"

/*
 * GCC's fake arcs leave each thread at most one flow that can spoil a count as it ends, and one as
 * it begins. A count that is further below 0 than this for each run is put down to a race.
 */
#define MAX_ERROR_PER_RUN 16

/* What each unit of a change to an arc's true count costs. */
enum {
	COST_CALL = 1,	       /* of a call's fake arc */
	COST_COUNT = 4,	       /* of an arc that ran, and still shows so */
	COST_NOT_RUN = 1 << 8, /* raise an arc that did not run */
	COST_LOSS = 1 << 16,   /* lower an arc that ran to 0 */
};

struct block_state {
	/* How often it is entered: really, by gcov's own derivation, and after mending. */
	int64_t true_entries, stock_entries, mended_entries;
	/* Showing it as run would add a line that never ran to those that gcov shows. */
	bool has_false_line;
	/* A flow stopped in it, or before it with no branch and no fake arc in between. */
	bool is_due;
};

/* The work on one function after another. */
struct mender {
	struct gcov_mending *mending;
	const struct gcov_notes *notes;
	int64_t max_error;
	struct gcov_flow stock, truth; /* as gcov derives it, and with the adjustments */
	struct gcov_stops stops;
	struct gcov_line_table table;
	struct gcov_network network; /* its arcs are in the order of the flow's */
	struct block_state *blocks;
	size_t block_capacity;
};

static void mender_deinit(struct mender *mender)
{
	gcov_flow_deinit(&mender->stock);
	gcov_flow_deinit(&mender->truth);
	gcov_stops_deinit(&mender->stops);
	gcov_line_table_deinit(&mender->table);
	gcov_network_deinit(&mender->network);
	free(mender->blocks);
}

/* The lowest count, or 0. That of a fake arc is rightly negative when a call returned twice. */
static int64_t lowest_count(const struct gcov_flow *flow)
{
	int64_t lowest = 0;

	for (const struct gcov_arc *arc = flow->arcs; arc < flow->arcs + flow->arc_count; arc++)
		if (!arc->fake)
			lowest = MIN(lowest, arc->count);
	return lowest;
}

static bool has_run(const struct mender *mender, struct gcov_mention_range line)
{
	GCOV_FOR_EACH_MENTION(mention, line)
		if (mender->blocks[mention->block].true_entries >
		    gcov_stops_before(&mender->stops, mention))
			return true;
	return false;
}

static bool is_shown(const struct mender *mender, struct gcov_mention_range line)
{
	GCOV_FOR_EACH_MENTION(mention, line)
		if (mender->blocks[mention->block].mended_entries > 0)
			return true;
	return false;
}

/* Steps to the mentions of the function's next line. Start `line` zeroed. */
static bool next_line(const struct mender *mender, struct gcov_mention_range *line)
{
	const struct gcov_mentions *mentions = &mender->table.by_line;

	if (!mentions->count)
		return false;

	const struct gcov_mention *end = mentions->items + mentions->count;

	line->first = line->end = line->end ? line->end : mentions->items;
	while (line->end < end && gcov_is_same_line(line->first, line->end))
		line->end++;
	return line->first < end;
}

/* How many lines that ran would show as not run, by the blocks' `mended_entries`. */
static size_t count_lost_lines(const struct mender *mender)
{
	size_t count = 0;

	for (struct gcov_mention_range line = {0}; next_line(mender, &line);)
		count += has_run(mender, line) && !is_shown(mender, line);
	return count;
}

static void mark_due_blocks(struct mender *mender, uint32_t block)
{
	while (!TAKE(mender->blocks[block].is_due, true) &&
	       !gcov_flow_ends_in_call(&mender->truth, block)) {
		const struct gcov_arc *exit = gcov_flow_only_exit(&mender->truth, block);

		if (!exit)
			return;
		block = exit->to;
	}
}

/* Fills in `blocks`, as for a function that is left alone. */
static int judge_blocks(struct mender *mender, const struct gcov_notes_function *function)
{
	size_t count = mender->truth.block_count;
	int r = gcov_line_table_read(&mender->table, mender->notes, function, count);

	if (r < 0)
		return r;
	if (ARRAY_RESERVE(mender->blocks, mender->block_capacity, count) < 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		int64_t stock_entries = gcov_flow_entries(&mender->stock, i);

		mender->blocks[i] =
			(struct block_state){.true_entries = gcov_flow_entries(&mender->truth, i),
					     .stock_entries = stock_entries,
					     .mended_entries = stock_entries};
	}
	for (uint32_t i = 0; i < count; i++)
		if (mender->truth.blocks[i].stopped > 0)
			mark_due_blocks(mender, i);
	for (struct gcov_mention_range line = {0}; next_line(mender, &line);) {
		if (has_run(mender, line))
			continue;
		GCOV_FOR_EACH_MENTION(mention, line)
			if (mender->blocks[mention->block].stock_entries <= 0)
				mender->blocks[mention->block].has_false_line = true;
	}
	return 0;
}

/* Which arcs mending may raise from 0. */
enum reach {
	REACH_RUN, /* those to blocks whose lines all ran, or that gcov shows as run anyway */
	REACH_DUE, /* also those to blocks that are due */
	REACH_ANY, /* after a race, the counters themselves show that flow came by some way */
};

static bool may_show(const struct mender *mender, size_t index, enum reach reach)
{
	const struct gcov_arc *arc = &mender->truth.arcs[index];
	const struct block_state *block = &mender->blocks[arc->to];
	bool is_branch =
		arc->from != GCOV_EXIT_BLOCK && !gcov_flow_only_exit(&mender->truth, arc->from);

	if (reach == REACH_ANY)
		return true;
	if (is_branch && arc->count <= 0 && mender->stock.arcs[index].count <= 0)
		return false;
	return !block->has_false_line || (reach == REACH_DUE && block->is_due);
}

/* The counts that mending may give to an arc, and what they cost. */
static struct gcov_network_arc bound_arc(const struct mender *mender, size_t index,
					 enum reach reach)
{
	const struct gcov_arc *arc = &mender->truth.arcs[index];
	bool was_taken = arc->count > 0;
	struct gcov_network_arc bounds = {.from = arc->from,
					  .to = arc->to,
					  .most = GCOV_MAX_COUNT,
					  .raise_cost = was_taken ? COST_COUNT : COST_NOT_RUN,
					  .lower_cost = COST_COUNT};

	if (gcov_arc_is_call(arc) && !arc->counted) {
		bounds.least = bounds.kept = -GCOV_MAX_COUNT;
		bounds.wanted = arc->count;
		bounds.raise_cost = bounds.lower_cost = COST_CALL;
		return bounds;
	}
	if (!may_show(mender, index, reach)) {
		bounds.most = 0;
		return bounds;
	}
	bounds.wanted = MAX(arc->count, 0);
	bounds.kept = was_taken;
	/* It is worse to lose what gcov does show than to leave lost what it does not. */
	bounds.loss_cost = mender->stock.arcs[index].count > 0 ? 256 * COST_LOSS : COST_LOSS;
	if (reach == REACH_ANY && arc->counted)
		bounds.least = bounds.kept = bounds.wanted;
	return bounds;
}

/* Puts mended counts in the network. Returns how many lines they lose, or a negative errno. */
static int balance(struct mender *mender, enum reach reach)
{
	struct gcov_network *network = &mender->network;

	network->arc_count = 0;
	for (size_t i = 0; i < mender->truth.arc_count; i++)
		if (gcov_network_add(network, bound_arc(mender, i, reach)) < 0)
			return -ENOMEM;

	int r = gcov_network_balance(network);

	if (r < 0)
		return r;
	for (size_t i = 0; i < mender->truth.block_count; i++)
		mender->blocks[i].mended_entries = 0;
	for (size_t i = 0; i < network->arc_count; i++) {
		int64_t *entries = &mender->blocks[network->arcs[i].to].mended_entries;

		*entries = gcov_add_counts(*entries, network->arcs[i].count);
	}
	return (int)count_lost_lines(mender);
}

/* As balance(), but shows blocks that are due only if that saves a line. */
static int balance_sparingly(struct mender *mender)
{
	int lost = balance(mender, REACH_RUN);

	if (lost <= 0)
		return lost;

	int r = balance(mender, REACH_DUE);

	return r < lost ? r : balance(mender, REACH_RUN);
}

/*
 * A derived count adds or subtracts each counter at most once, so it can be far below 0 only if the
 * counters add up to as much. Most functions are spared the solving by that.
 */
static bool may_have_raced(const struct mender *mender, const struct gcda_array *counters)
{
	uint64_t room = mender->max_error;

	for (size_t i = 0; i < counters->size; i++) {
		if (gcda_word(counters, i) > room)
			return true;
		room -= gcda_word(counters, i);
	}
	return false;
}

/* Returns 1 with the mended counts in the network, 0 to leave the function alone, or an errno. */
static int plan(struct mender *mender, const struct gcov_notes_function *function,
		const struct gcda_array *counters, struct count_range adjustments)
{
	struct gcov_mending *mending = mender->mending;
	bool is_adjusted = adjustments.next != adjustments.end;

	if (!is_adjusted && !may_have_raced(mender, counters))
		return 0;

	int r = gcov_flow_read(&mender->stock, mender->notes, function, counters);

	if (r < 0 || mender->stock.is_in_pieces)
		return r;
	r = gcov_flow_solve(&mender->stock);
	if (r < 0 || (!is_adjusted && lowest_count(&mender->stock) >= -mender->max_error))
		return r;
	r = gcov_flow_read(&mender->truth, mender->notes, function, counters);
	if (r < 0)
		return r;
	r = gcov_stops_solve(&mender->stops, &mender->truth, mender->notes, function, adjustments);
	if (r < 0)
		return r;

	bool is_negative = lowest_count(&mender->stock) < 0;
	/* With clang, an exception or a longjmp() leaves such counts too. */
	bool has_raced =
		!mender->truth.is_clangs && lowest_count(&mender->truth) < -mender->max_error;

	if (has_raced)
		mending->raced_function = function->name;
	if (mending->is_trial || (!is_adjusted && !has_raced))
		return 0;
	if (mending->is_partial && !has_raced && (!is_negative || lowest_count(&mender->truth) < 0))
		return 0;
	r = judge_blocks(mender, function);
	if (r < 0)
		return r;

	int lost = (int)count_lost_lines(mender);

	if (!lost && !is_negative)
		return 0;
	r = has_raced ? balance(mender, REACH_ANY) : balance_sparingly(mender);
	if (r < 0)
		return r;
	return is_negative || r < lost;
}

/*
 * Writes the network's counts over a function's counters. Returns whether any changed, or -ENOMEM.
 */
static int store(struct mender *mender, const struct gcov_array *array, uint8_t *counters)
{
	struct counts *added = mender->mending->added;
	bool has_changed = false;

	for (size_t i = 0; i < mender->stock.counter_count; i++) {
		int64_t count = mender->network.arcs[mender->stock.counted_arcs[i]].count;
		int64_t change = count - gcov_flow_counter(&mender->stock, i)->count;

		if (added && counts_append(added, array->first_counter + i, change) < 0)
			return -ENOMEM;
		memcpy(counters + 8 * i, &count, 8);
		has_changed |= change != 0;
	}
	return has_changed;
}

/* Mends the module's function `index`. Returns 1 if that changed the image, 0, or -ENOMEM. */
static int mend_function(struct mender *mender, size_t index, const struct gcda_function *stored,
			 struct buffer *image)
{
	struct gcov_mending *mending = mender->mending;
	const struct gcov_function *function = &mending->module->functions[index];
	const struct gcov_array *array = gcov_function_array(mending->module, function, GCOV_ARCS);
	const struct gcda_array *counters = &stored->arrays[GCOV_ARCS];

	/* A function whose counters are all 0 has no room for others in the image. */
	if (!array || !(stored->kinds & 1U << GCOV_ARCS) || !counters->data ||
	    memcmp(&stored->identity, &function->identity, sizeof(function->identity)) != 0)
		return 0;

	const struct gcov_notes_function *described =
		gcov_notes_function(mender->notes, &function->identity);
	int r = described ? plan(mender, described, counters,
				 adjustments_of(mending->adjustments, index))
			  : 0;

	if (r <= 0)
		return r == -ENOMEM ? r : 0;
	r = store(mender, array, image->data + (counters->data - image->data));
	if (r > 0 && mending->names && !json_append(mending->names, json_text(described->name)))
		return -ENOMEM;
	return r;
}

int gcov_mend(struct gcov_mending *mending, struct buffer *image, struct error *error)
{
	const struct gcov_object *object = &mending->module->objects[mending->object];
	_cleanup_(mender_deinit) struct mender mender = {
		.mending = mending, .notes = gcov_module_notes(mending->module, mending->object)};
	struct gcda_function stored;
	struct gcda_reader reader;
	int mended = 0;

	if (!mender.notes)
		return 0;

	int r = gcda_reader_init(&reader, "a profile", image, error);

	if (r < 0)
		return r;
	mender.max_error = MAX_ERROR_PER_RUN * (reader.header.runs + 1LL);
	for (size_t i = 0; i < object->function_count; i++) {
		r = gcda_read_function(&reader, &stored, error);
		if (r <= 0)
			return r < 0 ? r : mended;
		r = mend_function(&mender, object->first_function + i, &stored, image);
		if (r < 0)
			return error_no_memory(error);
		mended += r;
	}
	return mended;
}
