#include "source/kernel/capture.h"

#include <errno.h>

#include "base/array.h"

const struct cause cause_not_copied = {
	.id = "counters-not-copied",
	.is_loss = true,
	.fix = "run it again, or link it with 'profkeep flags'",
};

const struct cause cause_ring_full = {
	.id = "ring-full",
	.is_loss = true,
	.fix = "raise --ring-size, or link the program with 'profkeep flags'",
};

struct extent module_bulk(const struct module *module, const struct placement *placement)
{
	const struct stock_facts *stock = &placement->stock;
	const uint64_t stock_words[] = {stock->run_once_candidate, stock->run_once_counter,
					stock->dump_flags, stock->list_slot};
	struct extent bulk = {ALIGN_UP(module->plain.address, CHUNK_BYTES),
			      ALIGN_DOWN(module->plain.address + module->plain.size, CHUNK_BYTES)};

	for (size_t i = 0; i < ARRAY_SIZE(stock_words); i++) {
		uint64_t chunk = ALIGN_DOWN(stock_words[i], CHUNK_BYTES);

		if (chunk < bulk.start || chunk >= bulk.end)
			continue;
		/* Keep the larger side. */
		if (chunk - bulk.start < bulk.end - chunk)
			bulk.start = chunk + CHUNK_BYTES;
		else
			bulk.end = chunk;
	}
	return bulk.end >= bulk.start + LARGE_MODULE_BYTES ? bulk : (struct extent){0};
}

struct capture *capture_set_add(struct capture_set *set, const struct binary *binary, size_t index,
				uint64_t bias)
{
	if (ARRAY_RESERVE(set->captures, set->capacity, set->count + 1) < 0)
		return NULL;
	set->captures[set->count] = (struct capture){.binary = binary,
						     .tracked = binary->tracked[index],
						     .placement = binary->placements[index],
						     .bias = bias,
						     .copied = {0, UINT64_MAX},
						     .dump_flags = -1};
	return &set->captures[set->count++];
}

void capture_set_deinit(struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		snapshot_deinit(&set->captures[i].words);
		packed_deinit(&set->captures[i].bulk);
	}
	free(set->captures);
	free(set->stack);
	free(set->path);
	free(set->directory);
	buffer_deinit(&set->written);
	*set = (struct capture_set){0};
}

const struct capture *capture_set_find(const struct capture_set *set, const struct capture *other)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->captures[i].tracked == other->tracked &&
		    set->captures[i].bias == other->bias)
			return &set->captures[i];
	return NULL;
}

int capture_unpack(struct capture *capture)
{
	int r = packed_unpack(&capture->bulk, capture->bias, &capture->words);

	capture->is_packed = false;
	capture->has_holes |= r < 0 || capture->has_sums;
	packed_deinit(&capture->bulk);
	return r;
}

bool capture_has_address(const struct capture *capture, uint64_t address)
{
	return address && address - capture->bias < capture->tracked->module->home;
}

bool capture_covers(const struct capture *capture, uint64_t address, uint64_t size)
{
	return capture->bias + address >= capture->copied.start &&
	       capture->bias + address + size <= capture->copied.end;
}

bool capture_is_whole(const struct capture *capture)
{
	const struct placement *placement = capture->placement;

	for (size_t i = 0; i < placement->section_count; i++)
		if (!capture_covers(capture, placement->sections[i].address,
				    placement->sections[i].size))
			return false;
	return true;
}

/*
 * A pseudo-random factor for the word at this offset. The factor is odd, so a change to any one
 * word always changes the sum.
 */
static uint64_t odd_weight(uint64_t offset)
{
	uint64_t mixed = (offset + 1) * 0x9e3779b97f4a7c15ULL;

	return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ULL | 1;
}

uint64_t capture_sum_part(const struct capture *capture, int part)
{
	const struct module *module = capture->tracked->module;
	const struct part *span = &module->parts[part];
	struct word_range range = snapshot_range(&capture->words, span->address, span->size);
	uint64_t sum = 0;

	for (const struct word *word = range.next; word != range.end; word++)
		if (span->is_apart ||
		    module->toolchain->word_role(module, word->address).part == part)
			sum += odd_weight(word->address - span->address) * word->value;
	return sum;
}

int capture_dump_flags(const struct capture *capture)
{
	uint64_t address = capture->placement->stock.dump_flags;

	if (capture->dump_flags >= 0)
		return capture->dump_flags;
	if (!address || capture->has_holes || !capture_covers(capture, address, 1))
		return -1;
	return snapshot_read(&capture->words, address, 1);
}

uint64_t capture_stack_word(const struct capture *capture, const struct stack *stack, size_t depth)
{
	size_t size = capture->placement->stock.pointer_size;
	uint64_t word = 0;

	if (stack && depth + size <= sizeof(stack->bytes))
		memcpy(&word, stack->bytes + depth, size);
	return word & CODE_ADDRESS_MASK;
}
