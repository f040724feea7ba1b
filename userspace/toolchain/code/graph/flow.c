#include "toolchain/code/graph/flow.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/code/graph/jump_tables.h"
#include "toolchain/code/graph/landing_pads.h"

/* A unit of work is about one operation. This is a few seconds, and at most 200 MB of states. */
#define MAX_WORK 40000000

static void drop_states(struct flow *flow)
{
	for (size_t i = 0; flow->marks && i < flow->listing.count; i++)
		free(TAKE_PTR(flow->marks[i].state));
}

void flow_destroy(struct flow *flow)
{
	drop_states(flow);
	values_deinit(&flow->values);
	listing_deinit(&flow->listing);
	free(flow->marks);
	free(flow->targets);
	free(flow->increments.items);
	free(flow->addresses.items);
	free(flow->neighbour_addresses.items);
	free(flow);
}

static int check(const struct flow *flow)
{
	if (flow->values.image->failed)
		return -ENOMEM;
	return flow->values.work > MAX_WORK ? -E2BIG : 0;
}

/* The instruction that a direct jump leads to. */
static uint32_t direct_target(const struct flow *flow, const struct instruction *instruction)
{
	return listing_find(&flow->listing, instruction->target);
}

static void mark_direct_targets(struct flow *flow)
{
	for (size_t i = 0; i < flow->listing.count; i++) {
		const struct instruction *at = &flow->listing.instructions[i];
		uint32_t target =
			at->control == CONTROL_CALL ? NO_INSTRUCTION : direct_target(flow, at);

		flow->marks[i].landing_pad = NO_INSTRUCTION;
		if (target != NO_INSTRUCTION)
			flow->marks[target].is_target = flow->marks[target].has_direct_jump = true;
	}
	flow->marks[flow->entry].is_target = true;
}

/* Makes an instruction a target. What ran through it before must run again, to leave its state. */
static void split_at(struct flow *flow, uint32_t index)
{
	uint32_t start = index;

	while (start && !flow->marks[start].is_target)
		start--;
	flow->values.work += (index - start) / 16;
	flow->marks[start].is_pending = flow->marks[start].state;
	flow->marks[index].is_target = true;
}

static void arrive(struct flow *flow, const struct state *state, uint32_t from, uint32_t to)
{
	struct mark *mark = &flow->marks[to];

	if (!mark->is_target)
		split_at(flow, to);
	if (!mark->state) {
		mark->state = state_save(state);
		mark->is_pending = mark->state;
	} else if (state_join(mark->state, state, to <= from)) {
		mark->is_pending = true;
	}
}

/*
 * The compiler may know that a call never returns, where the callee does not show it. It is plain
 * when the code ends there, or goes on with a landing pad that nothing jumps to.
 */
static bool can_return_to(const struct flow *flow, uint32_t call)
{
	uint32_t next = listing_next(&flow->listing, call);

	while (next != NO_INSTRUCTION && !flow->marks[next].is_target &&
	       flow->listing.instructions[next].is_padding)
		next = listing_next(&flow->listing, next);
	return next != NO_INSTRUCTION && !flow->marks[next].is_landing_pad;
}

static void add_direct_target(struct flow *flow, uint32_t index)
{
	const struct instruction *at = &flow->listing.instructions[index];
	uint32_t target = direct_target(flow, at);

	if (target == NO_INSTRUCTION) {
		/* Assembly code can jump past a prefix, into the middle of an instruction. */
		flow->marks[index].has_unknown_targets =
			function_holds(flow->parts.hot->function, at->target);
		flow->marks[index].exits = !flow->marks[index].has_unknown_targets;
	} else if (ARRAY_RESERVE(flow->targets, flow->target_capacity, flow->target_count + 1) <
		   0) {
		flow->values.image->failed = true;
	} else {
		flow->targets[flow->target_count++] = target;
	}
}

/* Runs one instruction, and notes in its mark where control goes. */
static void step(struct flow *flow, struct state *state, uint32_t index, struct increments *out)
{
	const struct instruction *at = &flow->listing.instructions[index];
	struct callee callee = state_step(state, &flow->listing, at, out);
	struct mark *mark = &flow->marks[index];

	mark->first_target = flow->target_count;
	mark->falls_through = at->control == CONTROL_NEXT || at->control == CONTROL_BRANCH;
	mark->exits = at->control == CONTROL_RETURN || at->control == CONTROL_TRAP;
	if (at->control == CONTROL_CALL) {
		mark->falls_through = callee.returns != RETURNS_NEVER && can_return_to(flow, index);
		mark->may_not_return = callee.returns != RETURNS_SURELY;
		mark->exits = !mark->falls_through;
		mark->callee = callee.address;
	} else if (at->control == CONTROL_BRANCH || (at->control == CONTROL_JUMP && at->target)) {
		add_direct_target(flow, index);
	} else if (at->control == CONTROL_JUMP) {
		enum jump_kind kind =
			jump_tables_follow(flow, state_register(state, REGISTER_TARGET));

		mark->has_unknown_targets = kind == JUMP_UNKNOWN;
		mark->exits =
			kind == JUMP_OUTSIDE || (kind == JUMP_UNKNOWN && state_has_no_frame(state));
	}
	mark->target_count = flow->target_count - mark->first_target;
	if (mark->falls_through && listing_next(&flow->listing, index) == NO_INSTRUCTION) {
		mark->falls_through = false;
		mark->exits = true;
	}
}

/* Passes the state after an instruction to the targets of its jump or exception. */
static void spread(struct flow *flow, const struct state *state, uint32_t index)
{
	const struct instruction *at = &flow->listing.instructions[index];
	const struct mark *mark = &flow->marks[index];
	struct state taken;

	if (mark->landing_pad != NO_INSTRUCTION)
		arrive(flow, state, index, mark->landing_pad);
	if (at->control == CONTROL_BRANCH) {
		memcpy(&taken, state, offsetof(struct state, facts[state->count]));
		state_assume(&taken, at->condition);
		state = &taken;
	}
	for (size_t i = 0; i < mark->target_count; i++)
		arrive(flow, state, index, flow->targets[mark->first_target + i]);
	flow->target_count = mark->first_target;
}

/* Runs from a target up to the next, or to where control cannot fall through. */
static void run(struct flow *flow, struct state *state, uint32_t index)
{
	state_restore(state, flow->marks[index].state);
	for (; check(flow) == 0; index++) {
		const struct instruction *at = &flow->listing.instructions[index];

		step(flow, state, index, NULL);
		spread(flow, state, index);
		if (!flow->marks[index].falls_through)
			return;
		if (at->control == CONTROL_BRANCH)
			state_assume(state, at->condition ^ 1);
		if (flow->marks[index + 1].is_target) {
			arrive(flow, state, index, index + 1);
			return;
		}
	}
}

static int settle(struct flow *flow)
{
	struct state state;
	bool has_run = true;

	state_init(&state, &flow->values, true);
	arrive(flow, &state, 0, flow->entry);
	while (has_run && check(flow) == 0) {
		has_run = false;
		flow->values.work += flow->listing.count / 16;
		for (size_t i = 0; i < flow->listing.count; i++) {
			if (TAKE(flow->marks[i].is_pending, false)) {
				run(flow, &state, i);
				has_run = true;
			}
		}
	}
	return check(flow);
}

/* The last pass. Code that was never reached is read with nothing known. */
static int record(struct flow *flow)
{
	bool has_orphans = false;
	struct state state;

	state_init(&state, &flow->values, false);
	for (size_t i = 0; i < flow->listing.count && check(flow) == 0; i++) {
		const struct instruction *at = &flow->listing.instructions[i];
		struct mark *mark = &flow->marks[i];

		mark->is_reached =
			mark->state || (i && mark[-1].falls_through && mark[-1].is_reached);
		if (mark->state)
			state_restore(&state, mark->state);
		else if (mark->is_target || (i && !mark[-1].falls_through))
			state_init(&state, &flow->values, false);
		step(flow, &state, i, &flow->increments);
		if (at->control == CONTROL_BRANCH)
			state_assume(&state, at->condition ^ 1);
		has_orphans |= !mark->is_reached && !at->is_padding && at->control != CONTROL_TRAP;
	}
	for (size_t i = 0; i < flow->target_count; i++)
		flow->marks[flow->targets[i]].is_target = true;
	/* A jump through a pointer, with no frame left, is a tail call if all code is accounted
	 * for. */
	for (size_t i = 0; i < flow->listing.count && !has_orphans; i++)
		if (flow->marks[i].exits && !flow->marks[i].target_count)
			flow->marks[i].has_unknown_targets = false;
	return check(flow);
}

int flow_create(struct image *image, uint64_t address, struct flow **out)
{
	_cleanup_(flow_destroy_p) struct flow *flow = calloc(1, sizeof(*flow));

	if (!flow)
		return -ENOMEM;
	image->failed = false;
	flow->values.image = image;

	int r = parts_decode(image, address, &flow->parts, &flow->listing);

	if (r < 0)
		return r;
	flow->entry = listing_find(&flow->listing, flow->parts.hot->function.start);
	if (flow->entry == NO_INSTRUCTION)
		return -EBADMSG;
	flow->marks = calloc(flow->listing.count, sizeof(*flow->marks));
	if (!flow->marks)
		return -ENOMEM;
	mark_direct_targets(flow);
	r = landing_pads_read(flow, flow->parts.hot);
	if (r == 0)
		r = landing_pads_read(flow, flow->parts.cold);
	if (r == 0)
		r = settle(flow);
	if (r == 0)
		r = record(flow);
	if (r < 0)
		return r;
	drop_states(flow);
	*out = TAKE_PTR(flow);
	return 0;
}
