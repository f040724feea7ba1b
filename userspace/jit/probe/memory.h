/*
 * Pieces of another process's memory. The probe copies them at the moment of a registration. What
 * it did not copy is read from the process on demand, and may have changed by then.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

#define MEMORY_MAX_FETCH_BYTES (2ULL << 30)

struct memory_piece {
	uint64_t address;
	struct buffer bytes;
};

struct memory {
	pid_t pid;
	struct memory_piece *pieces;
	size_t count;
	size_t capacity;
};

void memory_deinit(struct memory *memory);

/*
 * Keeps a piece that the probe has copied, and invalidates the results of memory_get(). If the
 * allocation fails, the piece is left for memory_get() to fetch.
 */
void memory_add(struct memory *memory, uint64_t address, const void *bytes, size_t size);
/* The bytes at `address`, from a piece or else from the process; or NULL. */
const void *memory_get(struct memory *memory, uint64_t address, uint64_t size);

/* Reads straight from the process. False unless all of the bytes could be read. */
bool memory_fetch(pid_t pid, uint64_t address, void *bytes, size_t size);
