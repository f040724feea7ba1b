/*
 * Nothing records a jump table's length, and a `match` that covers all cases has no bound check. So
 * a table is read until an entry leads to no instruction of the function, or another table begins.
 *
 * The second test matters because entries are relative to their own table. Those of the next table,
 * read as if they belonged to this one, can lead to real instructions by chance.
 */
#include "toolchain/code/graph/jump_tables.h"

#include "base/array.h"

#define MAX_ENTRIES 65536

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_address(struct image *image, struct addresses *list, uint64_t address)
{
	if (!image_is_constant(image, address))
		return;
	if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0)
		image->failed = true;
	else
		list->items[list->count++] = address;
}

/* Lists the constants that code names: outright, or as a page or table base plus an offset. */
static void list_addresses(struct image *image, const struct listing *listing,
			   struct addresses *list)
{
	uint64_t last_numbers[REGISTER_STACK] = {0};

	list->count = 0;
	for (size_t i = 0; i < listing->operation_count; i++) {
		const struct operation *operation = &listing->operations[i];
		uint16_t base =
			operation->right == REGISTER_NONE ? operation->left : operation->right;

		if (!operation->number || operation->kind == OPERATION_COMPARE)
			continue;
		if (image->file->machine == EM_386)
			add_address(image, list, image->code->got + operation->number);
		if (!image->x86 && base < REGISTER_STACK && last_numbers[base])
			add_address(image, list, last_numbers[base] + operation->number);
		else if (image->x86)
			add_address(image, list, operation->number);
		if (operation->kind == OPERATION_MOVE && base == REGISTER_NONE &&
		    operation->to < REGISTER_STACK && operation->number % 4096 == 0)
			last_numbers[operation->to] = operation->number;
	}
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_addresses);
}

static bool has_address(const struct addresses *list, uint64_t address)
{
	return list->count &&
	       bsearch(&address, list->items, list->count, sizeof(*list->items), compare_addresses);
}

/* Whether another function names an address. The last function to be asked is remembered. */
static bool is_named_by(struct flow *flow, const struct frame *frame, uint64_t address)
{
	struct image *image = flow->values.image;

	if (!frame || frame == flow->parts.hot || frame == flow->parts.cold)
		return false;
	if (flow->neighbour != frame) {
		_cleanup_(listing_deinit) struct listing listing = {0};

		/* What could be decoded is used, even after an error. */
		image_decode(image, frame->function, &listing);
		list_addresses(image, &listing, &flow->neighbour_addresses);
		flow->values.work += 4 * listing.count;
		flow->neighbour = frame;
	}
	return has_address(&flow->neighbour_addresses, address);
}

/* Whether the entry with this index and target is really the first of another table. */
static bool starts_other_table(struct flow *flow, struct value table, size_t index, uint64_t target)
{
	uint64_t distance = index * table.entry_size, address = table.base + distance;

	if (has_address(&flow->addresses, address))
		return true;
	return table.offset == table.base &&
	       is_named_by(flow, image_frame_at(flow->values.image, target + distance), address);
}

/* An entry for a case that cannot occur may point just past the code. */
static bool is_end_of_part(const struct flow *flow, uint64_t address)
{
	return address == flow->parts.hot->function.end ||
	       (flow->parts.cold && address == flow->parts.cold->function.end);
}

static void add_target(struct flow *flow, uint32_t index)
{
	if (flow->marks[index].last_jump == flow->jump_count)
		return;
	flow->marks[index].last_jump = flow->jump_count;
	if (ARRAY_RESERVE(flow->targets, flow->target_capacity, flow->target_count + 1) < 0)
		flow->values.image->failed = true;
	else
		flow->targets[flow->target_count++] = index;
}

/* Whether an instruction can be reached only by a jump, and no direct jump leads there. */
static bool is_orphan(const struct flow *flow, uint32_t index)
{
	if (!index || flow->marks[index].has_direct_jump || flow->marks[index].is_landing_pad)
		return false;

	enum control before = flow->listing.instructions[index - 1].control;

	return before == CONTROL_JUMP || before == CONTROL_RETURN || before == CONTROL_TRAP;
}

static enum jump_kind follow_table(struct flow *flow, struct value table)
{
	/*
	 * arm64's entries can be offsets of a byte or two from a label, and then any data looks
	 * like an entry. Without a bound, only the targets that nothing else explains are believed.
	 */
	bool is_vague = !table.count && table.entry_size < 4;
	size_t count = table.count ? table.count : MAX_ENTRIES, first = flow->target_count;

	if (!flow->has_addresses)
		list_addresses(flow->values.image, &flow->listing, &flow->addresses);
	flow->has_addresses = true;
	for (size_t i = 0; i < count; i++) {
		uint64_t target;

		if (!value_entry(&flow->values, table, i, &target) ||
		    (i && starts_other_table(flow, table, i, target)))
			break;

		uint32_t index = listing_find(&flow->listing, target);

		if (index == NO_INSTRUCTION && !is_end_of_part(flow, target))
			break;
		/* A table of functions may hold this very one. */
		if (index == flow->entry && !table.offset)
			return JUMP_UNKNOWN;
		if (index != NO_INSTRUCTION && (!is_vague || is_orphan(flow, index)))
			add_target(flow, index);
	}
	return is_vague || flow->target_count == first ? JUMP_UNKNOWN : JUMP_INSIDE;
}

enum jump_kind jump_tables_follow(struct flow *flow, struct value value)
{
	uint64_t targets[VALUE_MAX_CHOICES];
	enum jump_kind kind = JUMP_INSIDE;

	flow->jump_count++;
	if (value.kind == VALUE_ENTRY)
		return follow_table(flow, value);
	if (value.kind == VALUE_IMPORT)
		return JUMP_OUTSIDE;
	if (value.kind != VALUE_NUMBER && value.kind != VALUE_CHOICE)
		return JUMP_UNKNOWN;

	size_t count = value_list(&flow->values, value, targets);

	for (size_t i = 0; i < count; i++) {
		uint32_t index = listing_find(&flow->listing, targets[i]);

		if (index == NO_INSTRUCTION || index == flow->entry)
			kind = JUMP_OUTSIDE;
		else
			add_target(flow, index);
	}
	return kind;
}
