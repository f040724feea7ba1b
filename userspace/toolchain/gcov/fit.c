#include "toolchain/gcov/fit.h"

#include <errno.h>

#include "toolchain/gcov/stops.h"

/* Each kind of misfit outweighs those above it. */
enum {
	COST_ARC = 1,		  /* so that of equal blocks the earliest is taken */
	COST_MAY_BE_IN_NEXT = 16, /* see may_be_in_next() */
	COST_BEFORE_COUNTER = 24, /* in place of COST_NO_CALL for what may be clang's exec */
	COST_LANDMARK = 32,	  /* one of the two differs, or the line before does */
	COST_HIDDEN_COUNTER = 96, /* the flow passes a counter that has left no trace */
	COST_NO_CALL = 128,	  /* the site is a call, and the place has none that fits */
	COST_NEXT_COUNTER = 256,  /* can follow only one of the block and the site */
	MAX_NEXT_COUNTERS = 7,
	COST_COUNTER = 4096, /* a counter differs by 1 */
};

void gcov_fit_deinit(struct gcov_fit *fit)
{
	gcov_network_deinit(&fit->network);
}

/*
 * The network's nodes are the blocks; then one for each activation; then one for each counter.
 *
 * clang counts a block's only exit as the block begins. So such an arc leads to its counter's node,
 * which stands for the rest of the block, and a flow can stop there.
 */
static uint32_t node_of_activation(const struct gcov_fit *fit, size_t activation)
{
	return fit->resident->flow.block_count + activation;
}

static uint32_t node_of_counter(const struct gcov_fit *fit, uint32_t counter)
{
	return node_of_activation(fit, fit->activation_count) + counter;
}

/* The block's exit, if clang counts that ahead of time; or NULL. */
static const struct gcov_arc *early_exit(const struct gcov_flow *flow, uint32_t block)
{
	const struct gcov_arc *arc = flow->is_clangs ? gcov_flow_only_exit(flow, block) : NULL;

	return arc && arc->counted && block != GCOV_ENTRY_BLOCK ? arc : NULL;
}

/*
 * The counter that shows first that an arc was taken. clang counts a branch's arc at the start of
 * the block that it leads to, and can put the counter of that block's exit ahead of it.
 */
static uint32_t first_sign_of(const struct gcov_fit *fit, const struct gcov_arc *arc)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	const struct gcov_arc *early = early_exit(flow, arc->to);

	if (early && early_exit(flow, arc->from) != arc &&
	    gcov_small_set_has(&fit->trail->next_counters, early->counter))
		return early->counter;
	return arc->counter;
}

/* In how many counters those that can follow the block differ from those that follow the site. */
static size_t count_other_next(const struct gcov_fit *fit, uint32_t start)
{
	const struct gcov_small_set *after_site = &fit->trail->next_counters;
	const struct gcov_resident *resident = fit->resident;
	struct gcov_small_set reached = {.items = {start}, .count = 1}, after_block = {0};
	size_t shared = 0;

	for (size_t i = 0; i < reached.count; i++) {
		GCOV_FOR_EACH_ARC(arc, &resident->flow, reached.items[i]) {
			if (arc->from != reached.items[i] || arc->fake)
				continue;
			if (arc->counted && resident->traces[arc->counter] == GCOV_TRACE_PLAIN)
				gcov_small_set_add(&after_block, first_sign_of(fit, arc));
			else
				gcov_small_set_add(&reached, arc->to);
		}
	}
	for (size_t i = 0; i < after_block.count; i++)
		shared += gcov_small_set_has(after_site, after_block.items[i]);
	return after_block.count + after_site->count - 2 * shared;
}

/* Whether a call that is open at the site can be in the block. `early` is as for cost_of_stop(). */
static bool may_hold_call(const struct gcov_fit *fit, uint32_t block, const struct gcov_arc *early)
{
	const struct gcov_flow *flow = &fit->resident->flow;

	if (flow->is_clangs)
		return early || !early_exit(flow, block);
	if (fit->is_in_exec)
		return gcov_flow_ends_in_call(flow, block) == fit->trail->has_call_after;
	return gcov_flow_ends_in_call(flow, block);
}

/*
 * Without a line, nothing tells a block from the next in the same straight run of code. Taking the
 * later one loses no line.
 */
static bool may_be_in_next(const struct gcov_fit *fit, uint32_t block, const struct gcov_arc *early)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	const struct gcov_arc *exit = gcov_flow_only_exit(flow, block);

	return exit && (early || !exit->counted) && exit->to != GCOV_EXIT_BLOCK &&
	       gcov_flow_count_ways_in(flow, exit->to) == 1;
}

/* Whether the code has come to the site from a line that only the block after this one has. */
static bool is_behind(const struct gcov_fit *fit, size_t activation, uint32_t block)
{
	const struct gcov_resident *resident = fit->resident;
	const struct gcov_mention *line = fit->activations[activation].line_before;
	const struct gcov_arc *exit = gcov_flow_only_exit(&resident->flow, block);

	return line && exit && !gcov_line_table_find(&resident->table, block, line) &&
	       gcov_line_table_find(&resident->table, exit->to, line);
}

/* `early` is the block's exit for a stop behind that arc's counter, and otherwise NULL. */
static uint32_t cost_of_stop(const struct gcov_fit *fit, size_t activation, uint32_t block,
			     const struct gcov_arc *early)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	struct gcov_landmarks landmarks = gcov_landmarks_of_block(flow, block, early != NULL);
	size_t other_next = count_other_next(fit, early ? early->to : block);
	uint32_t cost = COST_NEXT_COUNTER * MIN(MAX_NEXT_COUNTERS, other_next);
	bool has_line = fit->activations[activation].line != NULL;

	if (fit->site->is_in_call && !may_hold_call(fit, block, early))
		cost += flow->is_clangs && !has_line ? COST_BEFORE_COUNTER : COST_NO_CALL;
	if (landmarks.before != fit->trail->landmarks.before)
		cost += COST_LANDMARK;
	if (landmarks.after != fit->trail->landmarks.after)
		cost += COST_LANDMARK;
	if (is_behind(fit, activation, block))
		cost += COST_LANDMARK;
	if (!has_line && may_be_in_next(fit, block, early))
		cost += COST_MAY_BE_IN_NEXT;
	return cost;
}

/* An activation has a node of its own, through which one flow must go from a block to the entry. */
static int add_stop(struct gcov_fit *fit, size_t activation, uint32_t block)
{
	const struct gcov_arc *early = early_exit(&fit->resident->flow, block);
	struct gcov_network_arc stop = {.from = block,
					.to = node_of_activation(fit, activation),
					.most = 1,
					.raise_cost = cost_of_stop(fit, activation, block, NULL)};

	if (fit->resident->flow.blocks[block].is_cut_off)
		return 0;

	int r = gcov_network_add(&fit->network, stop);

	if (r < 0 || !early)
		return r;
	stop.from = node_of_counter(fit, early->counter);
	stop.raise_cost = cost_of_stop(fit, activation, block, early);
	return gcov_network_add(&fit->network, stop);
}

static int add_activation(struct gcov_fit *fit, size_t index)
{
	const struct gcov_mention *line = fit->activations[index].line;
	size_t block_count = fit->resident->flow.block_count;
	struct gcov_mention_range range = {0};
	int r = gcov_network_add(&fit->network,
				 (struct gcov_network_arc){.from = node_of_activation(fit, index),
							   .to = GCOV_ENTRY_BLOCK,
							   .least = 1,
							   .kept = 1,
							   .wanted = 1,
							   .most = 1});

	if (line)
		range = gcov_line_table_line(&fit->resident->table, line->line);
	GCOV_FOR_EACH_MENTION(mention, range)
		if (r == 0 && gcov_is_same_line(mention, line))
			r = add_stop(fit, index, mention->block);
	for (uint32_t block = GCOV_EXIT_BLOCK + 1; r == 0 && !line && block < block_count; block++)
		r = add_stop(fit, index, block);
	return r;
}

static struct gcov_network_arc bound_arc(const struct gcov_fit *fit, const struct gcov_arc *arc,
					 size_t finished)
{
	struct gcov_network_arc bounds = {
		.from = arc->from, .to = arc->to, .most = GCOV_MAX_COUNT, .raise_cost = COST_ARC};

	if (arc->from == GCOV_EXIT_BLOCK) {
		bounds.most = (int64_t)finished;
	} else if (arc->counted && fit->trail->raised[arc->counter] != GCOV_UNKNOWN_AMOUNT) {
		bounds.wanted = fit->trail->raised[arc->counter];
		bounds.raise_cost = bounds.lower_cost = COST_COUNTER;
	} else if (arc->counted && fit->resident->traces[arc->counter] == GCOV_TRACE_NONE) {
		/* Passing a counter that was not raised would take a call from the function. */
		bounds.raise_cost = COST_HIDDEN_COUNTER;
	} else if (gcov_arc_is_call(arc)) {
		bounds.most = 0;
	} else if (arc->fake) {
		/* It stands for a second return from setjmp(), which no machine path takes. */
		bounds.raise_cost = 4 * COST_COUNTER;
	}
	return bounds;
}

/* The flow's arcs keep their indexes in the network. */
static int add_arcs(struct gcov_fit *fit, size_t finished)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	int r = 0;

	for (size_t i = 0; r == 0 && i < flow->arc_count; i++)
		r = gcov_network_add(&fit->network, bound_arc(fit, &flow->arcs[i], finished));
	for (uint32_t block = 0; r == 0 && block < flow->block_count; block++) {
		const struct gcov_arc *early = early_exit(flow, block);

		if (!early)
			continue;

		struct gcov_network_arc rest = {.from = node_of_counter(fit, early->counter),
						.to = early->to,
						.most = GCOV_MAX_COUNT};

		fit->network.arcs[early - flow->arcs].to = rest.from;
		r = gcov_network_add(&fit->network, rest);
	}
	return r;
}

/* By how much the fitted flow would raise a counter more than the machine code does. */
static int64_t misfit_of(const struct gcov_fit *fit, uint32_t counter)
{
	const struct gcov_network_arc *arc =
		&fit->network.arcs[fit->resident->flow.counted_arcs[counter]];

	return fit->trail->raised[counter] == GCOV_UNKNOWN_AMOUNT ? 0 : arc->count - arc->wanted;
}

int64_t gcov_fit_change(const struct gcov_fit *fit, uint32_t counter)
{
	int64_t change = misfit_of(fit, counter);

	for (size_t i = 0; i < fit->activation_count; i++)
		change -= fit->early_counters[i] == counter;
	return change;
}

/* Notes where an activation stands, if `arc` has carried its flow to its node. */
static void read_stop(struct gcov_fit *fit, const struct gcov_network_arc *arc)
{
	const struct gcov_flow *flow = &fit->resident->flow;

	if (!arc->count || arc->to < node_of_activation(fit, 0) ||
	    arc->to >= node_of_counter(fit, 0))
		return;

	size_t activation = arc->to - node_of_activation(fit, 0);

	fit->blocks[activation] = arc->from;
	fit->early_counters[activation] = GCOV_NO_COUNTER;
	if (arc->from >= node_of_counter(fit, 0)) {
		uint32_t counter = arc->from - node_of_counter(fit, 0);

		fit->blocks[activation] = gcov_flow_counter(flow, counter)->from;
		fit->early_counters[activation] = counter;
	}
}

static enum gcov_fit_quality quality_of(const struct gcov_fit *fit, uint32_t counter)
{
	const struct gcov_trail *trail = fit->trail;
	int64_t misfit = misfit_of(fit, counter);

	if (!misfit)
		return GCOV_FIT_EQUAL;
	if (misfit < 0 && gcov_small_set_has(&trail->recent_counters, counter))
		return GCOV_FIT_HOISTED;
	if (misfit < 0)
		return GCOV_FIT_CONFLICT;
	if (fit->resident->traces[counter] == GCOV_TRACE_VAGUE)
		return GCOV_FIT_HELD;
	if (gcov_small_set_has(&trail->next_counters, counter) ||
	    gcov_small_set_has(&trail->later_counters, counter))
		return GCOV_FIT_PUT_OFF;
	return GCOV_FIT_CONFLICT;
}

int gcov_fit_solve(struct gcov_fit *fit, size_t finished)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	struct gcov_network *network = &fit->network;

	network->arc_count = 0;

	int r = add_arcs(fit, finished);

	for (size_t i = 0; r == 0 && i < fit->activation_count; i++)
		r = add_activation(fit, i);
	if (r < 0)
		return r;
	r = gcov_network_balance(network);
	if (r < 0)
		return r;
	for (size_t i = flow->arc_count; i < network->arc_count; i++)
		read_stop(fit, &network->arcs[i]);
	fit->quality = GCOV_FIT_EQUAL;
	for (size_t i = 0; i < flow->counter_count; i++)
		fit->quality = MAX(fit->quality, quality_of(fit, i));
	return 0;
}
