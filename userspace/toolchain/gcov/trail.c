#include "toolchain/gcov/trail.h"

#include <errno.h>

#include "toolchain/gcov/stops.h"

/* Each instruction that is looked at costs a search of the debug information. */
#define MAX_INSTRUCTIONS_NEARBY 256
#define MAX_INSTRUCTIONS_ON_PATH 4096
/* No path through real code raises a counter by more. */
#define MAX_AMOUNT (1 << 20)

bool gcov_small_set_has(const struct gcov_small_set *set, uint64_t item)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i] == item)
			return true;
	return false;
}

void gcov_small_set_add(struct gcov_small_set *set, uint64_t item)
{
	if (set->count < GCOV_MAX_NEARBY && !gcov_small_set_has(set, item))
		set->items[set->count++] = item;
}

static const struct graph_block *block_on_path(const struct call_site *site, size_t step)
{
	return &site->graph->blocks[site->path->blocks[step]];
}

static const struct graph_block *own_block(const struct call_site *site)
{
	return block_on_path(site, site->path->count - 1);
}

/* The block's first increment of the resident's counters that is at `from` or later; or NULL. */
static const struct graph_increment *first_increment(const struct call_site *site,
						     const struct gcov_resident *resident,
						     const struct graph_block *block, uint64_t from)
{
	for (size_t i = 0; i < block->increment_count; i++) {
		const struct graph_increment *increment =
			&site->graph->increments[block->first_increment + i];

		if (increment->address >= from &&
		    gcov_resident_counter(resident, increment) != GCOV_NO_COUNTER)
			return increment;
	}
	return NULL;
}

/* Notes the block's first plain counter at `from` or later. Returns whether it has one. */
static bool note_next_counter(struct gcov_trail *trail, const struct call_site *site,
			      const struct gcov_resident *resident, const struct graph_block *block,
			      uint64_t from)
{
	for (size_t i = 0; i < block->increment_count; i++) {
		const struct graph_increment *increment =
			&site->graph->increments[block->first_increment + i];
		uint32_t counter = gcov_resident_counter(resident, increment);

		if (increment->address < from || counter == GCOV_NO_COUNTER)
			continue;
		if (resident->traces[counter] == GCOV_TRACE_PLAIN) {
			gcov_small_set_add(&trail->next_counters, counter);
			return true;
		}
		trail->is_before_vague = true;
	}
	return false;
}

static void find_next_counters(struct gcov_trail *trail, const struct call_site *site,
			       const struct gcov_resident *resident)
{
	const struct graph *graph = site->graph;
	struct gcov_small_set reached = {0};

	/* The site's own block comes first, and is not in `reached` unless a loop leads back. */
	for (size_t i = 0; i <= reached.count; i++) {
		const struct graph_block *block =
			i ? &graph->blocks[reached.items[i - 1]] : own_block(site);

		if (note_next_counter(trail, site, resident, block, i ? 0 : site->address))
			continue;
		for (size_t edge = 0; edge < block->edge_count; edge++)
			gcov_small_set_add(&reached, graph->edges[block->first_edge + edge].to);
	}
}

/* `call_before` is the address of the block's last call that has returned, or 0. */
static void find_nearby_counters(struct gcov_trail *trail, const struct call_site *site,
				 const struct gcov_resident *resident, uint64_t call_before)
{
	const struct graph_block *block = own_block(site);

	for (size_t i = 0; i < block->increment_count; i++) {
		const struct graph_increment *increment =
			&site->graph->increments[block->first_increment + i];
		uint32_t counter = gcov_resident_counter(resident, increment);

		if (increment->address >= site->address)
			gcov_small_set_add(&trail->later_counters, counter);
		else if (increment->address > call_before)
			gcov_small_set_add(&trail->recent_counters, counter);
	}
}

/* Returns the address of the block's last call before the site, or 0. */
static uint64_t find_other_calls(struct gcov_trail *trail, const struct call_site *site,
				 const struct gcov_resident *resident)
{
	const struct graph_block *block = own_block(site);
	const struct graph_instruction *instructions =
		site->graph->instructions + block->first_instruction;
	const struct graph_increment *next = first_increment(site, resident, block, site->address);
	uint64_t call_before = 0;

	for (size_t i = 0; i < block->instruction_count; i++) {
		uint64_t address = instructions[i].address;
		uint64_t end =
			i + 1 < block->instruction_count ? instructions[i + 1].address : block->end;

		if (!instructions[i].is_call)
			continue;
		if (end <= site->address)
			call_before = address;
		else if (address > site->address && (!next || address < next->address))
			trail->has_call_after = true;
	}
	trail->has_call_before =
		call_before && first_increment(site, resident, block, call_before) == next;
	return call_before;
}

static void add_increment(struct gcov_trail *trail, uint32_t counter, uint64_t amount)
{
	if (!amount || amount > MAX_AMOUNT)
		trail->raised[counter] = GCOV_UNKNOWN_AMOUNT;
	else if (trail->raised[counter] != GCOV_UNKNOWN_AMOUNT)
		trail->raised[counter] += (int64_t)amount;
	trail->last_counter = counter;
}

int gcov_trail_init(struct gcov_trail *trail, const struct call_site *site,
		    const struct gcov_resident *resident)
{
	trail->raised = calloc(resident->counters->size, sizeof(*trail->raised));
	if (!trail->raised)
		return -ENOMEM;
	trail->last_counter = GCOV_NO_COUNTER;
	for (size_t i = 0; i < resident->counters->size; i++)
		if (resident->traces[i] == GCOV_TRACE_NONE)
			trail->raised[i] = GCOV_UNKNOWN_AMOUNT;
	for (size_t i = 0; i < site->path->increment_count; i++) {
		const struct graph_increment *increment = &site->path->increments[i];
		uint32_t counter = gcov_resident_counter(resident, increment);

		if (counter != GCOV_NO_COUNTER)
			add_increment(trail, counter, increment->amount);
	}
	find_next_counters(trail, site, resident);
	find_nearby_counters(trail, site, resident, find_other_calls(trail, site, resident));
	trail->landmarks = gcov_landmarks_of_site(site, resident);
	return 0;
}

void gcov_trail_deinit(struct gcov_trail *trail)
{
	free(trail->raised);
}

/* Goes back along the path, one instruction at a time. */
struct walker {
	const struct call_site *site;
	size_t step;	/* the block's place in the path */
	size_t index;	/* the instruction's place in the block */
	size_t allowed; /* how many more instructions it may visit */
	uint64_t address;
};

static struct walker walker_make(const struct call_site *site, size_t allowed)
{
	const struct graph_block *block = own_block(site);
	const struct graph_instruction *instructions =
		site->graph->instructions + block->first_instruction;
	struct walker walker = {.site = site, .step = site->path->count - 1, .allowed = allowed};

	while (walker.index + 1 < block->instruction_count &&
	       instructions[walker.index + 1].address <= site->address)
		walker.index++;
	return walker;
}

static bool step_back(struct walker *walker)
{
	while (!walker->index) {
		if (!walker->step)
			return false;
		walker->index = block_on_path(walker->site, --walker->step)->instruction_count;
	}
	if (!walker->allowed)
		return false;
	walker->allowed--;
	walker->index--;

	size_t first = block_on_path(walker->site, walker->step)->first_instruction;

	walker->address = walker->site->graph->instructions[first + walker->index].address;
	return true;
}

static bool is_same_activation(const struct gcov_activation *a, const struct gcov_activation *b)
{
	return a->resident == b->resident && a->copy == b->copy;
}

size_t gcov_trail_count_finished(const struct call_site *site,
				 const struct gcov_residents *residents,
				 const struct gcov_resident *resident,
				 const struct gcov_activation *open, size_t open_count)
{
	struct walker walker = walker_make(site, MAX_INSTRUCTIONS_ON_PATH);
	struct gcov_activation found[DEBUG_MAX_POSITIONS];
	struct gcov_small_set copies = {0};

	for (size_t i = 0; i < open_count; i++)
		if (open[i].resident == resident)
			gcov_small_set_add(&copies, open[i].copy);

	size_t open_copies = copies.count;

	while (step_back(&walker))
		for (size_t i = gcov_residents_locate(residents, walker.address, found); i-- > 0;)
			if (found[i].resident == resident)
				gcov_small_set_add(&copies, found[i].copy);
	return copies.count - open_copies;
}

/* The activation's line at an address; NULL if the code there is not its own, or has no line. */
static const struct gcov_mention *line_at(const struct gcov_residents *residents,
					  const struct gcov_activation *activation,
					  uint64_t address)
{
	struct gcov_activation found[DEBUG_MAX_POSITIONS];

	for (size_t i = gcov_residents_locate(residents, address, found); i-- > 0;)
		if (is_same_activation(&found[i], activation))
			return found[i].line;
	return NULL;
}

const struct gcov_mention *gcov_trail_line_before(const struct call_site *site,
						  const struct gcov_residents *residents,
						  const struct gcov_activation *activation)
{
	struct walker walker = walker_make(site, MAX_INSTRUCTIONS_NEARBY);

	while (step_back(&walker)) {
		const struct gcov_mention *line = line_at(residents, activation, walker.address);

		if (line && !(activation->line && gcov_is_same_line(line, activation->line)))
			return line;
	}
	return NULL;
}

/* The first of the mentions that is of this line, or NULL. */
static const struct gcov_mention *find_line(struct gcov_mention_range range,
					    const struct gcov_mention *line)
{
	GCOV_FOR_EACH_MENTION(mention, range)
		if (gcov_is_same_line(mention, line))
			return mention;
	return NULL;
}

/* The lines of the code around the site that can belong to one block of the notes. */
struct surroundings {
	const struct call_site *site;
	const struct gcov_residents *residents;
	const struct gcov_activation *activation;
	struct gcov_mention_range block;
	struct gcov_small_set before, after; /* each line as the position of its first mention */
	bool has_later_call;
};

static void look_back(struct surroundings *around)
{
	struct walker walker = walker_make(around->site, MAX_INSTRUCTIONS_NEARBY);

	while (step_back(&walker)) {
		const struct graph_increment *increment =
			first_increment(around->site, around->activation->resident,
					block_on_path(around->site, walker.step), walker.address);

		if (increment && increment->address == walker.address)
			return;

		const struct gcov_mention *line =
			line_at(around->residents, around->activation, walker.address);
		const struct gcov_mention *mention = line ? find_line(around->block, line) : NULL;

		if (mention)
			gcov_small_set_add(&around->before, mention->position);
		else if (line)
			return;
	}
}

static void look_ahead(struct surroundings *around)
{
	const struct call_site *site = around->site;
	const struct graph_block *block = own_block(site);
	const struct graph_increment *increment =
		first_increment(site, around->activation->resident, block, site->address);
	size_t first = walker_make(site, 0).index + 1;

	for (size_t i = first; i < MIN(block->instruction_count, first + MAX_INSTRUCTIONS_NEARBY);
	     i++) {
		const struct graph_instruction *instruction =
			&site->graph->instructions[block->first_instruction + i];

		if (increment && instruction->address >= increment->address)
			return;

		const struct gcov_mention *line =
			line_at(around->residents, around->activation, instruction->address);
		const struct gcov_mention *mention = line ? find_line(around->block, line) : NULL;

		around->has_later_call |= instruction->is_call;
		if (mention)
			gcov_small_set_add(&around->after, mention->position);
	}
}

/*
 * Whether a line that is listed last for a call's block belongs to the statement after the call.
 * When a loop follows a call, GCC's optimizer leaves the loop's start in the call's block, without
 * any code. The block that begins the loop then has that line too.
 */
static bool starts_next_loop(const struct gcov_resident *resident, const struct gcov_mention *last)
{
	const struct gcov_arc *arc = gcov_flow_only_exit(&resident->flow, last->block);

	/* A block for the jump into the loop can lie in between. */
	if (arc && gcov_flow_count_ways_in(&resident->flow, arc->to) == 1 &&
	    !gcov_flow_ends_in_call(&resident->flow, arc->to))
		arc = gcov_flow_only_exit(&resident->flow, arc->to);
	return arc && gcov_flow_count_ways_in(&resident->flow, arc->to) > 1 &&
	       gcov_line_table_find(&resident->table, arc->to, last);
}

uint32_t gcov_trail_count_lines(const struct call_site *site,
				const struct gcov_residents *residents,
				const struct gcov_activation *activation, uint32_t block)
{
	const struct gcov_resident *resident = activation->resident;
	struct surroundings around = {.site = site,
				      .residents = residents,
				      .activation = activation,
				      .block = gcov_line_table_block(&resident->table, block)};
	const struct gcov_mention *begun = find_line(around.block, activation->line);

	if (!begun)
		return 0;
	if (begun + 1 == around.block.end)
		return GCOV_ALL_LINES;
	look_back(&around);
	look_ahead(&around);

	/* A block that has a fake arc ends with that call, and so has no code left after it. */
	bool may_be_at_end = site->is_in_call && !around.has_later_call &&
			     gcov_flow_ends_in_call(&resident->flow, block);

	for (const struct gcov_mention *next = begun + 1; next < around.block.end; next++) {
		uint32_t line = find_line(around.block, next)->position;

		/* clang lists a line again each time that the code comes back to it. */
		if (gcov_is_same_line(next, activation->line))
			continue;
		if (gcov_small_set_has(&around.after, line))
			return next->position;
		if (gcov_small_set_has(&around.before, line))
			continue;
		if (!may_be_at_end ||
		    (next + 1 == around.block.end && starts_next_loop(resident, next)))
			return next->position;
	}
	return GCOV_ALL_LINES;
}
