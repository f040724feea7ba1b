/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reading and writing the maps on the agent's behalf.
 *
 * The obvious way is the bpf() system call. But while a thread is in that call, the kernel skips
 * every program that is attached through perf on the thread's CPU, and the thread can be preempted
 * there. So the agent fills in `request`, and runs a program that does the work.
 */
#pragma once

#include "ring.h"
#include "sums.h"
#include "threads.h"

#define ENOENT 2
#define E2BIG 7
#define EINVAL 22

struct table_request request;
struct cell taken_cell;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_SPACES);
	__type(key, __u32);
	__type(value, __u64);
} space_list SEC(".maps");

static long list_space(void *map, const __u64 *id, const struct space *space, void *context)
{
	__u32 index = request.result;
	__u64 *entry = bpf_map_lookup_elem(&space_list, &index);

	if (entry && space->slot_count) {
		*entry = *id;
		request.result++;
	}
	return 0;
}

static __always_inline int use_table(void *map, __u32 value_bytes)
{
	const void *value;

	switch (request.operation) {
	case TABLE_LOOKUP:
		value = bpf_map_lookup_elem(map, request.key);
		if (!value)
			return -ENOENT;
		return bpf_probe_read_kernel(request.value, value_bytes, value);
	case TABLE_ADD:
		return bpf_map_update_elem(map, request.key, request.value, BPF_NOEXIST);
	case TABLE_SET:
		return bpf_map_update_elem(map, request.key, request.value, BPF_ANY);
	case TABLE_DELETE:
		return bpf_map_delete_elem(map, request.key);
	default:
		return -EINVAL;
	}
}

#define USE_TABLE(map) use_table(&(map), sizeof(*(map).value))

/* The agent sees each slot of `mappings` as an entry of its own. */
static __always_inline int use_slot(void)
{
	const struct mapping_key *key = (void *)request.key;
	struct mapping *mapping, *value = (void *)request.value;

	if (request.operation == TABLE_DELETE)
		return delete_slot(key->space, key->slot);
	if (request.operation == TABLE_LOOKUP) {
		mapping = mapping_at(key->space, key->slot);
		return mapping ? bpf_probe_read_kernel(value, sizeof(*value), mapping) : -ENOENT;
	}
	mapping = make_slot(key->space, key->slot);
	return mapping ? bpf_probe_read_kernel(mapping, sizeof(*value), value) : -E2BIG;
}

static __always_inline int use_requested_table(void)
{
	switch (request.table) {
	case TABLE_GROUPS:
		return USE_TABLE(groups);
	case TABLE_SPACES:
		return USE_TABLE(spaces);
	case TABLE_MAPPINGS:
		return use_slot();
	case TABLE_SEEDS:
		return USE_TABLE(seeds);
	case TABLE_ANNOUNCED:
		return USE_TABLE(announced);
	case TABLE_LAYOUTS:
		return USE_TABLE(layouts);
	case TABLE_PARTS:
		if (request.operation == TABLE_DELETE)
			__sync_fetch_and_add(&deleted_parts, 1);
		return USE_TABLE(parts);
	case TABLE_SUMS:
		return USE_TABLE(sums);
	case TABLE_CELLS:
		return bpf_map_update_elem(&cells, request.key, request.value, BPF_NOEXIST);
	default:
		return -EINVAL;
	}
}

static __always_inline int list_requested_threads(void)
{
	const struct space *space = bpf_map_lookup_elem(&spaces, &request.key[0]);

	return space ? list_threads(space, request.key[1]) : -ENOENT;
}

static __always_inline int take_requested_cell(void)
{
	const struct cell *cell = bpf_map_lookup_elem(&cells, &request.key[0]);

	if (!cell)
		return -ENOENT;

	int r = bpf_probe_read_kernel(&taken_cell, sizeof(taken_cell), cell);

	bpf_map_delete_elem(&cells, &request.key[0]);
	return r;
}

static __always_inline int serve_request(void)
{
	request.result = 0;
	if (request.operation == TABLE_LIST_SPACES)
		bpf_for_each_map_elem(&spaces, list_space, NULL, 0);
	else if (request.operation == TABLE_LIST_THREADS)
		request.result = copies_counters ? list_requested_threads() : -EINVAL;
	else if (request.operation == TABLE_TAKE_CELL)
		request.result = take_requested_cell();
	else if (request.operation == TABLE_DELETE_ROUND)
		delete_round(request.key[0]);
	else
		request.result = use_requested_table();
	return 0;
}
