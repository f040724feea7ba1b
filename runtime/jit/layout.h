/*
 * Where perf is told that unwind tables lie.
 *
 * perf maps each function as its code followed by its table, and reads the table through that
 * mapping. A later mapping hides an earlier one, so a table over a neighbour takes the neighbour's
 * name, and a neighbour over a table stops the unwinder. Names come first: a table is mapped only
 * where no function is. In a batch, which is loaded from low to high, tables can reach over the
 * functions that follow, into the free space after them:
 *
 *     [f][g][h][h's table][g's table][f's table]
 */
#pragma once

#include "function.h"

#define JIT_TABLE_HAS_NO_PLACE (-1)

/* The code of one process, by address: a tsearch() tree. New code evicts any that it overlaps. */
struct jit_layout {
	void *root;
};

int jit_layout_add(struct jit_layout *layout, struct jit_function *function);
void jit_layout_remove(struct jit_layout *layout, struct jit_function *function);
bool jit_layout_is_free(const struct jit_layout *layout, uint64_t address, uint32_t size);

/* The size of the function's .eh_frame and .eh_frame_hdr. */
size_t jit_layout_table_size(const struct jit_function *function);

/*
 * Sets `table_gap` in each of the new `functions`, which are sorted by address. `is_free` says
 * whether a range is clear of the functions that were registered earlier.
 */
void jit_layout_place_tables(struct jit_function *const *functions, size_t count,
			     bool (*is_free)(void *context, uint64_t address, uint32_t size),
			     void *context);
