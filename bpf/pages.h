/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reading a process's memory, where a hook cannot take a page fault.
 *
 * A read fails alike, and slowly, on a page that was never touched and on one that is swapped out,
 * migrating or protected. The first holds no counts, but the others may. So this file looks at the
 * page tables.
 *
 * Many arm64 processors also fault on a present page that is marked as not recently used, as all of
 * a forked child's pages are. Such a page is read through the direct map, which is where the kernel
 * sees all physical memory.
 */
#pragma once

#include "state.h"

#define GIB (1ULL << 30)
#define MAX_MEMORY_BYTES (16384 * GIB)
#define MAX_LEVELS 5

#ifdef __TARGET_ARCH_arm64
#define PAGE_SHIFT page_shift
#define FEWEST_LEVELS 2
/* The kernel's ARM64_MEMSTART_ALIGN, or with 64 KiB pages a factor of it. */
#define DIRECT_MAP_ALIGNMENT (page_shift == 12 ? GIB : 32ULL << 20)
#define ENTRY_IS_HUGE(entry) (!((entry)&0x2))
#define ENTRY_IGNORED 0
#define ENTRY_WRITTEN (1ULL << 51 | 1ULL << 55) /* writable, or dirty */
#define ENTRY_WRITABLE (1ULL << 51)
#define ENTRY_ADDRESS 0xfffffffff000ULL
#else
#define PAGE_SHIFT 12
#define FEWEST_LEVELS 4
#define DIRECT_MAP_ALIGNMENT GIB
#define ENTRY_IS_HUGE(entry) ((entry)&0x80)
#define ENTRY_IGNORED 0x60		  /* accessed and dirty, which an empty entry can have */
#define ENTRY_WRITTEN (0x42 | 1ULL << 58) /* writable, dirty, or dirty before a fork */
#define ENTRY_WRITABLE 0x2
#define ENTRY_ADDRESS 0x3ffffffff000ULL
#endif
#define ENTRY_PRESENT 0x1
#define LEVEL_CHOICES (MAX_LEVELS - FEWEST_LEVELS + 1)

/* The start of the direct map, and the number of levels in a page table. 0 when not known. */
__u64 direct_map;
__u64 table_levels;

/* What translate() returns: one of the first two, or a physical address with flags. */
#define PAGE_UNTOUCHED (1ULL << 60) /* no page within UNTOUCHED_MASK() has an entry */
#define PAGE_ABSENT 1 /* it has an entry but is not present, or a table cannot be read */
#define PAGE_WRITABLE (1ULL << 61)
#define PAGE_PRESENT (1ULL << 62)
#define PAGE_WRITTEN (1ULL << 63) /* or it may have been */
#define PHYSICAL_ADDRESS(page) ((page) & (PAGE_UNTOUCHED - 1))
#define UNTOUCHED_MASK(page) ((page) & (PAGE_UNTOUCHED - 1))

/* Walks the page tables from `table`, with the direct map at `base`. */
__noinline __u64 translate(__u64 table, __u64 address, __u64 base, __u64 levels)
{
	__u64 index_bits = PAGE_SHIFT - 3;

#pragma unroll
	for (int level = MAX_LEVELS - 1; level >= 0; level--) {
		__u64 shift = (PAGE_SHIFT + index_bits * level) & 63;
		__u64 index = address >> shift & ((1ULL << index_bits) - 1);
		__u64 entry = 0, low = (1ULL << shift) - 1;

		if (level >= FEWEST_LEVELS && (__u64)level >= levels)
			continue;
		if (bpf_probe_read_kernel(&entry, 8, (void *)(table + 8 * index)))
			return PAGE_ABSENT;
		if (!(entry & ENTRY_PRESENT))
			return entry & ~ENTRY_IGNORED ? PAGE_ABSENT : PAGE_UNTOUCHED | low;
		if (!level || ENTRY_IS_HUGE(entry))
			return (entry & ENTRY_ADDRESS & ~low) | (address & low) | PAGE_PRESENT |
			       (level || entry & ENTRY_WRITTEN ? PAGE_WRITTEN : 0) |
			       (entry & ENTRY_WRITABLE) * (PAGE_WRITABLE / ENTRY_WRITABLE);
		table = base + (entry & ENTRY_ADDRESS);
	}
	return PAGE_ABSENT;
}

/* Reads bytes of the current process that lie within one chunk. Returns whether that worked. */
static __always_inline bool read_user(void *data, __u32 size, __u64 address)
{
	if (bpf_probe_read_user(data, size, (void *)address) == 0)
		return true;
#ifdef __TARGET_ARCH_arm64
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 table = (__u64)BPF_CORE_READ(task, mm, pgd);
	__u64 page = translate(table, address, direct_map, table_levels);

	/* The second walk shows that the page was not moved or freed during the read. */
	return page & PAGE_PRESENT &&
	       !bpf_probe_read_kernel(data, size, (void *)(direct_map + PHYSICAL_ADDRESS(page))) &&
	       translate(table, address, direct_map, table_levels) == page;
#else
	return false;
#endif
}

/* Whether a page that cannot be read still has what the loader mapped there. */
static __always_inline bool is_untouched(__u64 address)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;

	return translate((__u64)BPF_CORE_READ(mm, pgd), address, direct_map, table_levels) &
	       PAGE_UNTOUCHED;
}

/* Two random words, each on a page of its own, that the agent has just written to its memory. */
struct landmarks {
	__u64 table;
	__u64 addresses[2];
	__u64 values[2];
};

/*
 * Kernels seldom export where their direct map starts. It starts at some aligned address below the
 * agent's page table. So this tries each of those, with each number of levels, and accepts only a
 * proof: a walk through the agent's own tables must end at both landmarks. A wrong start would have
 * to come upon 128 random bits.
 */
static long try_direct_map(__u32 index, const struct landmarks *landmarks)
{
	__u64 base = (landmarks->table & ~(DIRECT_MAP_ALIGNMENT - 1)) -
		     index / LEVEL_CHOICES * DIRECT_MAP_ALIGNMENT;
	__u64 levels = FEWEST_LEVELS + index % LEVEL_CHOICES;

#pragma unroll
	for (int i = 0; i < 2; i++) {
		__u64 page = translate(landmarks->table, landmarks->addresses[i], base, levels);
		__u64 value = 0;

		if (!(page & PAGE_WRITTEN) ||
		    bpf_probe_read_kernel(&value, sizeof(value),
					  (void *)(base + PHYSICAL_ADDRESS(page))) ||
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

	bpf_loop(MAX_MEMORY_BYTES / DIRECT_MAP_ALIGNMENT * LEVEL_CHOICES, try_direct_map,
		 &landmarks, 0);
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
