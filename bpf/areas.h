/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Going through the areas of an address space, by rising address.
 *
 * bpf_find_vma() cannot cross a gap, and the kernel's iterator needs Linux 6.7 and a lock that may
 * be taken. So this reads the maple tree as the kernel's own lockless readers do. Each slot of a
 * node covers the addresses up to its pivot, and the last one up to the node's own limit. Each
 * search begins at the root, so that a change elsewhere in the tree does no harm.
 */
#pragma once

#include "state.h"

#define MAPLE_NODE_MASK 255ULL
#define MAPLE_TYPE(node) ((node) >> 3 & 15)
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* Looks at one slot. Returns an area when that slot has the next one, and else NULL. */
static __always_inline struct vm_area_struct *area_walk_step(struct area_walk *walk)
{
	struct mm_struct *mm = (void *)walk->mm;

	/* Before Linux 6.1. */
	if (!bpf_core_field_exists(mm->mm_mt)) {
		walk->is_finished = true;
		return NULL;
	}
	if (!walk->node) {
		walk->node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
		walk->last = -1;
		walk->index = 0;
	}

	__u64 node = walk->node & ~MAPLE_NODE_MASK, type = MAPLE_TYPE(walk->node);
	__u64 pivots = node + bpf_core_field_offset(struct maple_range_64, pivot);
	__u64 slots = node + bpf_core_field_offset(struct maple_range_64, slot);

	if (type == MAPLE_WITH_GAPS)
		slots = node + bpf_core_field_offset(struct maple_arange_64, slot);

	__u64 offset = 8ULL * walk->index;
	__u64 pivot = pivots + offset < slots ? kernel_word(pivots + offset) : 0;

	if (pivot && pivot < walk->address) {
		walk->index++;
		return NULL;
	}
	if (pivot)
		walk->last = pivot;
	walk->node = kernel_word(slots + offset);
	walk->index = 0;
	/* A node that has been replaced is its own parent. */
	if ((kernel_word(node) & ~MAPLE_NODE_MASK) == node) {
		walk->node = 0;
		return NULL;
	}
	if (type != MAPLE_LEAF)
		return NULL;

	struct vm_area_struct *area = (void *)walk->node;

	walk->node = 0;
	if (area && (__u64)BPF_CORE_READ(area, vm_mm) != walk->mm)
		return NULL;
	walk->address = walk->last + 1;
	walk->is_finished = !walk->address;
	return area;
}
