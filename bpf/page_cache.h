/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reading a file's bytes from the page cache, where a hook cannot wait for a disk.
 *
 * The kernel keeps a file's pages in a radix tree, by their index in the file. A leaf points to a
 * folio: the `struct page` of the first of one or more adjacent pages. All `struct page`s form one
 * array, by physical address. So a place in that array gives a place in the direct map; see
 * pages.h.
 */
#pragma once

#include "areas.h"
#include "pages.h"

#define TREE_LEVEL_BITS 6
#define TREE_SLOTS (1 << TREE_LEVEL_BITS)
/* An entry with these low bits is the number of the slot that holds a large folio, or a node. */
#define IS_INTERNAL(entry) (((entry)&3) == 2)
#define IS_SIBLING(entry) (IS_INTERNAL(entry) && (entry) >> 2 < TREE_SLOTS)
#define MAX_AREA_SEARCH_STEPS 1024

/* Where the array of `struct page` would have physical address 0. It is 0 when not known. */
__u64 page_array;

static long find_area_file(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct vm_area_struct *area = area_walk_step(&scratch->areas);

	if (!area)
		return stop_if(scratch->areas.is_finished);
	scratch->cached_file = (__u64)BPF_CORE_READ(area, vm_file);
	return 1;
}

/*
 * Sets scratch->cached_file to the file of the current task's first area at or above `address`; or
 * to 0. On overlayfs, only an area leads to the file that has the pages.
 */
static __always_inline void find_cached_file(struct hook_scratch *scratch, __u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	scratch->cached_file = 0;
	scratch->areas =
		(struct area_walk){.mm = (__u64)BPF_CORE_READ(task, mm), .address = address};
	bpf_loop(MAX_AREA_SEARCH_STEPS, find_area_file, &scratch, 0);
}

/* Goes down one level towards the page at `index`, unless `entry` is a leaf already. */
static __always_inline __u64 descend(__u64 entry, __u64 index)
{
	if (!IS_INTERNAL(entry))
		return entry;

	struct xa_node *node = (void *)(entry - 2);
	__u64 slots = (__u64)node + bpf_core_field_offset(struct xa_node, slots);

	entry = kernel_word(slots +
			    8 * ((index >> (BPF_CORE_READ(node, shift) & 63)) % TREE_SLOTS));
	return IS_SIBLING(entry) ? kernel_word(slots + 8 * (entry >> 2)) : entry;
}

/* The `struct page` that holds the file's page at `index`, with what the file has there; or 0. */
__noinline __u64 find_cached_page(__u64 file, __u64 index)
{
	struct address_space *cache = BPF_CORE_READ((struct file *)file, f_mapping);
	__u64 entry = (__u64)BPF_CORE_READ(cache, i_pages.xa_head);
	__u64 covered_bits = 0; /* the top entry covers the indexes below 2 to this power */

	if (IS_INTERNAL(entry))
		covered_bits =
			BPF_CORE_READ((struct xa_node *)(entry - 2), shift) + TREE_LEVEL_BITS;
	if (index >> (covered_bits & 63))
		return 0;
	/* Three levels are enough for the first GiB of a file. */
	entry = descend(descend(descend(entry, index), index), index);

	struct folio *folio = (void *)entry;

	/* An odd entry stands for a page that has been evicted. A folio begins with its flags. */
	if (entry & 3 || BPF_CORE_READ(folio, mapping) != cache ||
	    !(kernel_word(entry) >> bpf_core_enum_value(enum pageflags, PG_uptodate) & 1))
		return 0;
	return entry + (index - BPF_CORE_READ(folio, index)) * bpf_core_type_size(struct page);
}

/* Reads the chunk of a file that begins at `offset`. Returns whether it was in the page cache. */
static __always_inline bool read_cached_chunk(void *data, __u64 file, __u64 offset)
{
	__u64 page = find_cached_page(file, offset >> PAGE_SHIFT);
	__u64 physical = (page - page_array) / bpf_core_type_size(struct page) << PAGE_SHIFT |
			 (offset & ((1ULL << PAGE_SHIFT) - 1));

	/* The second search shows that the page was not moved or freed during the read. */
	return page && !bpf_probe_read_kernel(data, CHUNK_BYTES, (void *)(direct_map + physical)) &&
	       find_cached_page(file, offset >> PAGE_SHIFT) == page;
}

/*
 * Learns `page_array` from the first landmark, which begins a file that the agent has mapped. It
 * is kept only if the second landmark, further on in that file, gives the same.
 */
static __always_inline void find_page_array(struct task_struct *task, const __u64 *landmarks)
{
	GET_SCRATCH(SCRATCH_ADOPT, );
	__u64 table = (__u64)BPF_CORE_READ(task, mm, pgd);
	__u64 addresses[2] = {landmarks[0], landmarks[1]}, starts[2];

	find_cached_file(scratch, addresses[0]);
#pragma unroll
	for (int i = 0; i < 2; i++) {
		__u64 mapped = translate(table, addresses[i], direct_map, table_levels);
		__u64 page = find_cached_page(scratch->cached_file,
					      (addresses[i] - addresses[0]) >> PAGE_SHIFT);

		if (!page || !(mapped & PAGE_PRESENT))
			return;
		starts[i] = page - (PHYSICAL_ADDRESS(mapped) >> PAGE_SHIFT) *
					   bpf_core_type_size(struct page);
	}
	if (starts[0] == starts[1])
		page_array = starts[0];
}
