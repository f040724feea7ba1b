/*
 * An allocator for the simplest kind of struct jit_function: a function with a short name and
 * no `details`. With malloc(), faulting the heap in a page at a time costs more than all the rest
 * of a registration. The pool takes its memory in growing chunks, and faults each chunk in at once.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define JIT_POOL_MAX_BYTES 256

struct jit_pool {
	struct jit_pool_chunk *chunks; /* newest first */
	/* The unused part of the newest chunk: where it starts, and its size. */
	uint8_t *next;
	size_t left;
	void *free_blocks[JIT_POOL_MAX_BYTES / 8 + 1]; /* a list for each size */
};

void jit_pool_deinit(struct jit_pool *pool);

/* `size` is a multiple of 8, up to JIT_POOL_MAX_BYTES. NULL when out of memory. */
void *jit_pool_take(struct jit_pool *pool, size_t size);
void jit_pool_give_back(struct jit_pool *pool, void *block, size_t size);
