#include "toolchain/gcov/fit.h"

#include <errno.h>

/* Each kind of misfit outweighs those above it. */
enum {
	COST_ARC = 1,	       /* so that of equal blocks the earliest is taken */
	COST_NO_CALL = 1 << 5, /* the site is a call, and the block does not end in one */
	COST_NEXT_COUNTER =
		1 << 6, /* can come next in only one of the block and the machine code */
	MAX_NEXT_COUNTERS = 7,
	COST_COUNTER = 1 << 10, /* a counter differs by 1 */
};

void gcov_fit_deinit(struct gcov_fit *fit)
{
	gcov_network_deinit(&fit->network);
}

/* The block's exit, if clang has counted it ahead of time on the trail; or NULL. */
static const struct gcov_arc *early_exit(const struct gcov_fit *fit, uint32_t block)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	const struct gcov_arc *arc = flow->is_clangs ? gcov_flow_only_exit(flow, block) : NULL;

	return arc && arc->counted && fit->trail->raised[arc->counter] > 0 ? arc : NULL;
}

/* In how many counters those that can follow the block differ from those that follow the site. */
static size_t count_other_next(const struct gcov_fit *fit, uint32_t start)
{
	const struct gcov_small_set *after_site = &fit->trail->next_counters;
	const struct gcov_flow *flow = &fit->resident->flow;
	uint32_t blocks[GCOV_MAX_SPREAD];
	size_t count = gcov_flow_spread(flow, start, blocks), shared = 0, others = 0;

	for (size_t i = 0; i < count; i++) {
		GCOV_FOR_EACH_ARC(arc, flow, blocks[i]) {
			if (arc->from != blocks[i] || !arc->counted)
				continue;
			if (gcov_small_set_has(after_site, arc->counter))
				shared++;
			else
				others++;
			if (others == MAX_NEXT_COUNTERS)
				return others;
		}
	}
	return others + after_site->count - MIN(shared, after_site->count);
}

static uint32_t cost_of_stop(const struct gcov_fit *fit, uint32_t block, bool has_line)
{
	const struct gcov_arc *early = early_exit(fit, block);
	uint32_t cost = COST_COUNTER;

	/* Taking an early counter back is no misfit, so the other blocks pay as much. */
	if (early && (has_line ||
		      (fit->trail->is_last_nearby && fit->trail->last_counter == early->counter)))
		cost = 0;
	if (fit->site->is_in_call && !gcov_flow_ends_in_call(&fit->resident->flow, block))
		cost += COST_NO_CALL;
	return cost + COST_NEXT_COUNTER * MIN(MAX_NEXT_COUNTERS,
					      count_other_next(fit, early ? early->to : block));
}

/* An activation has a node of its own, through which one flow must go from a block to the entry. */
static int add_stop(struct gcov_fit *fit, size_t activation, uint32_t block)
{
	bool has_line = fit->activations[activation].line != NULL;

	return gcov_network_add(
		&fit->network,
		(struct gcov_network_arc){.from = block,
					  .to = fit->resident->flow.block_count + activation,
					  .most = 1,
					  .raise_cost = cost_of_stop(fit, block, has_line)});
}

static int add_activation(struct gcov_fit *fit, size_t index)
{
	const struct gcov_mention *line = fit->activations[index].line;
	size_t block_count = fit->resident->flow.block_count;
	struct gcov_mention_range range = {0};
	int r = gcov_network_add(&fit->network,
				 (struct gcov_network_arc){.from = block_count + index,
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
	} else if (gcov_arc_is_call(arc)) {
		bounds.most = 0;
	} else if (arc->fake) {
		/* It stands for a second return from setjmp(), which no machine path takes. */
		bounds.raise_cost = 4 * COST_COUNTER;
	}
	return bounds;
}

int64_t gcov_fit_change(const struct gcov_fit *fit, uint32_t counter)
{
	const struct gcov_network_arc *arc =
		&fit->network.arcs[fit->resident->flow.counted_arcs[counter]];

	return fit->trail->raised[counter] == GCOV_UNKNOWN_AMOUNT ? 0 : arc->count - arc->wanted;
}

bool gcov_fit_is_early(const struct gcov_fit *fit, uint32_t counter)
{
	const struct gcov_arc *arc = gcov_flow_counter(&fit->resident->flow, counter);
	int64_t stops = 0;

	for (size_t i = 0; i < fit->activation_count; i++)
		stops += fit->blocks[i] == arc->from;
	return stops && gcov_fit_change(fit, counter) == -stops && early_exit(fit, arc->from);
}

int gcov_fit_solve(struct gcov_fit *fit, size_t finished)
{
	const struct gcov_flow *flow = &fit->resident->flow;
	struct gcov_network *network = &fit->network;
	int r = 0, misfits = 0;

	network->arc_count = 0;
	for (size_t i = 0; r == 0 && i < flow->arc_count; i++)
		r = gcov_network_add(network, bound_arc(fit, &flow->arcs[i], finished));
	for (size_t i = 0; r == 0 && i < fit->activation_count; i++)
		r = add_activation(fit, i);
	if (r < 0)
		return r;
	r = gcov_network_balance(network);
	if (r < 0)
		return r;
	for (size_t i = flow->arc_count; i < network->arc_count; i++)
		if (network->arcs[i].count && network->arcs[i].to >= flow->block_count)
			fit->blocks[network->arcs[i].to - flow->block_count] =
				network->arcs[i].from;
	for (size_t i = 0; i < flow->counter_count; i++)
		misfits += gcov_fit_change(fit, i) && !gcov_fit_is_early(fit, i);
	return misfits;
}
