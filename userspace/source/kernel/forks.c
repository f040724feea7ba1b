#include "source/kernel/forks.h"

#define UNKNOWN_LIST 0

static const struct stock_facts *facts_of(const struct capture *capture)
{
	return &capture->placement->stock;
}

/* The module whose fork wrapper has its return address at this depth of the stack; or NULL. */
static const struct capture *wrapper_at(const struct capture_set *set, uint32_t depth)
{
	for (size_t i = 0; i < set->count; i++) {
		const struct capture *capture = &set->captures[i];
		const struct stock_facts *facts = facts_of(capture);

		if (facts->fork_return && capture_stack_word(capture, set->stack, depth) ==
						  capture->bias + facts->fork_return)
			return capture;
	}
	return NULL;
}

struct fork_origin fork_origin_find(const struct capture_set *set, struct fork_frames *frames)
{
	const struct capture *wrapper = NULL;
	struct fork_origin origin = {0};

	for (uint32_t depth = 0; set->stack && !frames->code && depth < STACK_BYTES; depth += 4)
		if (wrapper_at(set, depth))
			*frames = (struct fork_frames){set->stack->code, depth};
	if (set->stack && frames->code == set->stack->code)
		wrapper = wrapper_at(set, frames->depth);
	if (wrapper) {
		origin.wrapper = (struct capture){.tracked = wrapper->tracked,
						  .placement = wrapper->placement,
						  .bias = wrapper->bias};
		origin.depth = frames->depth;
		return origin;
	}
	for (size_t i = 0; i < set->count; i++)
		origin.may_be_hidden |= facts_of(&set->captures[i])->hides_wrappers;
	return origin;
}

/*
 * Identifies the list of modules that this module is on, by the run-time address of the list's
 * head. A module with a list to itself gets an address that no other module has.
 */
static uint64_t list_of(const struct capture *capture)
{
	const struct stock_facts *facts = facts_of(capture);

	if (capture->list)
		return facts->pointer_size == 4 ? (uint32_t)capture->list : capture->list;
	if (facts->list_slot)
		return snapshot_read(&capture->words, facts->list_slot, facts->pointer_size);
	if (facts->list_head)
		return capture->bias + facts->list_head;
	if (facts->hides_wrappers)
		return UNKNOWN_LIST;
	return capture->bias + capture->tracked->module->home;
}

/* A module does not join a list whose head belongs to another release of libgcov. */
static bool is_on_list(const struct capture *capture, uint64_t list, const struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		const struct capture *holder = &set->captures[i];

		if (facts_of(holder)->list_head &&
		    holder->bias + facts_of(holder)->list_head == list)
			return facts_of(holder)->release == facts_of(capture)->release;
	}
	return true;
}

enum fork_effect fork_effect_on(const struct fork_origin *origin, const struct capture_set *birth,
				const struct capture *capture)
{
	if (!module_dumps_parts(capture->tracked->module))
		return FORK_KEEPS;
	if (!origin->wrapper.tracked)
		return origin->may_be_hidden ? FORK_MAY_RESET : FORK_KEEPS;

	const struct capture *wrapper = capture_set_find(birth, &origin->wrapper);

	if (!wrapper)
		wrapper = &origin->wrapper;

	uint64_t list = list_of(wrapper), own_list = list_of(capture);

	/*
	 * clang's wrapper reaches only its own module. It does not reset once the process has begun
	 * to exit, or when the child has its parent's pid in another namespace.
	 */
	if (module_dumps_in_place(wrapper->tracked->module))
		return wrapper == capture ? FORK_MAY_RESET : FORK_KEEPS;
	if (wrapper == capture)
		return FORK_RESETS;
	if (list == UNKNOWN_LIST || own_list == UNKNOWN_LIST)
		return FORK_MAY_RESET;
	if (list == own_list && facts_of(wrapper)->release == facts_of(capture)->release &&
	    is_on_list(capture, list, birth))
		return FORK_RESETS;
	return FORK_KEEPS;
}

static bool is_in_wrapper(const struct capture *wrapper, uint64_t address)
{
	address -= wrapper->bias;
	return address >= facts_of(wrapper)->fork_return && address < facts_of(wrapper)->fork_end;
}

/*
 * While fork() runs its handlers, which may make any system call, its return address is on the
 * stack. The wrapper's later calls, such as the reset, put their return address at the same depth.
 * That one stays when the wrapper returns, so it proves nothing in a child that has moved on.
 */
enum fork_progress fork_progress_at(const struct fork_origin *origin, const struct stack *stack)
{
	const struct capture *wrapper = &origin->wrapper;

	if (!wrapper->tracked || !stack)
		return FORK_FINISHED;
	if (is_in_wrapper(wrapper, stack->code))
		return FORK_UNFINISHED;

	uint64_t return_address = capture_stack_word(wrapper, stack, origin->depth);

	if (stack->pointer > stack->start + origin->depth ||
	    !is_in_wrapper(wrapper, return_address))
		return FORK_FINISHED;
	if (stack->child_state == CHILD_NEW ||
	    return_address == wrapper->bias + facts_of(wrapper)->fork_return)
		return FORK_UNFINISHED;
	/* The reset makes no system call. */
	return stack->child_state == CHILD_IN_CALL ? FORK_FINISHED : FORK_PERHAPS_IN_RESET;
}
