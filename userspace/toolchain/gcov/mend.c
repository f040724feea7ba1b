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

/* The work on one function after another. */
struct mender {
	struct gcov_mending *mending;
	const struct gcov_notes *notes;
	int64_t max_error;
	struct gcov_flow stock, truth; /* as gcov derives it, and with the adjustments */
	struct gcov_stops stops;
	struct gcov_line_table table;
	/* For each block: all its lines ran somewhere, or gcov shows it as run already. */
	bool *may_show;
	size_t may_show_capacity;
	struct gcov_network network; /* its arcs are in the order of the flow's */
};

static void mender_deinit(struct mender *mender)
{
	gcov_flow_deinit(&mender->stock);
	gcov_flow_deinit(&mender->truth);
	gcov_stops_deinit(&mender->stops);
	gcov_line_table_deinit(&mender->table);
	gcov_network_deinit(&mender->network);
	free(mender->may_show);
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

/* Judges the blocks of one line, and returns whether gcov would lose the line. */
static bool judge_line(struct mender *mender, struct gcov_mention_range line,
		       const int64_t *true_entries, const int64_t *stock_entries)
{
	bool has_run = false, is_shown = false;

	GCOV_FOR_EACH_MENTION(mention, line) {
		has_run |=
			true_entries[mention->block] > gcov_stops_before(&mender->stops, mention);
		is_shown |= stock_entries[mention->block] > 0;
	}
	GCOV_FOR_EACH_MENTION(mention, line)
		if (!has_run && stock_entries[mention->block] <= 0)
			mender->may_show[mention->block] = false;
	return has_run && !is_shown;
}

/* Fills in `may_show`. Returns 1 if gcov would lose a line, 0, or a negative errno. */
static int judge_blocks(struct mender *mender, const struct gcov_notes_function *function)
{
	const struct gcov_mentions *mentions = &mender->table.by_line;
	size_t count = mender->truth.block_count;
	_cleanup_free_ int64_t *entries = calloc(2 * count, sizeof(*entries));
	bool loses_line = false;
	int r = gcov_line_table_read(&mender->table, mender->notes, function, count);

	if (r < 0)
		return r;
	if (!entries || ARRAY_RESERVE(mender->may_show, mender->may_show_capacity, count) < 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		entries[i] = gcov_flow_entries(&mender->truth, i);
		entries[count + i] = gcov_flow_entries(&mender->stock, i);
		mender->may_show[i] = true;
	}
	for (size_t first = 0, end = 0; first < mentions->count; first = end) {
		const struct gcov_mention *items = mentions->items;

		while (end < mentions->count && gcov_is_same_line(&items[first], &items[end]))
			end++;
		loses_line |=
			judge_line(mender, (struct gcov_mention_range){items + first, items + end},
				   entries, entries + count);
	}
	return loses_line;
}

/* The counts that mending may give to an arc, and what they cost. */
static struct gcov_network_arc bound_arc(const struct mender *mender, size_t index, bool has_raced)
{
	const struct gcov_arc *arc = &mender->truth.arcs[index];
	bool has_run = arc->count > 0, is_shown = mender->stock.arcs[index].count > 0;
	bool is_branch =
		arc->from != GCOV_EXIT_BLOCK && !gcov_flow_only_exit(&mender->truth, arc->from);
	struct gcov_network_arc bounds = {.from = arc->from,
					  .to = arc->to,
					  .most = GCOV_MAX_COUNT,
					  .raise_cost = has_run ? COST_COUNT : COST_NOT_RUN,
					  .lower_cost = COST_COUNT};

	if (gcov_arc_is_call(arc) && !arc->counted) {
		bounds.least = bounds.kept = -GCOV_MAX_COUNT;
		bounds.wanted = arc->count;
		bounds.raise_cost = bounds.lower_cost = COST_CALL;
		return bounds;
	}
	/* After a race, the counters themselves show that flow came by some way. */
	if (!has_raced && (!mender->may_show[arc->to] || (is_branch && !has_run && !is_shown))) {
		bounds.most = 0;
		return bounds;
	}
	bounds.wanted = MAX(arc->count, 0);
	bounds.kept = has_run;
	/* It is worse to lose what gcov does show than to leave lost what it does not. */
	bounds.loss_cost = is_shown ? 256 * COST_LOSS : COST_LOSS;
	if (has_raced && arc->counted)
		bounds.least = bounds.kept = bounds.wanted;
	return bounds;
}

/* Whether the balanced counts show a block as run that gcov would have shown as not run. */
static bool gains_block(const struct mender *mender)
{
	for (size_t i = 0; i < mender->stock.arc_count; i++) {
		const struct gcov_network_arc *arc = &mender->network.arcs[i];

		if (arc->count > 0 && arc->kept > 0 && mender->stock.arcs[i].count <= 0)
			return true;
	}
	return false;
}

/* Returns 1 with the mended counts in the network, 0 to leave the function alone, or an errno. */
static int plan(struct mender *mender, const struct gcov_notes_function *function,
		const struct gcda_array *counters, struct count_range adjustments)
{
	struct gcov_mending *mending = mender->mending;
	bool is_adjusted = adjustments.next != adjustments.end;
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
	if (r < 0 || (r == 0 && !is_negative))
		return r;
	mender->network.arc_count = 0;
	for (size_t i = 0; i < mender->truth.arc_count; i++)
		if (gcov_network_add(&mender->network, bound_arc(mender, i, has_raced)) < 0)
			return -ENOMEM;
	r = gcov_network_balance(&mender->network);
	if (r < 0)
		return r;
	return is_negative || gains_block(mender);
}

/* Writes the network's counts over a function's counters. Returns whether any changed, or -ENOMEM.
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
