/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sending the mount table that a program starts with, when that table is not the agent's. /proc has
 * the table too, but only while the process lives.
 */
#pragma once

#include "files.h"
#include "surroundings.h"

#define MAX_MOUNT_STEPS (1 << 18)
#define MOUNT_WALK_ATTEMPTS 3

#define MOUNT_OFFSET(field) bpf_core_field_offset(struct mount, field)

/* Sends a record for the mount at `address`, as if the directory `root` were the mount's root. */
__noinline int send_mount(__u32 scratch_id, __u64 address, __u64 root)
{
	GET_SCRATCH(scratch_id, 0);
	struct mount_record *record = (void *)scratch->record;
	struct mount *mount = (void *)address;

	fill_head(&record->head, RECORD_MOUNT, bpf_get_current_task_btf(), scratch->process);
	record->id = address;
	record->parent_id =
		address == scratch->top_mount ? 0 : (__u64)BPF_CORE_READ(mount, mnt_parent);
	record->device = BPF_CORE_READ(mount, mnt.mnt_sb, s_dev);
	scratch->text_start = offsetof(struct mount_record, text);
	scratch->text_bytes = 0;
	scratch->path_entry = root;
	bpf_loop(MAX_PATH_BYTES / 2, put_component, &scratch, 0);
	record->root_bytes = scratch->text_bytes;

	scratch->path_entry = root;
	scratch->path_mount = address + MOUNT_OFFSET(mnt);
	scratch->path_is_whole = false;
	bpf_loop(MAX_PATH_BYTES / 2, climb, &scratch, 0);
	record->point_bytes = scratch->text_bytes - record->root_bytes;
	if (!scratch->path_is_whole || scratch->text_bytes >= MAX_TEXT_BYTES - NAME_BYTES ||
	    !emit(record, sizeof(*record) + (scratch->text_bytes & (MAX_TEXT_BYTES - 1)),
		  RECORD_MOUNT))
		scratch->mount_walk_has_failed = true;
	return 0;
}

/*
 * One step of a walk over the mount tree, parents first. Only a walk that has visited every mount
 * leaves scratch->next_mount at 0.
 */
static long visit_mount(__u32 index, const __u32 *scratch_id)
{
	GET_SCRATCH(*scratch_id, 1);
	struct mount *mount = (void *)scratch->next_mount;
	__u64 parent = scratch->next_mount, link = (__u64)BPF_CORE_READ(mount, mnt_mounts.next);

	if (scratch->is_leaving_mount && scratch->next_mount == scratch->top_mount) {
		scratch->next_mount = 0;
		return 1;
	}
	if (scratch->is_leaving_mount) {
		parent = (__u64)BPF_CORE_READ(mount, mnt_parent);
		link = (__u64)BPF_CORE_READ(mount, mnt_child.next);
	}
	scratch->is_leaving_mount = link == parent + MOUNT_OFFSET(mnt_mounts);
	if (scratch->is_leaving_mount) {
		scratch->next_mount = parent;
		return 0;
	}
	scratch->next_mount = link - MOUNT_OFFSET(mnt_child);
	mount = (void *)scratch->next_mount;

	/* An unmount has taken this mount out of the tree during the walk. */
	if ((__u64)BPF_CORE_READ(mount, mnt_parent) != parent || scratch->next_mount == parent)
		return 1;
	send_mount(*scratch_id, scratch->next_mount, (__u64)BPF_CORE_READ(mount, mnt.mnt_root));
	return scratch->mount_walk_has_failed != 0;
}

/* The walk holds no lock, so its result is valid only if no mount came or went meanwhile. */
__noinline int send_mounts(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, MOUNTS_NOT_KNOWN);
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		return MOUNTS_NOT_KNOWN;
	member->mounts = mounts_key_of(task);
	/* Read back from the storage, the pointers are plain numbers to the verifier. */
	asm volatile("" : : : "memory");
	scratch->top_mount = scratch->next_mount = member->mounts.root_mount - MOUNT_OFFSET(mnt);
	scratch->is_leaving_mount = scratch->mount_walk_has_failed = false;
	send_mount(scratch_id, scratch->top_mount, member->mounts.root_entry);
	if (scratch->mount_walk_has_failed)
		return MOUNTS_NOT_KNOWN;
	if (member->mounts.mount_namespace == agent_mounts.mount_namespace)
		return MOUNTS_CHROOT;
	bpf_loop(MAX_MOUNT_STEPS, visit_mount, &scratch_id, 0);
	if (scratch->next_mount || task->nsproxy->mnt_ns->event != member->mounts.event)
		return MOUNTS_NOT_KNOWN;
	return MOUNTS_LISTED;
}

/* Sends the current task's mounts, unless the agent has them. Needs scratch->process. */
static __always_inline enum exec_mounts report_mounts(__u32 scratch_id, struct task_struct *task,
						      bool is_exec)
{
	struct member *member = member_of(task);
	enum exec_mounts mounts = MOUNTS_NOT_KNOWN;

	if (!member)
		return MOUNTS_NOT_KNOWN;
	if (!has_other_mounts(task)) {
		member->mounts = (struct mounts_key){0};
		return MOUNTS_OF_AGENT;
	}
	if (is_exec && !has_changed_mounts(task))
		return MOUNTS_UNCHANGED;
#pragma unroll
	for (int i = 0; i < MOUNT_WALK_ATTEMPTS; i++)
		if (mounts == MOUNTS_NOT_KNOWN)
			mounts = send_mounts(scratch_id);
	return mounts;
}
