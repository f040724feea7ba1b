/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Going through the areas (VMAs) of an address space, by rising address.
 *
 * bpf_find_vma() cannot cross a gap between areas. The kernel's iterator needs Linux 6.7, and a
 * lock that another thread may hold. So this file reads the maple tree, in which the kernel keeps
 * the areas, as the kernel's own lockless readers do.
 *
 * A node of that tree has slots, and an address called a pivot for each slot but the last. A slot
 * covers the addresses up to its pivot, and the last slot those up to the node's own limit. The
 * search for each leaf begins at the root, so that a change elsewhere in the tree does no harm.
 */
#pragma once

#include "state.h"

#define VM_EXEC 0x4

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

/*
 * Looks at one slot. Returns the next area if that slot holds it. NULL only means that the caller
 * should call again; the walk is over when `is_finished` is set.
 */
static __always_inline struct vm_area_struct *area_walk_step(struct area_walk *walk)
{
	struct mm_struct *mm = (void *)walk->mm;

	/* Kernels before Linux 6.1 have no maple tree. */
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

	__u64 last = pivot ? pivot : walk->last;
	__u64 content = kernel_word(slots + offset);

	/* A node that has been replaced is its own parent. Begin again at the root. */
	if ((kernel_word(node) & ~MAPLE_NODE_MASK) == node) {
		walk->node = 0;
		return NULL;
	}
	if (type != MAPLE_LEAF) {
		walk->node = content;
		walk->last = last;
		walk->index = 0;
		return NULL;
	}

	struct vm_area_struct *area = (void *)content;

	if (area && (__u64)BPF_CORE_READ(area, vm_mm) != walk->mm) {
		walk->node = 0;
		return NULL;
	}
	walk->index++;
	if (last >= walk->last)
		walk->node = 0;
	walk->address = last + 1;
	walk->is_finished = !walk->address;
	return area;
}
