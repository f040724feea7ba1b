/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Leaving out the chunks that the agent has already.
 *
 * A forked child is copied as it begins and as it ends, and most of a large module is the same
 * each time, and in each child. The page tables cannot prove that: a page that was written is
 * write-protected again by the next fork, and by several other things. So the content decides.
 *
 * Before a fork, the parent sends its chunks, and BPF keeps a 64-bit fingerprint of each. The agent
 * keeps the chunks themselves; see userspace/source/kernel/mirrors.h. The child gets a copy of
 * both. A later snapshot sends only "repeated" for a chunk that still has its fingerprint.
 * A dump that cannot be narrowed to one part keeps fingerprints too; see dumps.h.
 *
 * One rule keeps the two sides in step: a fingerprint is stored only after its chunk has been sent.
 * A fingerprint that is missing or old merely causes a chunk to be sent.
 *
 * A fingerprint is a sum in which each half of each word has a random odd factor. So a change to
 * one half always shows. A change to several goes unseen with a chance of about 2^-60 for counters,
 * and of at most 2^-32 for any pattern of bits. One factor for a whole word would not do: the top
 * bits of two words would cancel, and bitmaps and single-byte counters do change those.
 */
#pragma once

#include "ring.h"

/* With this many, an entry of the map nearly fills a page. */
#define CHUNKS_PER_BLOCK 496
#define MAX_BLOCKS (1 << 14)

struct block_key {
	__u64 space;
	__u64 number; /* from 1, by run-time address */
};

struct fingerprint_block {
	__u64 next; /* the number of the address space's next block; 0 after the last */
	__u64 fingerprints[CHUNKS_PER_BLOCK]; /* 0 for none */
};

HASH(fingerprint_blocks, struct block_key, struct fingerprint_block, MAX_BLOCKS);

/* Filled in by the agent before any hook runs. */
__u64 word_factors[CHUNK_LINES][LINE_BYTES / 4];

/* Only one hook at a time may use an address space's fingerprints. The others do without. */
static __always_inline bool lock_fingerprints(struct space *space)
{
	return __sync_val_compare_and_swap(&space->has_locked_fingerprints, 0, 1) == 0;
}

static __always_inline void unlock_fingerprints(struct space *space)
{
	__sync_lock_test_and_set(&space->has_locked_fingerprints, 0);
}

static long fingerprint_group(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct chunk_record *chunk = (void *)scratch->record;
	__u64 first = index % LINE_GROUPS * GROUP_LINES, sum = 0;
	const __u64 *words = chunk->lines[first], *factors = word_factors[first];

#pragma unroll
	for (int i = 0; i < GROUP_LINES * LINE_BYTES / 8; i++) {
		sum += words[i] * factors[2 * i] + (words[i] >> 32) * factors[2 * i + 1];
		/* Or the compiler keeps products on the stack, which a hook has little of. */
		OPAQUE(sum);
	}
	scratch->fingerprint += sum;
	return 0;
}

/* Of the chunk in scratch->record. The same bytes in another file get another fingerprint. */
static __always_inline void take_fingerprint(struct hook_scratch *scratch)
{
	const struct mapping *mapping = &scratch->current.mapping;

	scratch->fingerprint = mapping->file.inode * word_factors[0][1] +
			       mapping->file.changed_ns * word_factors[0][2] +
			       mapping->anchor * word_factors[0][3] + word_factors[0][4];
	bpf_loop(LINE_GROUPS, fingerprint_group, &scratch, 0);
}

static __always_inline struct block_key block_of(__u64 space, __u64 address)
{
	return (struct block_key){space, address / CHUNK_BYTES / CHUNKS_PER_BLOCK + 1};
}

static __always_inline __u64 *place_in(struct fingerprint_block *block, __u64 address)
{
	__u64 index = address / CHUNK_BYTES % CHUNKS_PER_BLOCK;

	OPAQUE(index);
	return block && index < CHUNKS_PER_BLOCK ? &block->fingerprints[index] : NULL;
}

/* The stored fingerprint of the chunk at `address`, or 0. */
__noinline __u64 stored_fingerprint(__u64 space, __u64 address)
{
	struct block_key key = block_of(space, address);
	const __u64 *place = place_in(bpf_map_lookup_elem(&fingerprint_blocks, &key), address);

	return place ? *place : 0;
}

/* Call after the chunk has been sent. Where there is no room, no fingerprint was stored before. */
__noinline int store_fingerprint(__u64 space_id, __u64 address, __u64 fingerprint)
{
	struct block_key key = block_of(space_id, address);
	struct space *space = bpf_map_lookup_elem(&spaces, &space_id);
	struct fingerprint_block *block = bpf_map_lookup_elem(&fingerprint_blocks, &key);

	if (!block) {
		bpf_map_update_elem(&fingerprint_blocks, &key, &empty_page, BPF_NOEXIST);
		block = bpf_map_lookup_elem(&fingerprint_blocks, &key);
		if (!block || !space)
			return 0;
		block->next = space->first_block;
		space->first_block = key.number;
	}

	__u64 *place = place_in(block, address);

	if (place)
		*place = fingerprint;
	return 0;
}

/* Copies the block scratch->block to the child. If that fails, the child's list ends there. */
static long inherit_block(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct block_key key = {scratch->space, scratch->block};
	const struct fingerprint_block *block = bpf_map_lookup_elem(&fingerprint_blocks, &key);

	if (!block)
		return 1;
	key.space = scratch->child_space;
	scratch->block = block->next;
	return bpf_map_update_elem(&fingerprint_blocks, &key, block, BPF_NOEXIST) != 0;
}

/* Gives scratch->child_space, which is being built in scratch->new_space, its parent's. */
static __always_inline void inherit_fingerprints(struct hook_scratch *scratch, struct space *parent)
{
	struct mirror_record *record = (void *)scratch->record;

	if (!parent->first_block || !lock_fingerprints(parent))
		return;
	*record = (struct mirror_record){RECORD_MIRROR, 0, scratch->space, scratch->child_space};
	if (try_emit(record, sizeof(*record), RECORD_MIRROR)) {
		scratch->new_space.first_block = scratch->block = parent->first_block;
		bpf_loop(MAX_BLOCKS, inherit_block, &scratch, 0);
	}
	unlock_fingerprints(parent);
}

static long delete_block(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct block_key key = {scratch->space, scratch->block};
	const struct fingerprint_block *block = bpf_map_lookup_elem(&fingerprint_blocks, &key);

	if (!block)
		return 1;
	scratch->block = block->next;
	bpf_map_delete_elem(&fingerprint_blocks, &key);
	return 0;
}

static __always_inline void delete_fingerprints(struct hook_scratch *scratch,
						const struct space *space)
{
	scratch->block = space->first_block;
	bpf_loop(MAX_BLOCKS, delete_block, &scratch, 0);
}
