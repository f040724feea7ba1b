#include "source/region/spare_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

/* The size of a huge page, where pages have 4 KiB. */
#define WINDOW_BYTES (2 << 20)

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

bool spare_memory_init(struct spare_memory *memory, int fd, size_t size)
{
	/*
	 * Huge pages need an address that is aligned like the file, so more is reserved at first.
	 */
	size_t reserved = size + WINDOW_BYTES;
	uint8_t *room = mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return false;

	uint8_t *bytes = room + -(uintptr_t)room % WINDOW_BYTES;

	if (mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
	    MAP_FAILED) {
		munmap(room, reserved);
		return false;
	}
	*memory = (struct spare_memory){.room = room, .bytes = bytes, .size = size};
	return true;
}

void spare_memory_deinit(struct spare_memory *memory)
{
	munmap(memory->room, memory->size + WINDOW_BYTES);
}

static void unmap_window(struct spare_memory *memory)
{
	/* Unmapping only a part of a huge page would split its mapping. */
	uint64_t start = ALIGN_DOWN(memory->window_start, WINDOW_BYTES);

	if (memory->window_end)
		madvise(memory->bytes + start, memory->window_end - start, MADV_DONTNEED);
	memory->window_start = memory->window_end = 0;
}

/*
 * Has `bytes` at `offset` mapped, and more up to `end`. That takes one call in place of a fault for
 * each page that is written. Where the call fails, the faults do the work.
 */
static void map_window(struct spare_memory *memory, uint64_t offset, size_t bytes, uint64_t end)
{
	if (offset >= memory->window_start && offset + bytes <= memory->window_end)
		return;
	if (!memory->stays_mapped)
		unmap_window(memory);
	memory->window_start = ALIGN_DOWN(offset, getpagesize());
	memory->window_end = MIN(ALIGN_UP(offset + bytes, WINDOW_BYTES), end);
	madvise(memory->bytes + memory->window_start, memory->window_end - memory->window_start,
		MADV_POPULATE_READ);
}

int spare_memory_take(struct spare_memory *memory, uint64_t offset, struct section section,
		      uint64_t *bytes, struct snapshot *words)
{
	uint8_t *start = memory->bytes + offset;
	size_t first = words->count;

	*bytes = MIN(*bytes, WINDOW_BYTES - offset % WINDOW_BYTES);
	if (!memory->stays_mapped)
		map_window(memory, offset, *bytes, offset + section.size);

	int r = snapshot_append_memory(words, section.address, start, *bytes, section.fill);
	const struct word *taken = words->words;

	for (size_t i = first, count = words->count; i < count; i++)
		memset(start + (taken[i].address - section.address), 0, sizeof(taken[i].value));
	return r;
}

/* The next borrower must not find the stack of this one. False if the header is damaged. */
static bool clear_stacks(const struct spare_memory *memory)
{
	struct protocol_header header;

	if (memory->size < sizeof(header))
		return false;
	memcpy(&header, memory->bytes, sizeof(header));
	for (size_t i = 0; header.stacks_offset && i < STACK_SLOTS; i++) {
		uint64_t offset = header.stacks_offset + i * PROTOCOL_STACK_SLOT_BYTES;
		struct protocol_stack copy;

		if (header.stacks_offset > memory->size ||
		    offset + PROTOCOL_STACK_SLOT_BYTES > memory->size)
			return false;
		if (!header.stacks[i].flags && header.stacks[i].state == STACK_NOT_TAKEN)
			continue;
		memcpy(&copy, memory->bytes + offset, sizeof(copy));
		memset(memory->bytes + offset, 0,
		       MIN(sizeof(copy) + copy.stack_bytes + ALIGN_UP((size_t)copy.maps_bytes, 8),
			   PROTOCOL_STACK_SLOT_BYTES));
	}
	return true;
}

static void clear_span(struct spare_memory *memory, const struct protocol_span *span)
{
	uint64_t end = span->offset + span->size;

	for (uint64_t at = span->offset, bytes; at < end; at += bytes) {
		bytes = MIN(end - at, WINDOW_BYTES - at % WINDOW_BYTES);
		map_window(memory, at, bytes, end);
		memset(memory->bytes + at, 0, bytes);
	}
}

/* Clears the spans that are shared in place, which follow the baseline. */
static bool clear_spans(struct spare_memory *memory, const struct protocol_message *message,
			bool has_counts)
{
	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		uint64_t end = span->offset + span->size;

		if (!spare_memory_has(memory, span->offset, ALIGN_UP(span->size, 8)))
			return false;
		if (span->offset < message->baseline_offset)
			continue;
		if (has_counts)
			clear_span(memory, span);
		/* Clear the rest of the last page too, where another module could count. */
		memset(memory->bytes + end, 0,
		       MIN(ALIGN_UP(end, getpagesize()), memory->size) - end);
	}
	return true;
}

/*
 * Clears what lies before the baseline: the header, the note and the shadows. A small area is
 * cleared by hand, since punching a hole of less than a page would unmap the whole file.
 */
static bool clear_front(const struct spare_memory *memory, int fd, uint64_t bytes)
{
	if (bytes > (uint64_t)getpagesize())
		return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, bytes) == 0;
	memset(memory->bytes, 0, MIN(bytes, memory->size));
	return true;
}

/*
 * Moves the counters to huge pages, where the kernel can. A borrower and the agent then map and
 * unmap them many times faster. A hole that is punched into a huge page would split it again.
 */
static void collapse(const struct spare_memory *memory, const struct protocol_message *message)
{
	for (const struct protocol_span *span = message->spans;
	     span < message->spans + message->span_count; span++) {
		uint64_t start = ALIGN_UP(span->offset, WINDOW_BYTES);

		if (span->offset < WINDOW_BYTES &&
		    message->baseline_offset <= (uint64_t)getpagesize())
			start = 0;
		for (; span->offset >= message->baseline_offset &&
		       start + WINDOW_BYTES <= span->offset + span->size;
		     start += WINDOW_BYTES) {
			if (madvise(memory->bytes + start, WINDOW_BYTES, MADV_COLLAPSE) < 0)
				return;
		}
	}
}

bool spare_memory_clean(struct spare_memory *memory, int fd, const struct protocol_message *message,
			bool has_counts)
{
	bool is_clean = clear_stacks(memory) && clear_spans(memory, message, has_counts) &&
			clear_front(memory, fd, message->baseline_offset);

	/* A spare that has come back once is likely to be used often. */
	if (is_clean && !has_counts && !TAKE(memory->was_collapsed, true))
		collapse(memory, message);
	if (!memory->stays_mapped)
		madvise(memory->bytes, memory->size, MADV_DONTNEED);
	memory->window_start = memory->window_end = 0;
	return is_clean;
}
