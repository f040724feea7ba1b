/* Pieces of another process's memory: copied by the probe, or else fetched when asked for. */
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

/* What cannot be kept for lack of memory is fetched later. Invalidates memory_get()'s results. */
void memory_add(struct memory *memory, uint64_t address, const void *bytes, size_t size);
/* The caller may change the bytes. NULL if they are not to be had. */
void *memory_get(struct memory *memory, uint64_t address, uint64_t size);

/* Reads the process as it is now. */
bool memory_fetch(pid_t pid, uint64_t address, void *bytes, size_t size);
