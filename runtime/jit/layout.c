#include "layout.h"

#include <errno.h>
#include <search.h>

/* The gap is written out as zeros for each function, so it has to stay small. */
#define MAX_GAP_BYTES 32768

static int compare_ranges(const void *left, const void *right)
{
	const struct jit_function *a = left, *b = right;

	if (a->address + a->size <= b->address)
		return -1;
	return b->address + b->size <= a->address;
}

int jit_layout_add(struct jit_layout *layout, struct jit_function *function)
{
	for (;;) {
		struct jit_function **found = tsearch(function, &layout->root, compare_ranges);

		if (!found)
			return -ENOMEM;
		if (*found == function)
			return 0;
		tdelete(*found, &layout->root, compare_ranges);
	}
}

void jit_layout_remove(struct jit_layout *layout, struct jit_function *function)
{
	struct jit_function **found = tfind(function, &layout->root, compare_ranges);

	if (found && *found == function)
		tdelete(function, &layout->root, compare_ranges);
}

bool jit_layout_is_free(const struct jit_layout *layout, uint64_t address, uint32_t size)
{
	struct jit_function range = {.address = address, .size = size};

	return !tfind(&range, &layout->root, compare_ranges);
}

size_t jit_layout_table_size(const struct jit_function *function)
{
	struct jit_writer out = {0};

	jit_frame_put_table(&out, &function->details->frame, 0, 0);
	return out.size;
}

void jit_layout_place_tables(struct jit_function *const *functions, size_t count,
			     bool (*is_free)(void *context, uint64_t address, uint32_t size),
			     void *context)
{
	/*
	 * The tables are placed from the highest function to the lowest. `next` is the address of
	 * the function above the current function. `end` is where the cluster of functions above
	 * ends, with the tables placed so far. From there, space is free up to `limit`.
	 */
	uint64_t next = UINT64_MAX, end = 0, limit = UINT64_MAX;

	for (size_t i = count; i--; next = functions[i]->address) {
		const struct jit_function *function = functions[i];
		uint64_t code_end = function->address + function->size;
		uint64_t start = function->address + jit_align8(function->size);

		if (i == count - 1 || (code_end < next && next - code_end > MAX_GAP_BYTES)) {
			end = code_end;
			limit = next;
		}
		if (!jit_function_has_frame(function))
			continue;

		uint64_t size = jit_layout_table_size(function), gap = 0;

		if (start + size <= next) {
			end = start;
			limit = next;
		} else if (end > start) {
			/* Keep tables apart by whole words, which is what libunwind reads. */
			gap = jit_align8(jit_align8(end) - start);
		}
		if (gap <= MAX_GAP_BYTES && start + gap + size <= limit &&
		    is_free(context, code_end, start + gap + size - code_end)) {
			function->details->table_gap = gap;
			end = start + gap + size;
		} else {
			function->details->table_gap = JIT_TABLE_HAS_NO_PLACE;
		}
	}
}
