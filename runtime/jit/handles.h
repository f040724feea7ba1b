/*
 * The table behind handles. A handle has a slot's number in its lower 32 bits, and the serial
 * number of the function in that slot in its upper 32 bits. So a stale handle finds nothing, even
 * if its slot or its function's address is reused.
 */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "function.h"

union jit_slot {
	struct jit_function *function;
	/*
	 * Free slots form a list. Each holds 2 * N + 1, where N is the value that `next_free` had
	 * when the slot was freed. That number is odd, so it cannot be taken for a pointer.
	 */
	uintptr_t link;
};

struct jit_handles {
	union jit_slot *slots;
	size_t count;
	size_t capacity;
	size_t next_free; /* the first free slot's number plus 1; 0 when none is free */
};

/* The function in a slot, or NULL. */
static inline struct jit_function *jit_handles_at(const struct jit_handles *table, size_t slot)
{
	if (slot >= table->count || table->slots[slot].link & 1)
		return NULL;
	return table->slots[slot].function;
}

static inline struct jit_function *jit_handles_find(const struct jit_handles *table,
						    profkeep_jit_handle handle)
{
	struct jit_function *function = jit_handles_at(table, (uint32_t)handle);

	return function && function->serial == handle >> 32 ? function : NULL;
}

/* Makes sure that `more` calls of jit_handles_add() have room. */
static inline int jit_handles_reserve(struct jit_handles *table, size_t more)
{
	if (more <= table->capacity - table->count)
		return 0;
	if (more > UINT32_MAX - table->count)
		return -E2BIG;

	size_t capacity = 2 * (table->count + more);
	union jit_slot *slots = realloc(table->slots, capacity * sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	table->slots = slots;
	table->capacity = capacity;
	return 0;
}

static inline profkeep_jit_handle jit_handles_add(struct jit_handles *table,
						  struct jit_function *function)
{
	size_t slot;

	if (table->next_free) {
		slot = table->next_free - 1;
		table->next_free = table->slots[slot].link / 2;
	} else {
		slot = table->count++;
	}
	table->slots[slot].function = function;
	function->serial = (uint32_t)function->order;
	if (!function->serial)
		function->serial = 1; /* a handle is never 0 */
	return (uint64_t)function->serial << 32 | slot;
}

static inline void jit_handles_remove(struct jit_handles *table, profkeep_jit_handle handle)
{
	table->slots[(uint32_t)handle].link = table->next_free * 2 + 1;
	table->next_free = (uint32_t)handle + 1ULL;
}
