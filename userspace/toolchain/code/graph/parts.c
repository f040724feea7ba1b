/*
 * A jump from one function to another is a tail call, or leads to a cold part. Most cold parts give
 * themselves away, as their unwind record begins with a frame on the stack. One that is entered
 * without a frame is known by its record, which GCC puts right after the hot part's, together with
 * a jump that a tail call would not be.
 */
#include "toolchain/code/graph/parts.h"

#include <errno.h>

#define MAX_CANDIDATES 64 /* functions that are decoded in the search for a hot part */

struct jumps {
	bool has_any;
	bool has_branch;
	bool has_inner; /* to somewhere other than the start */
};

static struct jumps jumps_into(const struct listing *listing, struct function function)
{
	struct jumps jumps = {0};

	for (size_t i = 0; i < listing->count; i++) {
		const struct instruction *at = &listing->instructions[i];

		if (at->control == CONTROL_CALL || !function_holds(function, at->target))
			continue;
		jumps.has_any = true;
		jumps.has_branch |= at->control == CONTROL_BRANCH;
		jumps.has_inner |= at->target != function.start;
	}
	return jumps;
}

static struct jumps jumps_between(struct image *image, const struct frame *from,
				  const struct frame *to)
{
	_cleanup_(listing_deinit) struct listing listing = {0};

	if (image_decode(image, from->function, &listing) < 0)
		return (struct jumps){0};
	return jumps_into(&listing, to->function);
}

static bool starts_in_frame(const struct image *image, const struct frame *frame)
{
	return frame && frame->starts_in_frame &&
	       !code_is_in_section(image->code, frame->function.start, ".plt");
}

/* Whether a record could be a cold part by its position: next in the table, but not in the code. */
static bool is_set_aside(const struct frame *hot, const struct frame *cold)
{
	return hot && cold && hot->next == cold->function.start && cold != hot + 1 && cold != hot;
}

static bool is_frameless_cold_part(struct image *image, const struct frame *hot,
				   const struct frame *cold, struct jumps jumps)
{
	return jumps.has_branch || jumps.has_inner || jumps_between(image, cold, hot).has_inner;
}

/* Where the bytes at `offset` would jump, if they are a jump that can reach another part; or 0. */
static uint64_t far_jump_target(const struct image *image, const struct code_chunk *chunk,
				size_t offset)
{
	const uint8_t *bytes = chunk->data + offset;
	uint64_t address = chunk->address + offset;
	int32_t word;

	if (!image->x86) {
		if (address % 4 || offset + 4 > chunk->size || bytes[3] >> 2 != 5)
			return 0;
		memcpy(&word, bytes, sizeof(word));
		return address + (int32_t)((uint32_t)word << 6) / 16;
	}

	size_t opcode_size = bytes[0] == 0x0f ? 2 : 1;

	if (offset + opcode_size + 4 > chunk->size ||
	    (bytes[0] != 0xe9 && (bytes[0] != 0x0f || bytes[1] >> 4 != 8)))
		return 0;
	memcpy(&word, bytes + opcode_size, sizeof(word));
	return address + opcode_size + 4 + word;
}

/* Searches all code for the hot part, as a linker such as mold reorders the records. */
static const struct frame *search_hot_part(struct image *image, const struct frame *cold)
{
	/* A copy has its own budget for reading, and its own record of failure. */
	struct code code = *image->code;
	const struct frame *tried = NULL;
	struct code_chunk chunk;
	size_t candidates = 0;

	code.budget_bytes = 2 * image->file->size + CODE_CHUNK_BYTES;
	for (code_chunk_init(&chunk, AREA_CODE); code_chunk_next(&code, &chunk);) {
		for (size_t i = 0; i < chunk.own_size; i++) {
			if (!function_holds(cold->function, far_jump_target(image, &chunk, i)))
				continue;

			const struct frame *hot = image_frame_at(image, chunk.address + i);

			if (!hot || hot == tried || hot->starts_in_frame)
				continue;
			if (jumps_between(image, hot, cold).has_any)
				return hot;
			if (++candidates == MAX_CANDIDATES)
				return NULL;
			tried = hot;
		}
	}
	return NULL;
}

/* The hot part that a record belongs to, which may be the record itself. */
static const struct frame *find_hot_part(struct image *image, const struct frame *frame)
{
	const struct frame *previous = image_frame_at(image, frame->previous);

	if (!starts_in_frame(image, frame)) {
		if (is_set_aside(previous, frame) && !previous->starts_in_frame &&
		    is_frameless_cold_part(image, previous, frame,
					   jumps_between(image, previous, frame)))
			return previous;
		return frame;
	}
	if (previous && jumps_between(image, previous, frame).has_any)
		return previous;

	const struct frame *found = search_hot_part(image, frame);

	if (found)
		return found;
	/* Only a jump table leads there. If this guess is wrong, no path will. */
	return previous && !previous->starts_in_frame ? previous : NULL;
}

static const struct frame *find_cold_part(struct image *image, const struct frame *hot,
					  const struct listing *listing)
{
	const struct frame *next = image_frame_at(image, hot->next);

	for (size_t i = 0; i < listing->count; i++) {
		const struct instruction *at = &listing->instructions[i];

		if (!at->target || at->control == CONTROL_CALL ||
		    function_holds(hot->function, at->target))
			continue;

		const struct frame *frame = image_frame_at(image, at->target);

		if (starts_in_frame(image, frame))
			return frame;
	}
	if (starts_in_frame(image, next))
		return next;
	if (is_set_aside(hot, next) &&
	    is_frameless_cold_part(image, hot, next, jumps_into(listing, next->function)))
		return next;
	return NULL;
}

int parts_decode(struct image *image, uint64_t address, struct parts *parts,
		 struct listing *listing)
{
	const struct frame *frame = image_frame_at(image, address);
	const struct frame *hot = frame ? find_hot_part(image, frame) : NULL;

	if (!hot)
		return -ENOENT;

	int r = image_decode(image, hot->function, listing);

	if (r < 0)
		return r;

	const struct frame *cold = hot == frame ? find_cold_part(image, hot, listing) : frame;

	*parts = (struct parts){hot, cold};
	if (!cold)
		return 0;
	if (cold->function.start >= hot->function.end)
		return image_decode(image, cold->function, listing);
	if (cold->function.end > hot->function.start)
		return -EBADMSG;
	/* A listing is in the order of addresses. */
	listing_deinit(listing);
	r = image_decode(image, cold->function, listing);
	if (r < 0)
		return r;
	return image_decode(image, hot->function, listing);
}
