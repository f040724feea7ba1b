/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Deciding whether a cgroup is the one that the agent follows, or lies below it.
 *
 * The followed cgroup is recognised by its path, which cgroup v2 cannot rename. Its id would not
 * do, because a service's cgroup is made anew at each start.
 */
#pragma once

#include "files.h"

#define MAX_CGROUP_LEVELS 4096

static __always_inline __u64 cgroup_of(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

/* `self` is the first field of a cgroup, so `self.parent` points to the parent cgroup too. */
static __always_inline __u64 parent_cgroup(__u64 address)
{
	struct cgroup *cgroup = (void *)address;

	return (__u64)BPF_CORE_READ(cgroup, self.parent);
}

/*
 * Moves `upper_cgroup` one level up, while `lower_cgroup` follows `cgroup_depth` levels behind.
 * When `upper_cgroup` reaches the top, `lower_cgroup` is as deep as the followed cgroup, so their
 * paths can be compared.
 */
static long climb_cgroups(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct cgroup *cgroup = (void *)scratch->upper_cgroup;

	if (!cgroup)
		return 1;
	if (BPF_CORE_READ(cgroup, kn, id) == cgroup_top_id) {
		scratch->cgroup_matches = index >= cgroup_depth;
		return 1;
	}
	scratch->upper_cgroup = parent_cgroup(scratch->upper_cgroup);
	if (index >= cgroup_depth)
		scratch->lower_cgroup = parent_cgroup(scratch->lower_cgroup);
	return 0;
}

static long put_cgroup_name(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct cgroup *cgroup = (void *)scratch->lower_cgroup;
	long size = bpf_probe_read_kernel_str(text_end(scratch), NAME_BYTES,
					      BPF_CORE_READ(cgroup, kn, name));

	if (size <= 0)
		return 1;
	scratch->text_bytes += size;
	scratch->lower_cgroup = parent_cgroup(scratch->lower_cgroup);
	return scratch->text_bytes > MAX_PATH_BYTES;
}

static long compare_name_byte(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	__u64 at = index;

	OPAQUE(at);
	at &= MAX_PATH_BYTES - 1;
	scratch->cgroup_matches = ((char *)scratch->record)[at] == cgroup_names[at];
	return !scratch->cgroup_matches;
}

__noinline int is_in_cgroup(__u32 scratch_id, __u64 cgroup)
{
	GET_SCRATCH(scratch_id, false);

	scratch->upper_cgroup = scratch->lower_cgroup = cgroup;
	scratch->cgroup_matches = false;
	bpf_loop(MAX_CGROUP_LEVELS, climb_cgroups, &scratch, 0);
	if (!scratch->cgroup_matches)
		return false;
	scratch->text_start = scratch->text_bytes = 0;
	bpf_loop(cgroup_depth, put_cgroup_name, &scratch, 0);
	if (scratch->text_bytes != cgroup_name_bytes)
		return false;
	bpf_loop(cgroup_name_bytes, compare_name_byte, &scratch, 0);
	return scratch->cgroup_matches != 0;
}
