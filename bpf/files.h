/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Identifying and naming files. */
#pragma once

#include "state.h"

#define MAX_PATH_DEPTH 128

/* Since Linux 6.13 the top bit of the nanoseconds says whether somebody has looked at them. */
#define NANOSECONDS_MASK 0x7fffffff

static __always_inline __u64 modified_ns(struct inode *inode)
{
	struct inode___6_6 *oldest = (void *)inode;
	struct inode___6_10 *older = (void *)inode;
	__s64 time[2] = {0};

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * 1000000000ULL +
		       BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(older->__i_mtime))
		bpf_core_read(time, sizeof(time), &older->__i_mtime);
	else
		bpf_core_read(time, sizeof(time), &oldest->i_mtime);
	return time[0] * 1000000000ULL + time[1];
}

static __always_inline __u64 changed_ns(struct inode *inode)
{
	struct inode___6_6 *oldest = (void *)inode;
	struct inode___6_10 *older = (void *)inode;
	__s64 time[2] = {0};

	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec) * 1000000000ULL +
		       (BPF_CORE_READ(inode, i_ctime_nsec) & NANOSECONDS_MASK);
	if (bpf_core_field_exists(older->__i_ctime))
		bpf_core_read(time, sizeof(time), &older->__i_ctime);
	else
		bpf_core_read(time, sizeof(time), &oldest->i_ctime);
	return time[0] * 1000000000ULL + time[1];
}

static __always_inline void read_file_key(struct file *file, struct file_key *key)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	key->inode = BPF_CORE_READ(inode, i_ino);
	key->size = BPF_CORE_READ(inode, i_size);
	key->modified_ns = modified_ns(inode);
	key->changed_ns = changed_ns(inode);
	key->device = BPF_CORE_READ(inode, i_sb, s_dev);
	key->generation = BPF_CORE_READ(inode, i_generation);
}

static __always_inline bool is_plain(const struct file_key *file)
{
	const struct verdict *verdict = bpf_map_lookup_elem(&verdicts, file);

	return verdict && !verdict->range_count;
}

/* The `struct file` behind one of the current task's descriptors, or 0. */
static __always_inline __u64 file_of_fd(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	__u64 file = 0;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline char *text_end(struct desk *desk)
{
	return (char *)desk->record + (desk->text_start & 255) +
	       (desk->used & (MAX_TEXT_BYTES - 1));
}

static long put_component(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	struct dentry *dentry = (void *)desk->cursor, *parent = BPF_CORE_READ(dentry, d_parent);

	if (parent == dentry || desk->used >= MAX_TEXT_BYTES - NAME_BYTES)
		return 1;

	long size = bpf_probe_read_kernel_str(text_end(desk), NAME_BYTES,
					      BPF_CORE_READ(dentry, d_name.name));

	if (size <= 0)
		return 1;
	desk->used += size;
	desk->cursor = (__u64)parent;
	return 0;
}

/* Puts the file's path into the record, from `offset` on. Returns its size. */
static __always_inline __u32 put_path(struct desk *desk, struct file *file, __u32 offset)
{
	desk->cursor = (__u64)BPF_CORE_READ(file, f_path.dentry);
	desk->text_start = offset;
	desk->used = 0;
	bpf_loop(MAX_PATH_DEPTH, put_component, &desk, 0);
	return desk->used & (MAX_TEXT_BYTES - 1);
}

/* Asks the agent, once, for a verdict on the file of desk->current.mapping. */
static __always_inline void announce(struct desk *desk, __u32 pid, struct file *file)
{
	const struct mapping *mapping = &desk->current.mapping;
	struct file_record *record = (void *)desk->record;
	__u8 yes = 1;

	if (bpf_map_lookup_elem(&announced, &mapping->file) ||
	    bpf_map_lookup_elem(&verdicts, &mapping->file))
		return;

	__u32 path_bytes = put_path(desk, file, sizeof(*record));

	record->head = (struct record_head){RECORD_FILE, pid, desk->process, bpf_ktime_get_ns()};
	record->file = mapping->file;
	record->address = mapping->anchor;
	record->anchor_kind = mapping->anchor_kind;
	record->path_bytes = path_bytes;
	/* In this order, so that the record precedes every snapshot of the file. */
	if (emit(record, sizeof(*record) + path_bytes, RECORD_FILE))
		bpf_map_update_elem(&announced, &mapping->file, &yes, BPF_NOEXIST);
}

/* Takes one step from desk->cursor in desk->mount towards the agent's root. */
static long climb(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	struct vfsmount *inner = (void *)desk->mount;
	__u64 inner_offset = bpf_core_field_offset(struct mount, mnt);
	struct mount *mount = (void *)(desk->mount - inner_offset);

	desk->found =
		desk->mount == agent_mounts.root_mount && desk->cursor == agent_mounts.root_entry;
	if (desk->found)
		return 1;
	if (desk->cursor != (__u64)BPF_CORE_READ(inner, mnt_root))
		return put_component(index, context);

	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

	desk->found = parent == mount;
	desk->cursor = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
	desk->mount = (__u64)parent + inner_offset;
	return desk->found != 0;
}

/* Appends the working directory to the record's text. False when it is too deep. */
static __always_inline bool put_directory(struct desk *desk, struct task_struct *task)
{
	desk->cursor = (__u64)BPF_CORE_READ(task, fs, pwd.dentry);
	desk->mount = (__u64)BPF_CORE_READ(task, fs, pwd.mnt);
	desk->found = false;
	bpf_loop(MAX_PATH_BYTES / 2, climb, &desk, 0);
	return desk->found != 0;
}

static long hash_name_byte(__u32 index, struct desk **context)
{
	struct desk *desk = *context;
	char byte = ((char *)desk->record)[--desk->used & (MAX_PATH_BYTES - 1)];

	if (byte == '/')
		return 1;
	desk->name_hash = NAME_HASH_STEP(desk->name_hash, byte);
	return 0;
}

/* Sets desk->name_hash for the path of this length that lies in place of the desk's record. */
static __always_inline void hash_base_name(struct desk *desk, __u32 length)
{
	desk->name_hash = NAME_HASH_START;
	desk->used = length;
	bpf_loop(length, hash_name_byte, &desk, 0);
}
