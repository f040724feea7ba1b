/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sending the mount table that a program starts with, when that is not the agent's. /proc has it
 * too, but only while the process lives.
 */
#pragma once

#include "files.h"
#include "surroundings.h"

#define MAX_MOUNT_STEPS (1 << 18)
#define MOUNT_WALK_ATTEMPTS 3

#define MOUNT_OFFSET(field) bpf_core_field_offset(struct mount, field)

/* Sends the directory `root` of a mount as a mount of its own. */
__noinline int send_mount(__u32 desk_id, __u64 address, __u64 root)
{
	OPEN_DESK(desk_id, 0);
	struct mount_record *record = (void *)desk->record;
	struct mount *mount = (void *)address;

	fill_head(&record->head, RECORD_MOUNT, bpf_get_current_task_btf(), desk->process);
	record->id = address;
	record->parent_id =
		address == desk->top_mount ? 0 : (__u64)BPF_CORE_READ(mount, mnt_parent);
	record->device = BPF_CORE_READ(mount, mnt.mnt_sb, s_dev);
	desk->text_start = offsetof(struct mount_record, text);
	desk->used = 0;
	desk->cursor = root;
	bpf_loop(MAX_PATH_BYTES / 2, put_component, &desk, 0);
	record->root_bytes = desk->used;

	desk->cursor = root;
	desk->mount = address + MOUNT_OFFSET(mnt);
	desk->found = false;
	bpf_loop(MAX_PATH_BYTES / 2, climb, &desk, 0);
	record->point_bytes = desk->used - record->root_bytes;
	if (!desk->found || desk->used >= MAX_TEXT_BYTES - NAME_BYTES ||
	    !emit(record, sizeof(*record) + (desk->used & (MAX_TEXT_BYTES - 1)), RECORD_MOUNT))
		desk->has_failed = true;
	return 0;
}

/* One step of a walk, parents first. It ends with desk->next_mount at 0. */
static long visit_mount(__u32 index, const __u32 *desk_id)
{
	OPEN_DESK(*desk_id, 1);
	struct mount *mount = (void *)desk->next_mount;
	__u64 parent = desk->next_mount, link = (__u64)BPF_CORE_READ(mount, mnt_mounts.next);

	if (desk->is_leaving && desk->next_mount == desk->top_mount) {
		desk->next_mount = 0;
		return 1;
	}
	if (desk->is_leaving) {
		parent = (__u64)BPF_CORE_READ(mount, mnt_parent);
		link = (__u64)BPF_CORE_READ(mount, mnt_child.next);
	}
	desk->is_leaving = link == parent + MOUNT_OFFSET(mnt_mounts);
	if (desk->is_leaving) {
		desk->next_mount = parent;
		return 0;
	}
	desk->next_mount = link - MOUNT_OFFSET(mnt_child);
	mount = (void *)desk->next_mount;

	/* An unmount has taken it out of the tree under our feet. */
	if ((__u64)BPF_CORE_READ(mount, mnt_parent) != parent || desk->next_mount == parent)
		return 1;
	send_mount(*desk_id, desk->next_mount, (__u64)BPF_CORE_READ(mount, mnt.mnt_root));
	return desk->has_failed != 0;
}

/* The walk holds no lock, so it counts only if no mount came or went meanwhile. */
__noinline int send_mounts(__u32 desk_id)
{
	OPEN_DESK(desk_id, MOUNTS_NOT_KNOWN);
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member = member_of(task);

	if (!member)
		return MOUNTS_NOT_KNOWN;
	member->mounts = mounts_key_of(task);
	desk->top_mount = desk->next_mount = member->mounts.root_mount - MOUNT_OFFSET(mnt);
	desk->is_leaving = desk->has_failed = false;
	send_mount(desk_id, desk->top_mount, member->mounts.root_entry);
	if (desk->has_failed)
		return MOUNTS_NOT_KNOWN;
	if (member->mounts.mount_namespace == agent_mounts.mount_namespace)
		return MOUNTS_CHROOT;
	bpf_loop(MAX_MOUNT_STEPS, visit_mount, &desk_id, 0);
	if (desk->next_mount || BPF_CORE_READ(task, nsproxy, mnt_ns, event) != member->mounts.event)
		return MOUNTS_NOT_KNOWN;
	return MOUNTS_LISTED;
}

/* Sends the current task's mounts, unless the agent has them. Takes desk->process. */
static __always_inline enum exec_mounts report_mounts(__u32 desk_id, struct task_struct *task,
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
	for (int i = 0; i < MOUNT_WALK_ATTEMPTS && mounts == MOUNTS_NOT_KNOWN; i++)
		mounts = send_mounts(desk_id);
	return mounts;
}
