#include "jit/probe/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/proc.h"

void memory_deinit(struct memory *memory)
{
	for (size_t i = 0; i < memory->count; i++)
		buffer_deinit(&memory->pieces[i].bytes);
	free(memory->pieces);
	*memory = (struct memory){.pid = memory->pid};
}

static struct memory_piece *add_piece(struct memory *memory, uint64_t address)
{
	if (ARRAY_RESERVE(memory->pieces, memory->capacity, memory->count + 1) < 0 ||
	    !memory->pieces)
		return NULL;
	memory->pieces[memory->count] = (struct memory_piece){.address = address};
	return &memory->pieces[memory->count++];
}

void memory_add(struct memory *memory, uint64_t address, const void *bytes, size_t size)
{
	struct memory_piece *piece = memory->count ? memory->pieces + memory->count - 1 : NULL;

	if (!piece || piece->address + piece->bytes.size != address)
		piece = add_piece(memory, address);
	if (piece)
		buffer_bytes(&piece->bytes, bytes, size);
}

bool memory_fetch(pid_t pid, uint64_t address, void *bytes, size_t size)
{
	struct iovec here = {bytes, size}, there = {(void *)address, size};
	ssize_t got = process_vm_readv(pid, &here, 1, &there, 1, 0);

	/* A main thread that has exited has no memory, though the process may live on. */
	if (got < 0 && errno == ESRCH)
		got = process_vm_readv(proc_live_thread(pid), &here, 1, &there, 1, 0);
	return got == (ssize_t)size;
}

const void *memory_get(struct memory *memory, uint64_t address, uint64_t size)
{
	if (!size || size > MEMORY_MAX_FETCH_BYTES)
		return NULL;
	for (size_t i = 0; i < memory->count; i++) {
		struct memory_piece *piece = &memory->pieces[i];
		uint64_t offset = address - piece->address;

		if (offset < piece->bytes.size && size <= piece->bytes.size - offset)
			return piece->bytes.data + offset;
	}

	uint8_t last;

	/* The size may be garbage from freed memory, so try its last byte before allocating. */
	if (!memory_fetch(memory->pid, address + size - 1, &last, 1))
		return NULL;

	struct memory_piece *piece = add_piece(memory, address);

	if (!piece)
		return NULL;

	void *bytes = buffer_zeros(&piece->bytes, size);

	if (bytes && memory_fetch(memory->pid, address, bytes, size))
		return bytes;
	buffer_deinit(&piece->bytes);
	memory->count--;
	return NULL;
}
