#include "toolchain/code/graph/listing.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

void listing_deinit(struct listing *listing)
{
	free(listing->instructions);
	free(listing->operations);
	*listing = (struct listing){0};
}

void listing_emit(struct listing *listing, enum operation_kind kind, unsigned size, uint16_t to,
		  uint16_t left, uint16_t right, uint64_t number)
{
	if (ARRAY_RESERVE(listing->operations, listing->operation_capacity,
			  listing->operation_count + 1) < 0)
		listing->failed = true;
	else
		listing->operations[listing->operation_count++] =
			(struct operation){kind, size, to, left, right, number};
}

void listing_append(struct listing *listing, struct instruction instruction)
{
	/* `operations` is never NULL, so that FOR_EACH_OPERATION() can add to it. */
	if (ARRAY_RESERVE(listing->instructions, listing->capacity, listing->count + 1) < 0 ||
	    ARRAY_RESERVE(listing->operations, listing->operation_capacity, 1) < 0) {
		listing->failed = true;
		return;
	}
	if (listing->count) {
		const struct instruction *last = &listing->instructions[listing->count - 1];

		instruction.first_operation = last->first_operation + last->operation_count;
	}
	instruction.operation_count = listing->operation_count - instruction.first_operation;
	listing->instructions[listing->count++] = instruction;
}

static int compare_with_instruction(const void *key, const void *item)
{
	return COMPARE(*(const uint64_t *)key, ((const struct instruction *)item)->address);
}

uint32_t listing_find(const struct listing *listing, uint64_t address)
{
	if (!listing->count)
		return NO_INSTRUCTION;

	const struct instruction *found = bsearch(&address, listing->instructions, listing->count,
						  sizeof(*found), compare_with_instruction);

	return found ? found - listing->instructions : NO_INSTRUCTION;
}

uint32_t listing_next(const struct listing *listing, uint32_t index)
{
	const struct instruction *at = &listing->instructions[index];

	if (index + 1 == listing->count || at[1].address != at->address + at->size)
		return NO_INSTRUCTION;
	return index + 1;
}
