/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Adding up the counters of dying processes, when there are too many to queue.
 *
 * No queue holds dozens of processes with 100 MB of counters each. But their sum is only as large
 * as one of them. So once the agent is far behind, the last snapshot of a large module adds its
 * chunks into the map `sums`, and sends only their addresses. The totals stay exact; what is lost
 * is which process counted what. userspace/source/kernel/sums.h is the agent's side.
 *
 * The agent must not read a sum while a hook adds to it. So sums belong to a round. The agent ends
 * a round by starting the next, and reads it once every snapshot that joined it has arrived.
 */
#pragma once

#include "fingerprints.h"

/* A chunk with fewer lines takes less room in the backlog than its sum would save. */
#define FEWEST_SUMMED_LINES 4
/* A word with one of these bits is a pointer or a hash, and not a count. */
#define BITS_OF_NO_COUNT (~0ULL << 40)

HASH(sums, struct sum_key, struct chunk_sum, 1 << 16);

/* The present round in the upper half, and how many snapshots have joined it in the lower. */
__u64 sum_round;

static __always_inline bool is_far_behind(void)
{
	return backlog_bytes() > max_backlog_bytes / 4 ||
	       backlog.cell_reserve.made < backlog.cell_reserve.taken + backlog.few_reserve_cells;
}

/*
 * Whether the chunk that has been scanned seems to hold only counters. This is a fact if the file's
 * layout is known. Otherwise it is a guess, and the agent reports a loss if it was wrong.
 */
static __always_inline bool is_worth_summing(struct hook_scratch *scratch, __u64 address)
{
	/* Guess only within a long stretch of small numbers. */
	if (!scratch->wanted_modules && scratch->chunk_bits & BITS_OF_NO_COUNT)
		scratch->summable.start = address + LARGE_MODULE_BYTES;
	return address >= scratch->summable.start && address < scratch->summable.end &&
	       scratch->kept_count >= FEWEST_SUMMED_LINES;
}

struct summing {
	const struct hook_scratch *scratch;
	struct chunk_sum *sum;
};

static long add_line(__u32 index, const struct summing *summing)
{
	const struct chunk_record *chunk = (void *)summing->scratch->record;
	__u64 number = summing->scratch->kept_lines[index % CHUNK_LINES] % CHUNK_LINES;
	const __u64 *line = chunk->lines[number];
	__u64 *total = summing->sum->lines[number];

#pragma unroll
	for (int i = 0; i < LINE_BYTES / 8; i++)
		__sync_fetch_and_add(&total[i], line[i]);
	return 0;
}

/* Adds an empty sum for scratch->sum_key, if need be in the memory of a reserve entry. */
static __always_inline void make_sum(struct hook_scratch *scratch)
{
	struct reserve_counts *reserve = &backlog.sum_reserve;

	if (!(int)bpf_map_update_elem(&sums, &scratch->sum_key, &empty_page, BPF_NOEXIST) ||
	    reserve->taken >= reserve->made)
		return;
	scratch->reserve_key.round = RESERVE_ROUND;
	scratch->reserve_key.offset = __sync_fetch_and_add(&reserve->taken, 1);
	bpf_map_delete_elem(&sums, &scratch->reserve_key);
	bpf_map_update_elem(&sums, &scratch->sum_key, &empty_page, BPF_NOEXIST);
}

/* Adds the whole chunk in scratch->record to its sum. False, with nothing added, without room. */
static __always_inline bool add_to_sum(struct hook_scratch *scratch, __u64 address)
{
	const struct mapping *mapping = &scratch->current.mapping;
	struct sum_key *key = &scratch->sum_key;

	if (!(scratch->flags & SNAPSHOT_SUMMED))
		key->round = __sync_fetch_and_add(&sum_round, 1) >> 32;
	scratch->flags |= SNAPSHOT_SUMMED;
	key->file = mapping->file;
	key->anchor_kind = mapping->anchor_kind;
	key->offset = address - mapping->anchor;

	struct summing summing = {scratch, bpf_map_lookup_elem(&sums, key)};

	if (!summing.sum) {
		make_sum(scratch);
		summing.sum = bpf_map_lookup_elem(&sums, key);
	}
	if (!summing.sum)
		return false;
	bpf_loop(scratch->kept_count, add_line, &summing, 0);
	return true;
}

static long delete_sum(void *map, const struct sum_key *key, void *sum, const __u32 *round)
{
	if (key->round == *round)
		bpf_map_delete_elem(map, key);
	return 0;
}

static __always_inline void delete_round(__u32 round)
{
	bpf_for_each_map_elem(&sums, delete_sum, &round, 0);
	/* Linux 6.1 refuses a call that the compiler has merged with one for another map. */
	asm volatile("");
}
