/*
 * Chooses the addresses at which perf is told that unwind tables lie. Nothing is really stored at
 * those addresses.
 *
 * perf maps each function as its code followed by its table, and reads the table through that
 * mapping. A later mapping hides an earlier mapping. So a table that lies over a neighbouring
 * function hides the neighbour's name, and a neighbour that lies over a table stops the unwinder.
 * Names matter more, so a table is mapped only where there is no function.
 *
 * A batch is loaded from low addresses to high, so each function's code hides the part of earlier
 * mappings that lies over it. A table can therefore lie beyond the functions that follow, in the
 * free space after them:
 *
 *     [f][g][h][h's table][g's table][f's table]
 */
#pragma once

#include "function.h"

/* The `table_gap` of a function whose table fits nowhere. perf then does not map the table. */
#define JIT_TABLE_HAS_NO_PLACE (-1)

/* A session's functions in a tsearch() tree, by address. A new function evicts any it overlaps. */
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
