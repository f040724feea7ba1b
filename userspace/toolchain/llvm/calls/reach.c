#include "toolchain/llvm/calls/reach.h"

#include "base/macros.h"

enum evidence {
	EVIDENCE_NONE, /* no instruction has a position in the region */
	EVIDENCE_OFF_PATH,
	EVIDENCE_ON_PATH,
};

static enum evidence evidence_of(const struct llvm_frame *frame, const struct llvm_region *region)
{
	enum evidence evidence = EVIDENCE_NONE;

	if (!frame->positions || region->file != frame->places.main_file)
		return EVIDENCE_NONE;
	for (size_t i = 0; i < frame->route->graph->instruction_count; i++) {
		if (frame->positions[i] < region->start || frame->positions[i] >= region->end)
			continue;
		if (frame->route->order[i] || i == frame->route->instruction)
			return EVIDENCE_ON_PATH;
		evidence = EVIDENCE_OFF_PATH;
	}
	return evidence;
}

/*
 * Text that the path has counted after the call's own has been passed whole. But the counter of the
 * text after a `switch` rises before the destructors of the block around it, and so proves nothing.
 */
static void pass_counted_text(struct llvm_stand *stand, const uint64_t *derived)
{
	for (size_t i = 0; i < stand->frame->mapping.counter_count; i++) {
		const struct llvm_region *home = stand->counters[i].home;

		if (home && derived[LLVM_FIRST_COUNTER_TERM + i] &&
		    !llvm_spot_is_before(&stand->order, llvm_start_of(home), stand->call) &&
		    llvm_spot_is_before(&stand->order, stand->frontier, llvm_end_of(home)) &&
		    evidence_of(stand->frame, home) != EVIDENCE_OFF_PATH)
			stand->frontier = llvm_end_of(home);
	}
}

/* The first position of an instruction from `from` on, or UINT64_MAX. */
static uint64_t next_position(const struct llvm_frame *frame, uint64_t from)
{
	uint64_t next = UINT64_MAX;

	for (size_t i = 0; i < frame->route->graph->instruction_count; i++)
		if (frame->positions[i] >= from)
			next = MIN(next, frame->positions[i]);
	return next;
}

/*
 * A constant argument has no code of its own, and nor has any argument of a macro. So the regions
 * that end before the next code, within the region around the call, are the rest of its statement.
 */
static void pass_arguments(struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t file = frame->places.main_file;
	const struct llvm_region *around = NULL;

	for (size_t i = 0; i < stand->open_count; i++)
		if (stand->open[i]->file == file)
			around = stand->open[i];
	if (!frame->positions || !around || !frame->route->site->is_in_call)
		return;

	uint64_t from = llvm_spot_in_file(&stand->order, stand->frontier, file);
	uint64_t limit = MIN(next_position(frame, from), around->end);

	for (size_t i = 0; from && i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->file == file && region->start >= from && region->end <= limit &&
		    (region->kind == LLVM_REGION_CODE || region->kind == LLVM_REGION_EXPANSION) &&
		    llvm_spot_is_before(&stand->order, stand->frontier, llvm_end_of(region)))
			stand->last_argument_end = MAX(stand->last_argument_end, region->end);
	}
	stand->arguments_start = from;
}

/* A system header's macro has no expansion. Its regions are empty, and lie where it is used. */
static bool is_in_system_macro(const struct llvm_frame *frame)
{
	for (size_t i = 0; frame->positions && i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->file == frame->places.main_file && region->start == frame->position &&
		    region->end == region->start)
			return true;
	}
	return false;
}

/* After a macro's name a region can begin, which holds its arguments and can go on beyond them.
 */
static void enter_after_name(struct llvm_stand *stand, uint64_t start)
{
	stand->arguments_start = MAX(stand->frame->position + 1, stand->macro_name_end);
	stand->last_argument_end = MAX(stand->last_argument_end, start + 1);
}

static void enter_system_macro(struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	uint64_t limit = next_position(frame, frame->position + 1), first = limit;

	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->file == frame->places.main_file && region->kind == LLVM_REGION_CODE &&
		    region->start > frame->position)
			first = MIN(first, region->start);
	}
	stand->is_in_macro = true;
	if (first != limit && LLVM_LINE(first) == LLVM_LINE(frame->position))
		enter_after_name(stand, first);
}

void llvm_reach_extend(struct llvm_stand *stand, const uint64_t *derived)
{
	stand->statement_end = stand->frontier;
	pass_counted_text(stand, derived);
	pass_arguments(stand);
	if (stand->macro_name_end)
		enter_after_name(stand, stand->macro_name_end);
	else if (is_in_system_macro(stand->frame))
		enter_system_macro(stand);
}

static bool is_argument(const struct llvm_stand *stand, const struct llvm_region *region)
{
	uint64_t shown = llvm_spot_in_file(&stand->order, llvm_start_of(region),
					   stand->frame->places.main_file);

	return shown >= stand->arguments_start && shown < stand->last_argument_end;
}

bool llvm_reach_has_entered(const struct llvm_stand *stand, const struct llvm_region *region)
{
	struct llvm_spot start = llvm_start_of(region);

	if (llvm_spot_is_before(&stand->order, start, stand->call) || is_argument(stand, region))
		return true;
	return llvm_spot_is_before(&stand->order, start, stand->frontier) &&
	       evidence_of(stand->frame, region) != EVIDENCE_OFF_PATH;
}

/* The first line of a file that lies beyond a spot, or 0. */
static uint32_t line_after(const struct llvm_stand *stand, struct llvm_spot spot, uint32_t file)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t line = LLVM_LINE(llvm_spot_in_file(&stand->order, spot, file));

	if (!line)
		return 0;
	/* Lines without code of their own may be the rest of the statement that is open. */
	if (frame->positions && file == frame->places.main_file)
		return llvm_frame_next_line(frame, line);
	return line + 1;
}

uint32_t llvm_reach_cut_line(const struct llvm_stand *stand, const struct llvm_region *region)
{
	struct llvm_spot end = stand->statement_end;

	/* A constructor's body holds that spot and not the call, while its initialisers run. */
	if (is_argument(stand, region) ||
	    (llvm_spot_is_before(&stand->order, llvm_start_of(region), end) &&
	     !llvm_spot_is_before(&stand->order, llvm_end_of(region), end)))
		return line_after(stand, end, region->file);
	return llvm_stand_is_inside(stand, region) ? line_after(stand, stand->call, region->file)
						   : 0;
}

static bool is_skipped(const struct llvm_frame *frame, uint32_t line)
{
	for (size_t i = 0; i < frame->places.count; i++) {
		const struct llvm_region *region = frame->places.items[i].region;

		if (region->kind == LLVM_REGION_SKIPPED &&
		    region->file == frame->places.main_file && LLVM_LINE(region->start) <= line &&
		    line <= LLVM_LINE(region->end))
			return true;
	}
	return false;
}

bool llvm_reach_is_in_long_macro(const struct llvm_stand *stand)
{
	const struct llvm_frame *frame = stand->frame;
	uint32_t line = LLVM_LINE(frame->position), end = 0;

	if (!stand->is_in_macro)
		return false;
	for (size_t i = 0; i < stand->open_count; i++)
		if (stand->open[i]->file == frame->places.main_file)
			end = LLVM_LINE(stand->open[i]->end);

	uint32_t next = llvm_frame_next_line(frame, line);

	/* The line after the macro's name belongs to it, if it has text and no code. */
	return line + 1 < (next ? MIN(next, end) : end) && !is_skipped(frame, line + 1);
}
