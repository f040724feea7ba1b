/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Telling a page that was never touched from one that is swapped out, migrating or protected. The
 * first holds no counts, but the others may. A read fails on all of them alike, and slowly, so on
 * x86-64 this file looks at the page tables.
 */
#pragma once

#include "state.h"

#define GIB (1ULL << 30)
#define MAX_MEMORY_GIB 16384

#define ENTRY_PRESENT 0x01
#define ENTRY_HUGE 0x80
#define ENTRY_ACCESSED_DIRTY 0x60
#define ENTRY_WRITTEN (0x42 | 1ULL << 58) /* writable, dirty, or dirty before a fork */
#define ENTRY_ADDRESS 0x3ffffffff000ULL

/*
 * The start of the direct map, which is where the kernel sees all physical memory, and the number
 * of levels in a page table. Both are 0 when not known.
 */
__u64 direct_map;
__u64 table_levels;

enum {
	PAGE_NONE,   /* it has no entry in the tables */
	PAGE_ABSENT, /* it has an entry but is not present, or a table cannot be read */
	PAGE_CLEAN   /* it is present, and has not been written */
};

/*
 * Walks the page tables from `table`, with the direct map at `base`. Returns the physical address
 * if the page may have been written, and otherwise one of the values above.
 */
__noinline __u64 translate(__u64 table, __u64 address, __u64 base, __u64 levels)
{
	for (int level = 4; level >= 0; level--) {
		int shift = 12 + 9 * level;
		__u64 entry = 0, low = (1ULL << shift) - 1;

		if (level == 4 && levels != 5)
			continue;
		if (bpf_probe_read_kernel(&entry, 8,
					  (void *)(table + 8 * (address >> shift & 511))))
			return PAGE_ABSENT;
		if (!(entry & ENTRY_PRESENT))
			return entry & ~ENTRY_ACCESSED_DIRTY ? PAGE_ABSENT : PAGE_NONE;
		if (!level && !(entry & ENTRY_WRITTEN))
			return PAGE_CLEAN;
		if (!level || (entry & ENTRY_HUGE))
			return (entry & ENTRY_ADDRESS & ~low) | (address & low);
		table = base + (entry & ENTRY_ADDRESS);
	}
	return PAGE_ABSENT;
}

/* Two random words, each on a page of its own, that the agent has just written to its memory. */
struct landmarks {
	__u64 table;
	__u64 addresses[2];
	__u64 values[2];
};

/*
 * Kernels seldom export where their direct map starts. It starts at some multiple of a GiB below
 * the agent's page table. So this tries each multiple, with four levels and with five, and accepts
 * only a proof: a walk through the agent's own tables must end at both landmarks. A wrong start
 * would have to come upon 128 random bits.
 */
static long try_direct_map(__u32 index, const struct landmarks *landmarks)
{
	__u64 base = (landmarks->table & ~(GIB - 1)) - index / 2 * GIB, levels = 4 + index % 2;

	for (int i = 0; i < 2; i++) {
		__u64 place = translate(landmarks->table, landmarks->addresses[i], base, levels);
		__u64 value = 0;

		if (place <= PAGE_CLEAN ||
		    bpf_probe_read_kernel(&value, sizeof(value), (void *)(base + place)) ||
		    value != landmarks->values[i])
			return 0;
	}
	direct_map = base;
	table_levels = levels;
	return 1;
}

/* `arguments` are the landmarks' addresses, and then their values. */
static __always_inline void find_direct_map(struct task_struct *task, const __u64 *arguments)
{
	struct landmarks landmarks = {
		.table = (__u64)BPF_CORE_READ(task, mm, pgd),
		.addresses = {arguments[0], arguments[1]},
		.values = {arguments[2], arguments[3]},
	};

	bpf_loop(2 * MAX_MEMORY_GIB, try_direct_map, &landmarks, 0);
}

/* The kernel puts an address space on a list when it first sends one of its pages to swap. */
static __always_inline bool has_swapped(struct mm_struct *mm)
{
	return (__u64)BPF_CORE_READ(mm, mmlist.next) !=
	       address_of(mm) + bpf_core_field_offset(struct mm_struct, mmlist);
}

/* Whether the kernel has searched this memory for equal pages to merge (KSM). */
static __always_inline bool is_scanned_for_merging(struct mm_struct *mm)
{
	return bpf_core_field_exists(mm->ksm_rmap_items) && BPF_CORE_READ(mm, ksm_rmap_items);
}

/* Whether the OOM reaper, or process_mrelease(), got to the memory first. */
static __always_inline bool is_reaped(struct mm_struct *mm)
{
	struct mm_struct___6_17 *old = (void *)mm;

	if (bpf_core_field_exists(old->flags))
		return old->flags >> MMF_UNSTABLE & 1;
	return mm->flags.__mm_flags[0] >> MMF_UNSTABLE & 1;
}
