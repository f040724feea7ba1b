/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Whether a cgroup is the agent's, or lies below it. It is known by its path, which cgroup v2
 * cannot rename, and not by its id: a service's cgroup is made anew at each start.
 */
#pragma once

#include "files.h"

#define MAX_CGROUP_LEVELS 4096

static __always_inline __u64 cgroup_of(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

/* A cgroup begins with its `self`, so the parent of that is the parent cgroup. */
static __always_inline __u64 parent_cgroup(__u64 address)
{
	struct cgroup *cgroup = (void *)address;

	return (__u64)BPF_CORE_READ(cgroup, self.parent);
}

/* Climbs with desk->cursor to the top, while desk->cursor_end follows `cgroup_depth` behind. */
static long climb_cgroups(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	struct cgroup *cgroup = (void *)desk->cursor;

	if (!cgroup)
		return 1;
	if (BPF_CORE_READ(cgroup, kn, id) == cgroup_top_id) {
		desk->found = index >= cgroup_depth;
		return 1;
	}
	desk->cursor = parent_cgroup(desk->cursor);
	if (index >= cgroup_depth)
		desk->cursor_end = parent_cgroup(desk->cursor_end);
	return 0;
}

static long put_cgroup_name(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	struct cgroup *cgroup = (void *)desk->cursor_end;
	long size = bpf_probe_read_kernel_str(text_end(desk), NAME_BYTES,
					      BPF_CORE_READ(cgroup, kn, name));

	if (size <= 0)
		return 1;
	desk->used += size;
	desk->cursor_end = parent_cgroup(desk->cursor_end);
	return desk->used > MAX_PATH_BYTES;
}

static long compare_name_byte(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	__u64 at = index;

	OPAQUE(at);
	at &= MAX_PATH_BYTES - 1;
	desk->found = ((char *)desk->record)[at] == cgroup_names[at];
	return !desk->found;
}

__noinline int is_in_cgroup(__u32 desk_id, __u64 cgroup)
{
	OPEN_DESK(desk_id, false);

	desk->cursor = desk->cursor_end = cgroup;
	desk->found = false;
	bpf_loop(MAX_CGROUP_LEVELS, climb_cgroups, &desk, 0);
	if (!desk->found)
		return false;
	desk->text_start = desk->used = 0;
	bpf_loop(cgroup_depth, put_cgroup_name, &desk, 0);
	if (desk->used != cgroup_name_bytes)
		return false;
	bpf_loop(cgroup_name_bytes, compare_name_byte, &desk, 0);
	return desk->found != 0;
}
