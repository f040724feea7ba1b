#include "toolchain/gcov/landmarks.h"

#include "toolchain/gcov/stops.h"

/* Straight code is followed through this many blocks, which also ends an endless loop. */
#define MAX_STEPS 32

/*
 * Whether the block raises one of the resident's counters at `from` or later, and below `end`. If
 * so, *out is the landmark of the increment that is nearest to the site. A vague increment stands
 * for a branch that the optimizer has done away with.
 */
static bool find_increment(const struct graph *graph, const struct gcov_resident *resident,
			   const struct graph_block *block, uint64_t from, uint64_t end,
			   bool wants_last, enum gcov_landmark *out)
{
	bool is_found = false;

	for (size_t i = 0; i < block->increment_count && (wants_last || !is_found); i++) {
		const struct graph_increment *increment =
			&graph->increments[block->first_increment + i];

		if (increment->address < from || increment->address >= end ||
		    gcov_resident_counter(resident, increment) == GCOV_NO_COUNTER)
			continue;
		is_found = true;
		*out = increment->amount ? GCOV_LANDMARK_COUNTER : GCOV_LANDMARK_BRANCH;
	}
	return is_found;
}

static bool is_machine_join(const struct graph *graph, uint32_t block)
{
	size_t count = 0;

	for (size_t i = 0; i < graph->edge_count; i++)
		count += graph->edges[i].to == block && !graph->edges[i].is_doubtful;
	return count > 1;
}

static enum gcov_landmark before_site(const struct call_site *site,
				      const struct gcov_resident *resident)
{
	const struct graph *graph = site->graph;
	const struct graph_path *path = site->path;
	enum gcov_landmark found;

	for (size_t back = 0; back < MIN(path->count, MAX_STEPS); back++) {
		uint32_t index = path->blocks[path->count - 1 - back];
		const struct graph_block *block = &graph->blocks[index];

		if (back && block->edge_count > 1)
			return GCOV_LANDMARK_BRANCH;
		if (find_increment(graph, resident, block, 0, back ? UINT64_MAX : site->address,
				   true, &found))
			return found;
		if (is_machine_join(graph, index))
			return GCOV_LANDMARK_JOIN;
	}
	return GCOV_LANDMARK_COUNTER;
}

static enum gcov_landmark after_site(const struct call_site *site,
				     const struct gcov_resident *resident)
{
	const struct graph *graph = site->graph;
	uint32_t index = site->path->blocks[site->path->count - 1];
	enum gcov_landmark found;

	for (size_t step = 0; step < MAX_STEPS; step++) {
		const struct graph_block *block = &graph->blocks[index];

		if (find_increment(graph, resident, block, step ? 0 : site->address, UINT64_MAX,
				   false, &found))
			return found;
		if (!block->edge_count)
			break;
		if (block->edge_count > 1)
			return GCOV_LANDMARK_BRANCH;
		index = graph->edges[block->first_edge].to;
		if (is_machine_join(graph, index))
			return GCOV_LANDMARK_JOIN;
	}
	return GCOV_LANDMARK_COUNTER;
}

struct gcov_landmarks gcov_landmarks_of_site(const struct call_site *site,
					     const struct gcov_resident *resident)
{
	return (struct gcov_landmarks){before_site(site, resident), after_site(site, resident)};
}

static const struct gcov_arc *first_way_in(const struct gcov_flow *flow, uint32_t block)
{
	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->to == block)
			return arc;
	return NULL;
}

static enum gcov_landmark before_block(const struct gcov_flow *flow, uint32_t block)
{
	for (size_t step = 0; step < MAX_STEPS && block != GCOV_ENTRY_BLOCK; step++) {
		const struct gcov_arc *arc = first_way_in(flow, block);

		if (gcov_flow_count_ways_in(flow, block) > 1)
			return GCOV_LANDMARK_JOIN;
		if (!arc || arc->counted)
			break;
		block = arc->from;
		if (!gcov_flow_only_exit(flow, block))
			return GCOV_LANDMARK_BRANCH;
	}
	return GCOV_LANDMARK_COUNTER;
}

static bool has_real_exit(const struct gcov_flow *flow, uint32_t block)
{
	GCOV_FOR_EACH_ARC(arc, flow, block)
		if (arc->from == block && !arc->fake)
			return true;
	return false;
}

static enum gcov_landmark after_block(const struct gcov_flow *flow, uint32_t block,
				      bool is_past_counter)
{
	for (size_t step = 0; step < MAX_STEPS && has_real_exit(flow, block); step++) {
		const struct gcov_arc *arc = gcov_flow_only_exit(flow, block);

		if (!arc)
			return GCOV_LANDMARK_BRANCH;
		if (arc->to == GCOV_EXIT_BLOCK || (arc->counted && (step || !is_past_counter)))
			break;
		block = arc->to;
		if (gcov_flow_count_ways_in(flow, block) > 1)
			return GCOV_LANDMARK_JOIN;
	}
	return GCOV_LANDMARK_COUNTER;
}

struct gcov_landmarks gcov_landmarks_of_block(const struct gcov_flow *flow, uint32_t block,
					      bool is_past_counter)
{
	return (struct gcov_landmarks){.before = is_past_counter ? GCOV_LANDMARK_COUNTER
								 : before_block(flow, block),
				       .after = after_block(flow, block, is_past_counter)};
}
