/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Looking up which counters a dump's file may be for, by the file's base name.
 *
 * The agent keeps an index of each module's parts in the map `parts`, and takes an index out again
 * when it needs the room. So a missing entry proves nothing by itself. Each index has a seal: an
 * entry that the agent adds last and deletes first. A lookup counts only if the seal is there both
 * before and after it. userspace/source/kernel/part_index.h is the other half.
 */
#pragma once

#include "state.h"

static __always_inline bool is_sealed(__u32 index)
{
	struct part_key key = {.index = index, .ordinal = SEAL_ORDINAL};

	return bpf_map_lookup_elem(&parts, &key) != NULL;
}

/* Sets scratch->entry to what the map has for scratch->name_hash, or to zeros. */
static __always_inline void read_entry(struct hook_scratch *scratch, __u32 index, __u32 ordinal)
{
	struct part_key key = {index, ordinal, scratch->name_hash};
	const struct part_entry *entry = bpf_map_lookup_elem(&parts, &key);

	scratch->entry = (struct part_entry){0};
	if (entry)
		scratch->entry = *entry;
}

/*
 * Sets scratch->entry to an entry for scratch->name_hash, or to zeros if there is none. Returns
 * false when the index is not in the map.
 */
static __always_inline bool look_up_part(struct hook_scratch *scratch, __u32 index, __u32 ordinal)
{
	if (!is_sealed(index))
		return false;
	read_entry(scratch, index, ordinal);
	return is_sealed(index);
}

/*
 * As look_up_part(), in an index that has been seen sealed while `deleted_parts` had the value
 * `deleted`. This is quicker, and fails as soon as any index has been taken out.
 */
static __always_inline bool look_up_part_again(struct hook_scratch *scratch, __u32 index,
					       __u32 ordinal, __u64 deleted)
{
	read_entry(scratch, index, ordinal);
	return *(volatile __u64 *)&deleted_parts == deleted;
}
