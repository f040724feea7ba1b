/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Identifying and naming files. */
#pragma once

#include "ring.h"

#define MAX_PATH_DEPTH 128

/* Since Linux 6.13 the top bit of the nanoseconds is a flag: "this time has been queried". */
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

/* Fills in the key of the `struct file` at this address. */
__noinline int read_file_key(__u64 address, struct file_key *key)
{
	struct file *file = (void *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (!key)
		return 0;
	key->inode = BPF_CORE_READ(inode, i_ino);
	key->size = BPF_CORE_READ(inode, i_size);
	key->modified_ns = modified_ns(inode);
	key->changed_ns = changed_ns(inode);
	key->device = BPF_CORE_READ(inode, i_sb, s_dev);
	key->generation = BPF_CORE_READ(inode, i_generation);
	return 0;
}

/* True only once the agent has said so. A file that the agent has yet to read may have counters. */
static __always_inline bool is_not_instrumented(const struct file_key *file)
{
	const struct file_layout *layout = bpf_map_lookup_elem(&layouts, file);

	return layout && !layout->range_count && !layout->is_refused;
}

/* The `struct file` behind one of the current task's descriptors, or 0. */
__noinline __u64 file_of_fd(__u32 fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
	__u64 file = 0;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

/* Where the next text goes in scratch->record. The masks are bounds for the verifier. */
static __always_inline char *text_end(struct hook_scratch *scratch)
{
	return (char *)scratch->record + (scratch->text_start & 255) +
	       (scratch->text_bytes & (MAX_TEXT_BYTES - 1));
}

/* For bpf_loop(): appends the name of scratch->path_entry to the text, and moves to its parent. */
static long put_component(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct dentry *dentry = (void *)scratch->path_entry,
		      *parent = BPF_CORE_READ(dentry, d_parent);

	if (parent == dentry || scratch->text_bytes >= MAX_TEXT_BYTES - NAME_BYTES)
		return 1;

	scratch->last_name = (__u64)BPF_CORE_READ(dentry, d_name.name);

	long size = bpf_probe_read_kernel_str(text_end(scratch), NAME_BYTES,
					      (void *)scratch->last_name);

	if (size <= 0)
		return 1;
	scratch->text_bytes += size;
	scratch->path_entry = (__u64)parent;
	return 0;
}

/* Puts the file's path into the record, from `offset` on. Returns its size. */
static __always_inline __u32 put_path(struct hook_scratch *scratch, struct file *file, __u32 offset)
{
	scratch->path_entry = (__u64)BPF_CORE_READ(file, f_path.dentry);
	scratch->text_start = offset;
	scratch->text_bytes = 0;
	bpf_loop(MAX_PATH_DEPTH, put_component, &scratch, 0);
	return scratch->text_bytes & (MAX_TEXT_BYTES - 1);
}

/* Takes one step up the path, across mounts, towards the agent's root. */
static long climb(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct vfsmount *inner = (void *)scratch->path_mount;
	__u64 inner_offset = bpf_core_field_offset(struct mount, mnt);
	struct mount *mount = (void *)(scratch->path_mount - inner_offset);

	scratch->path_is_whole = scratch->path_mount == agent_mounts.root_mount &&
				 scratch->path_entry == agent_mounts.root_entry;
	if (scratch->path_is_whole)
		return 1;
	if (scratch->path_entry != (__u64)BPF_CORE_READ(inner, mnt_root))
		return put_component(index, context);

	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

	scratch->path_is_whole = parent == mount;
	scratch->path_entry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
	scratch->path_mount = (__u64)parent + inner_offset;
	return scratch->path_is_whole != 0;
}

/* Appends the working directory to the record's text. False when it is too deep. */
static __always_inline bool put_directory(struct hook_scratch *scratch, struct task_struct *task)
{
	scratch->path_entry = (__u64)task->fs->pwd.dentry;
	scratch->path_mount = (__u64)task->fs->pwd.mnt;
	scratch->path_is_whole = false;
	bpf_loop(MAX_PATH_BYTES / 2, climb, &scratch, 0);
	return scratch->path_is_whole != 0;
}

static long hash_name_byte(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	char byte = ((char *)scratch->record)[--scratch->unhashed_bytes & (MAX_PATH_BYTES - 1)];

	if (byte == '/')
		return 1;
	scratch->name_hash = NAME_HASH_STEP(scratch->name_hash, byte);
	return 0;
}

/* Sets scratch->name_hash for the path of this length that lies at the start of scratch->record. */
static __always_inline void hash_base_name(struct hook_scratch *scratch, __u32 length)
{
	scratch->name_hash = NAME_HASH_START;
	scratch->unhashed_bytes = length;
	bpf_loop(length, hash_name_byte, &scratch, 0);
}
