#include "jit/naming/counting.h"

#include "jit/naming/image_table.h"

static bool has_line(const struct code_function *function, uint64_t address)
{
	size_t passed = 0;

	while (passed < function->line_edge_count &&
	       function->line_edges[passed] <= address - function->address)
		passed++;
	return passed % 2;
}

static bool is_code(const struct space *space, uint64_t address)
{
	const struct area *area = range_table_get(&space->areas, address);

	return area && area->is_executable;
}

/* Whether perf will find a caller. In code without a frame pointer, that register leads nowhere. */
static bool has_stack(const struct space *space, const struct perf_sample *sample,
		      enum stack_method method, const struct code_function *function)
{
	struct cursor chain = sample->chain;

	switch (method) {
	case STACKS_FRAME_POINTERS:
		cursor_u64(&chain);
		return is_code(space, cursor_u64(&chain));
	case STACKS_COPIED:
		if (!function || !cursor_left(&sample->stack) ||
		    !image_table_is_mapped(function->image, &space->told))
			return false;
		return function->has_frame || is_code(space, perf_sample_return_address(sample));
	case STACKS_BRANCHES:
		return cursor_left(&sample->branches);
	default:
		return false;
	}
}

void counting_add(struct space *space, const struct perf_sample *sample, enum stack_method method,
		  enum named_frames named_frames)
{
	struct sample_counts *counts = &space->tally.counts;
	struct resolution found = space_resolve(space, sample->ip, sample->origin.time_ns);

	counts->all++;
	counts->with_named_frame += named_frames != NAMED_NONE;
	counts->with_named_frames += named_frames == NAMED_SEVERAL;
	if (!found.function && !(found.area && found.area->file->content == CONTENT_OTHER))
		return;
	counts->generated++;
	counts->with_stack += has_stack(space, sample, method, found.function);
	if (!found.function)
		return;
	counts->named++;
	counts->named_by_map += function_kind(found.function) == SOURCE_MAP;
	counts->doubtful += found.is_doubtful;
	counts->with_line += has_line(found.function, sample->ip);
}
