#include "toolchain/code/graph.h"

#include <errno.h>

#include "toolchain/code/graph/flow.h"

void graph_destroy(struct graph *graph)
{
	if (!graph)
		return;
	flow_destroy_p(&graph->flow);
	free(graph->blocks);
	free(graph->instructions);
	free(graph->increments);
	free(graph->edges);
	free(graph);
}

static bool starts_block(const struct flow *flow, size_t index)
{
	if (!index || flow->marks[index].is_target)
		return true;

	const struct mark *before = &flow->marks[index - 1];

	return !before->falls_through || before->landing_pad != NO_INSTRUCTION ||
	       flow->listing.instructions[index - 1].control == CONTROL_BRANCH;
}

static void add_blocks(struct graph *graph)
{
	const struct flow *flow = graph->flow;
	struct graph_block *block = NULL;
	size_t increment = 0;

	for (size_t i = 0; i < flow->listing.count; i++) {
		const struct instruction *at = &flow->listing.instructions[i];

		if (!block || starts_block(flow, i)) {
			block = &graph->blocks[graph->block_count++];
			block->start = at->address;
			block->first_instruction = i;
			block->first_increment = increment;
		}
		while (increment < graph->increment_count &&
		       graph->increments[increment].address == at->address)
			increment++;
		block->end = at->address + at->size;
		block->instruction_count++;
		block->increment_count = increment - block->first_increment;
		block->callee = flow->marks[i].callee;
		block->exits = flow->marks[i].exits;
		block->returns = block->exits && at->control != CONTROL_CALL &&
				 at->control != CONTROL_TRAP && at->control != CONTROL_NEXT;
		block->has_unknown_edges = flow->marks[i].has_unknown_targets;
		graph->instructions[graph->instruction_count++] = (struct graph_instruction){
			at->address, at->control == CONTROL_CALL, at->target};
	}
}

static struct graph_edge *add_edge(struct graph *graph, uint32_t instruction)
{
	struct graph_edge *edge = &graph->edges[graph->edge_count++];

	edge->to = graph_block_at(graph, graph->instructions[instruction].address);
	return edge;
}

/* Whether a block ends in a call that may never return, with only padding after it. */
static bool ends_in_doubt(const struct flow *flow, uint32_t last)
{
	while (last && flow->listing.instructions[last].is_padding && !flow->marks[last].is_target)
		last--;
	return flow->marks[last].may_not_return;
}

static void add_edges(struct graph *graph, struct graph_block *block)
{
	const struct flow *flow = graph->flow;
	uint32_t last = block->first_instruction + block->instruction_count - 1;
	const struct mark *mark = &flow->marks[last];

	block->first_edge = graph->edge_count;
	if (mark->falls_through)
		add_edge(graph, last + 1)->is_doubtful =
			mark[1].is_target && ends_in_doubt(flow, last);
	for (size_t i = 0; i < mark->target_count; i++) {
		uint32_t target = flow->targets[mark->first_target + i];

		if (!mark->falls_through || target != last + 1)
			add_edge(graph, target);
	}
	if (mark->landing_pad != NO_INSTRUCTION)
		add_edge(graph, mark->landing_pad)->is_exception = true;
	block->edge_count = graph->edge_count - block->first_edge;
}

int graph_create(struct code *code, uint64_t address, struct graph **out)
{
	int r = code->image ? 0 : image_create(code, &code->image);

	if (!code->image)
		return r;
	/* Some relocations may be missing. */
	if (code->failed)
		return -EBADMSG;
	code->image->code = code;

	_cleanup_(graph_destroy_p) struct graph *graph = calloc(1, sizeof(*graph));

	if (!graph)
		return -ENOMEM;
	r = flow_create(code->image, address, &graph->flow);
	if (r < 0)
		return r;

	struct flow *flow = graph->flow;
	size_t block_count = 1;

	for (size_t i = 1; i < flow->listing.count; i++)
		block_count += starts_block(flow, i);
	graph->blocks = calloc(block_count, sizeof(*graph->blocks));
	graph->instructions = calloc(flow->listing.count, sizeof(*graph->instructions));
	graph->edges = calloc(2 * block_count + flow->target_count, sizeof(*graph->edges));
	if (!graph->blocks || !graph->instructions || !graph->edges)
		return -ENOMEM;
	graph->file = code->file;
	graph->increments = TAKE_PTR(flow->increments.items);
	graph->increment_count = flow->increments.count;
	add_blocks(graph);
	for (size_t i = 0; i < graph->block_count; i++)
		add_edges(graph, &graph->blocks[i]);
	graph->entry = graph_block_at(graph, flow->parts.hot->function.start);
	*out = TAKE_PTR(graph);
	return 0;
}

static int compare_with_block(const void *key, const void *item)
{
	const struct graph_block *block = item;
	uint64_t address = *(const uint64_t *)key;

	if (address < block->start)
		return -1;
	return address >= block->end;
}

uint32_t graph_block_at(const struct graph *graph, uint64_t address)
{
	const struct graph_block *block = bsearch(&address, graph->blocks, graph->block_count,
						  sizeof(*block), compare_with_block);

	return block ? block - graph->blocks : GRAPH_NONE;
}
