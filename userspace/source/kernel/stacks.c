#include "source/kernel/stacks.h"

#include <errno.h>

#include "base/array.h"
#include "collect/deaths.h"
#include "collect/unverified.h"

#define PARTIAL_COPY (STACK_DROPPED | STACK_TOO_DEEP | STACK_HAS_HOLES | STACK_HAS_NO_TOP)

/* Where a child's first thread began. */
struct child_start {
	struct child_start *next;
	uint64_t process;
	struct walk walk;
	enum unverified_reason reason; /* if the walk is not whole */
};

/* Where a thread may be about to end; see STACK_IS_EARLY. */
struct early_end {
	struct early_end *next;
	uint32_t thread;
	uint64_t pointer;
	struct walk walk;
	enum unverified_reason reason; /* if the walk is not whole */
};

/* The open calls of one address space. */
struct space_calls {
	uint64_t id;
	struct open_calls ended; /* of the threads that have left, with their starts */
	struct call_account account;
	struct child_start *starts; /* of the children whose first thread has yet to leave */
	struct early_end *early_ends;
	struct code_areas areas;
	UT_hash_handle hh;
};

/* The context of a code_finder. */
struct code_search {
	struct unwinder *unwinder;
	const struct code_areas *areas;
};

static void child_start_destroy(struct child_start *start)
{
	walk_deinit(&start->walk);
	free(start);
}
DEFINE_CLEANUP(struct child_start *, child_start_destroy)

static void early_end_destroy(struct early_end *early)
{
	walk_deinit(&early->walk);
	free(early);
}
DEFINE_CLEANUP(struct early_end *, early_end_destroy)

static void space_calls_destroy(struct space_calls *space)
{
	struct child_start *start, *next;
	struct early_end *early, *next_early;

	LL_FOREACH_SAFE(space->early_ends, early, next_early)
		early_end_destroy(early);
	LL_FOREACH_SAFE(space->starts, start, next)
		child_start_destroy(start);
	open_calls_deinit(&space->ended);
	call_account_deinit(&space->account);
	code_areas_deinit(&space->areas);
	free(space);
}

void stacks_deinit(struct stacks *stacks)
{
	stack_copies_deinit(&stacks->copies);
	HASH_DESTROY(stacks->spaces, space_calls_destroy);
	walk_deinit(&stacks->walk);
}

static struct space_calls *find_space(const struct stacks *stacks, uint64_t id)
{
	struct space_calls *space;

	HASH_FIND(hh, stacks->spaces, &id, sizeof(id), space);
	return space;
}

static struct space_calls *get_space(struct stacks *stacks, uint64_t id)
{
	struct space_calls *space = find_space(stacks, id);

	if (space || !(space = calloc(1, sizeof(*space))))
		return space;
	space->id = id;
	HASH_ADD(hh, stacks->spaces, id, sizeof(id), space);
	if (HASH_ADD_FAILED(space))
		free(TAKE_PTR(space));
	return space;
}

static struct child_start *find_start(const struct space_calls *space, uint64_t process)
{
	struct child_start *start;

	LL_SEARCH_SCALAR(space->starts, start, process, process);
	return start;
}

static bool find_code(void *context, uint64_t address, struct code_place *out)
{
	const struct code_search *search = context;
	const struct executable_area *area = code_areas_find(search->areas, address);

	if (!area)
		return false;
	*out = (struct code_place){.binary = area->binary, .bias = area->extent.start};
	if (!area->binary)
		return area->is_vdso;
	return unwinder_find_bias(search->unwinder, area->binary, area->offset, area->extent.start,
				  &out->bias);
}

static bool may_have_lines(const struct executable_area *area)
{
	return area && !area->is_vdso && (!area->binary || binary_has_lines(area->binary));
}

static bool may_lead_to_lines(const struct code_areas *areas, uint64_t word)
{
	return may_have_lines(code_areas_find(areas, word & CODE_ADDRESS_MASK));
}

/*
 * Whether the part of a stack that a walk did not reach could hold a call in an instrumented file.
 * Words that look like return addresses prove no call, but without any there can be none. That
 * clears the threads of an interpreter or a JIT which are nowhere near its instrumented library.
 */
static bool may_hide_calls(const struct stack_copy *copy, const struct code_areas *areas,
			   const struct walk *walk)
{
	size_t width = copy->registers.machine == EM_386 ? 4 : 8;

	if (may_lead_to_lines(areas, copy->registers.pc))
		return true;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (may_lead_to_lines(areas, copy->registers.values[i]))
			return true;
	for (size_t i = 0; i < copy->run_count; i++) {
		const struct stack_run *run = &copy->runs[i];
		uint64_t address = ALIGN_UP(run->extent.start, width);

		/* The last frame's own return address may lie just below `reach`. */
		if (walk->reach >= address + width && walk->reach <= run->extent.end)
			address = ALIGN_DOWN(walk->reach - width, width);
		for (; address + width <= run->extent.end; address += width) {
			uint64_t word = 0;

			memcpy(&word,
			       copy->bytes.data + run->offset + (address - run->extent.start),
			       width);
			if (may_lead_to_lines(areas, word))
				return true;
		}
	}
	return false;
}

/* Whether the address space is known to have no file that needs open calls. */
static bool lacks_lines(const struct stacks *stacks, const struct code_areas *areas)
{
	for (size_t i = 0; stacks->index->has_lines && i < areas->count; i++)
		if (may_have_lines(&areas->items[i]))
			return false;
	return areas->count || !stacks->index->has_lines;
}

static enum unverified_reason why_not_whole(const struct walk *walk, const struct stack_copy *copy,
					    uint32_t flags)
{
	if (walk->end == WALK_NO_RULE || (walk->end == WALK_NO_FILE && flags & STACK_HAS_AREAS))
		return UNVERIFIED_NO_UNWIND_INFO;
	if (flags & STACK_DROPPED)
		return UNVERIFIED_NO_ROOM;
	if (walk->end == WALK_NO_FILE)
		return UNVERIFIED_NO_UNWIND_INFO;
	if (flags & (STACK_TOO_DEEP | STACK_HAS_NO_TOP) || !copy->has_missed)
		return UNVERIFIED_TOO_DEEP;
	return UNVERIFIED_UNREADABLE;
}

/*
 * Replaces `walk` with the frames in instrumented files. If that walk is not whole, *reason says
 * why. `copy` may be NULL. 0 or -ENOMEM.
 */
static int unwind(struct stacks *stacks, const struct stack_record *record, struct stack_copy *copy,
		  const struct code_areas *areas, struct walk *walk, enum unverified_reason *reason)
{
	struct code_search search = {&stacks->index->unwinder, areas};

	/* Even with no copy, the stack pointer shows that no call below it is open. */
	walk->count = 0;
	walk->reach = record->pointer;
	walk->end = lacks_lines(stacks, areas) ? WALK_WHOLE : WALK_CUT_SHORT;
	*reason = UNVERIFIED_NO_ROOM;
	if (walk->end == WALK_WHOLE || !copy || !copy->has_registers)
		return 0;

	struct thread_stack stack = {
		.registers = copy->registers, .read = stack_copy_read, .context = copy};

	/* A system call that is under way has not finished, though the pc has moved past it. */
	stack.registers.pc -= record->system_call_bytes;

	int r = unwinder_walk(
		search.unwinder, &stack,
		&(struct code_finder){find_code, &search, &stacks->collection->catalog.code}, walk);

	if (!walk->reach)
		walk->reach = record->pointer;
	if ((walk->end == WALK_NO_FILE || walk->end == WALK_NO_RULE) &&
	    !(record->flags & PARTIAL_COPY) && !may_hide_calls(copy, areas, walk))
		walk->end = WALK_WHOLE;
	*reason = why_not_whole(walk, copy, record->flags);
	walk_keep_instrumented(walk);
	return r;
}

static int take_areas(struct stacks *stacks, struct code_areas *areas,
		      const struct stack_copy *copy)
{
	int r = 0;

	areas->count = 0;
	for (size_t i = 0; r == 0 && i < copy->area_count; i++)
		r = code_areas_append(areas, stacks->index, &copy->areas[i]);
	return r;
}

static int handle_start(struct stacks *stacks, const struct space_calls *parent,
			const struct stack_record *record, struct stack_copy *copy)
{
	struct space_calls *space = get_space(stacks, record->child_space);
	struct child_start *start = space ? calloc(1, sizeof(*start)) : NULL;

	if (!start)
		return -ENOMEM;
	start->process = record->process;
	LL_PREPEND(space->starts, start);
	if (space != parent && code_areas_copy(&space->areas, &parent->areas) < 0)
		return -ENOMEM;
	return unwind(stacks, record, copy, &space->areas, &start->walk, &start->reason);
}

/* Removes the thread's early end from the list, for the caller to destroy; or NULL. */
static struct early_end *take_early_end(struct space_calls *space, uint32_t thread)
{
	struct early_end *early;

	LL_SEARCH_SCALAR(space->early_ends, early, thread, thread);
	if (early)
		LL_DELETE(space->early_ends, early);
	return early;
}

static int handle_early_end(struct stacks *stacks, struct space_calls *space,
			    const struct stack_record *record, struct stack_copy *copy)
{
	struct early_end *early = take_early_end(space, record->thread);

	if (!early && !(early = calloc(1, sizeof(*early))))
		return -ENOMEM;
	early->thread = record->thread;
	early->pointer = record->pointer;
	LL_PREPEND(space->early_ends, early);
	return unwind(stacks, record, copy, &space->areas, &early->walk, &early->reason);
}

/* Puts the frames at a thread's end into stacks->walk, as unwind() does. */
static int find_end(struct stacks *stacks, struct space_calls *space,
		    const struct stack_record *record, struct stack_copy *copy,
		    enum unverified_reason *reason)
{
	_cleanup_(early_end_destroy_p) struct early_end *early =
		take_early_end(space, record->thread);

	if (!early || !(record->flags & STACK_WAS_SENT) || early->pointer != record->pointer)
		return unwind(stacks, record, copy, &space->areas, &stacks->walk, reason);
	walk_deinit(&stacks->walk);
	stacks->walk = TAKE(early->walk, (struct walk){0});
	*reason = early->reason;
	return 0;
}

/* A failure only leaves the process without a place. */
static void note_death(struct stacks *stacks, const struct stack_record *record,
		       const struct walk *walk)
{
	_cleanup_free_ struct open_call *frames = calloc(walk->count + 1, sizeof(*frames));
	struct dying_thread thread = {
		.frames = frames,
		.count = frames ? walk->count : 0,
		.is_main = record->flags & STACK_OF_MAIN_THREAD,
		.took_signal = record->flags & STACK_TOOK_SIGNAL,
	};

	for (size_t i = 0; i < thread.count; i++)
		frames[i] = (struct open_call){.binary = walk->frames[i].binary,
					       .address = walk->frames[i].address,
					       .is_in_call = walk->frames[i].is_in_call};
	deaths_note(stacks->collection, tree_find(&stacks->collection->tree, record->process),
		    &thread);
}

static int handle_end(struct stacks *stacks, struct space_calls *space,
		      const struct stack_record *record, struct stack_copy *copy)
{
	static const struct child_start lost_start = {.reason = UNVERIFIED_NO_ROOM};
	_cleanup_(child_start_destroy_p) struct child_start *found = NULL;
	const struct child_start *start = NULL;
	struct walk *end = &stacks->walk;
	enum unverified_reason reason;

	if (record->flags & STACK_HAD_START) {
		found = find_start(space, record->process);
		if (found)
			LL_DELETE(space->starts, found);
		start = found ? found : &lost_start;
	}

	int r = find_end(stacks, space, record, copy, &reason);

	if (r < 0)
		return r;
	if (record->flags & STACK_BY_SIGNAL)
		note_death(stacks, record, end);
	if (start && end->end == WALK_WHOLE)
		reason = start->reason;
	if (!walks_are_whole(start ? &start->walk : NULL, end))
		unverified_note(stacks->collection,
				tree_find(&stacks->collection->tree, record->process), reason);
	return walk_add_calls(start ? &start->walk : NULL, end, &space->ended);
}

static int handle(struct stacks *stacks, const struct stack_record *record)
{
	_cleanup_(stack_copy_destroy_p) struct stack_copy *copy =
		stack_copies_take(&stacks->copies, record);
	struct space_calls *space = get_space(stacks, record->space);

	if (!space || (copy ? copy->part_count : 0) < record->part_count)
		return -ENOMEM;
	if (copy && record->flags & STACK_LISTS_AREAS &&
	    take_areas(stacks, &space->areas, copy) < 0)
		return -ENOMEM;
	if (record->child_space)
		return handle_start(stacks, space, record, copy);
	if (record->flags & STACK_IS_EARLY)
		return handle_early_end(stacks, space, record, copy);
	return handle_end(stacks, space, record, copy);
}

void stacks_handle(struct stacks *stacks, const struct stack_record *record)
{
	struct collection *collection = stacks->collection;

	if (handle(stacks, record) < 0)
		findings_add(
			collection_blame(collection, tree_find(&collection->tree, record->process)),
			&cause_out_of_memory, NULL, "cannot keep a stack: out of memory");
}

static struct producer producer_of(struct process *process)
{
	if (!process)
		return (struct producer){0};
	return (struct producer){
		.process = process, .label = process->label, .variables = process->variables};
}

void stacks_end_space(struct stacks *stacks, const struct capture_set *set)
{
	struct space_calls *space = find_space(stacks, set->record.space);
	struct process *process = set->process;

	if (set->record.flags & SNAPSHOT_LACKS_STACK && stacks->index->has_lines)
		unverified_note(stacks->collection, process, UNVERIFIED_NO_ROOM);
	if (!space)
		return;
	for (size_t i = 0; i < set->count; i++)
		if (set->captures[i].has_holes || set->captures[i].lacks_baseline)
			open_calls_drop_module(&space->ended, set->captures[i].tracked);

	struct producer producer = producer_of(process);

	open_calls_commit(stacks->collection, &space->account, &producer, &space->ended);
	HASH_DEL(stacks->spaces, space);
	space_calls_destroy(space);
}

void stacks_spare_binaries(const struct stacks *stacks)
{
	for (const struct space_calls *space = stacks->spaces; space; space = space->hh.next)
		for (size_t i = 0; i < space->areas.count; i++)
			if (space->areas.items[i].binary)
				space->areas.items[i].binary->is_doomed = false;
}

int stacks_add_ended(const struct stacks *stacks, uint64_t space, struct open_calls *calls)
{
	const struct space_calls *found = find_space(stacks, space);

	return found ? open_calls_add_all(calls, &found->ended, 1) : 0;
}

const struct walk *stacks_find_start(const struct stacks *stacks, uint64_t space, uint64_t process,
				     enum unverified_reason *reason)
{
	const struct space_calls *found = find_space(stacks, space);
	const struct child_start *start = found ? find_start(found, process) : NULL;

	if (!start)
		return NULL;
	*reason = start->reason;
	return &start->walk;
}

void stacks_view(struct stacks *stacks, const struct capture_set *set,
		 const struct open_calls *calls)
{
	struct space_calls *space = get_space(stacks, set->record.space);
	struct producer producer = producer_of(set->process);

	if (space)
		open_calls_view(stacks->collection, &space->account, &producer, calls);
	else
		findings_add(process_blame(&stacks->collection->view_findings, set->process),
			     &cause_out_of_memory, NULL, "cannot keep a stack: out of memory");
}
