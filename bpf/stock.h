/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Following the stock runtimes, such as libgcov, through their system calls.
 *
 * They add an earlier file into the counters before they write, so the agent needs the counters
 * from just before that and just after. The locks that the runtimes take on the file cannot mark
 * those moments: a lock may fail or never reach the kernel's own code, the runtimes go on without
 * it, and programs have locks of their own. But a runtime cannot skip reading and writing the file,
 * so the hooks follow these calls:
 *
 *   libgcov  getpid, open(NAME.gcda), read..., write..., close    once for each object
 *   clang's  open(NAME.gcda), getpid, mmap, munmap, close         the same, "in place"; it
 *                                                                 writes a file that is new
 *   LLVM     mmap(the whole file), munmap, write...               once for each module
 *
 * The last is called a merge, and the others dumps. The snapshot at the beginning of either
 * decides nothing by itself. The agent uses it only once the bytes that were written, or mapped,
 * have shown that the file is the stock runtime's; formats.h recognises those bytes.
 * dumps.h has the ways in which a dump's many snapshots are kept small.
 *
 * Each function here that returns a moment asks for a snapshot, unless it returns MOMENT_COUNT.
 */
#pragma once

#include "circumstances.h"

#define S_IFMT 0170000
#define S_IFREG 0100000

#define MAX_WRITTEN_CHUNKS 1024

/* Takes the address of a `struct file`, or 0. */
__noinline int is_regular_and_writable(__u64 address)
{
	struct file *file = (void *)address;

	return file && (BPF_CORE_READ(file, f_flags) & O_ACCMODE) == O_RDWR &&
	       (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFREG;
}

/* Whether this thread has opened the dump's file, and has not used it yet. */
static __always_inline bool awaits_use(const struct dump *dump, struct task_struct *task)
{
	return dump->thread == (__u32)task->pid && !dump->file;
}

static __always_inline bool is_dumped_to(const struct dump *dump, __u32 fd)
{
	return dump->file && dump->file == file_of_fd(fd);
}

/* The thread has used another file, so its next call need not be of the dump's file. */
static __always_inline void note_other_file(struct dump *dump, struct task_struct *task)
{
	if (awaits_use(dump, task))
		dump->flags |= DUMP_DISTURBED;
}

static __always_inline enum moment follow_open(struct hook_scratch *scratch,
					       struct task_struct *task, struct space *space,
					       __u64 path, __u64 flags)
{
	const char *text = (char *)scratch->record;

	note_other_file(&space->dump, task);
	if ((flags & (O_ACCMODE | O_TRUNC | O_APPEND)) != O_RDWR)
		return MOMENT_COUNT;

	long size = bpf_probe_read_user_str(scratch->record, MAX_PATH_BYTES, (void *)path);
	bool is_in_place = (flags & (O_CREAT | O_EXCL)) != O_CREAT;

	if (!is_dump_path(text, size, is_in_place))
		return MOMENT_COUNT;
	hash_base_name(scratch, size - 1);
	scratch->path_address = path;
	scratch->opening_flags = is_in_place ? DUMP_IS_IN_PLACE : 0;
	return MOMENT_DUMP_BEGIN;
}

/* The hook sees no results, so the file that was opened is known by its first use. */
static __always_inline void recognise_file(struct hook_scratch *scratch, struct dump *dump,
					   struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	/* A symbolic link gives the file another name, so compare names only when in doubt. */
	if (dump->flags & DUMP_DISTURBED) {
		long size = bpf_probe_read_kernel_str(scratch->record, NAME_BYTES,
						      BPF_CORE_READ(dentry, d_name.name));

		hash_base_name(scratch, size > 0 ? size - 1 : 0);
		if (scratch->name_hash != dump->name_hash)
			return;
	}
	dump->file = (__u64)file;
	dump->directory_inode = BPF_CORE_READ(dentry, d_parent, d_inode, i_ino);
}

static __always_inline bool awaits_use_in_place(const struct dump *dump, struct task_struct *task)
{
	return awaits_use(dump, task) && dump->flags & DUMP_IS_IN_PLACE;
}

static __always_inline void follow_read(struct hook_scratch *scratch, struct task_struct *task,
					struct dump *dump, __u32 fd)
{
	struct file *file = awaits_use(dump, task) ? (void *)file_of_fd(fd) : NULL;

	if (!(dump->flags & DUMP_IS_IN_PLACE) && is_regular_and_writable((__u64)file) &&
	    !BPF_CORE_READ(file, f_pos))
		recognise_file(scratch, dump, file);
}

/* Each module has its own copy of the stock runtime, so the caller shows which module dumps. */
static __always_inline void follow_getpid(struct task_struct *task, struct dump *dump)
{
	if (awaits_use_in_place(dump, task) && !dump->locker)
		dump->locker = leaf_caller(task);
}

/* Follows a shared, writable mapping, which may be of a dump in place. */
static __always_inline void follow_dump_mmap(struct hook_scratch *scratch, struct task_struct *task,
					     struct dump *dump, struct file *file, __u64 size)
{
	if (!awaits_use_in_place(dump, task) || !is_regular_and_writable((__u64)file) ||
	    size != (__u64)BPF_CORE_READ(file, f_inode, i_size))
		return;
	recognise_file(scratch, dump, file);
	if (dump->file) {
		dump->flags |= DUMP_MAPPED;
		dump->mapped_bytes = size;
	}
}

static __always_inline void follow_dump_munmap(struct task_struct *task, struct dump *dump,
					       const __u64 arguments[5])
{
	if (dump->thread != (__u32)task->pid || dump->mapped_bytes != arguments[1] ||
	    (dump->flags & (DUMP_MAPPED | DUMP_UNMAPPED)) != DUMP_MAPPED)
		return;
	if (!bpf_probe_read_user(dump->header, sizeof(dump->header), (void *)arguments[0]) &&
	    is_dump_magic(dump->header[0]))
		dump->flags |= DUMP_UNMAPPED;
}

/* A dump in place writes a file that it has just created, and begins with the magic number. */
static __always_inline void follow_first_write(struct hook_scratch *scratch,
					       struct task_struct *task, struct dump *dump,
					       __u32 fd, __u64 address)
{
	struct file *file = awaits_use_in_place(dump, task) ? (void *)file_of_fd(fd) : NULL;
	__u32 magic = 0;

	if (is_regular_and_writable((__u64)file) &&
	    !bpf_probe_read_user(&magic, sizeof(magic), (void *)address) && is_dump_magic(magic))
		recognise_file(scratch, dump, file);
}

/* What a write() or a writev() is given. musl passes two pieces at once, and glibc one. */
struct pieces {
	__u64 addresses[2];
	__u64 sizes[2];
};

static __always_inline struct pieces pieces_of(struct task_struct *task, enum call call,
					       const __u64 arguments[5])
{
	__u64 words[4] = {0}, width = is_32_bit(task) ? 4 : 8;

	if (call == CALL_WRITE)
		return (struct pieces){{arguments[1]}, {arguments[2]}};
#pragma unroll
	for (int i = 0; i < 4; i++)
		if (i < 2 || arguments[2] > 1)
			bpf_probe_read_user(&words[i], is_32_bit(task) ? 4 : 8,
					    (void *)(arguments[1] + i * width));
	if (!words[1])
		return (struct pieces){{words[2]}, {words[3]}};
	return (struct pieces){{words[0], words[2]}, {words[1], words[3]}};
}

static long send_written_chunk(__u32 index, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	struct written_record *record = (void *)scratch->record;
	__u64 size = scratch->written_end - scratch->written_next;

	if (size > CHUNK_BYTES)
		size = CHUNK_BYTES;
	OPAQUE(size);
	size &= 2 * CHUNK_BYTES - 1;
	*record = (struct written_record){RECORD_WRITTEN, size, scratch->space};
	if (!size || bpf_probe_read_user(record->bytes, size, (void *)scratch->written_next))
		return 1;
	scratch->written_next += size;
	return stop_if(!emit(record, sizeof(*record) + size, RECORD_WRITTEN));
}

/*
 * Notes a write to the dump's file. The hook sees no results, so a failed or short write shows only
 * at the next call: the file's position is then not where the write should have ended.
 */
static __always_inline void follow_dump_write(struct hook_scratch *scratch, struct dump *dump,
					      const struct pieces *pieces)
{
	struct file *file = (void *)dump->file;
	__u64 position = BPF_CORE_READ(file, f_pos);

	if (!(dump->flags & DUMP_WRITTEN))
		bpf_probe_read_user(dump->header, sizeof(dump->header),
				    (void *)pieces->addresses[0]);
	else if (position != dump->position)
		dump->flags |= DUMP_WRITE_FAILED;
	dump->flags |= DUMP_WRITTEN;
	dump->position = position + pieces->sizes[0] + pieces->sizes[1];
	/* Without the magic number the file is the program's own, and none of it is sent. */
	if (!(dump->flags & DUMP_IS_DISPUTED) || !is_dump_magic(dump->header[0]))
		return;
#pragma unroll
	for (int i = 0; i < 2; i++) {
		scratch->written_next = pieces->addresses[i];
		scratch->written_end = scratch->written_next + pieces->sizes[i];
		bpf_loop(MAX_WRITTEN_CHUNKS, send_written_chunk, &scratch, 0);
	}
}

static __always_inline enum moment follow_write(struct hook_scratch *scratch,
						struct task_struct *task, struct space *space,
						__u32 fd, const struct pieces *pieces)
{
	follow_first_write(scratch, task, &space->dump, fd, pieces->addresses[0]);
	if (is_dumped_to(&space->dump, fd)) {
		follow_dump_write(scratch, &space->dump, pieces);
		return MOMENT_COUNT;
	}
	note_other_file(&space->dump, task);
	if (pieces->sizes[0] < formats.least_merge_bytes)
		return MOMENT_COUNT;

	const volatile struct merge_format *format = profile_format_at(pieces->addresses[0]);

	if (!format)
		return MOMENT_COUNT;
	space->profile_file = file_of_fd(fd);
	scratch->caller = profile_writer(format, pieces->addresses[0]);
	return MOMENT_WRITE;
}

static __always_inline enum moment
follow_close(struct hook_scratch *scratch, struct task_struct *task, struct space *space, __u32 fd)
{
	if (space->profile_file && space->profile_file == file_of_fd(fd))
		space->profile_file = 0;
	note_other_file(&space->dump, task);
	if (!is_dumped_to(&space->dump, fd))
		return MOMENT_COUNT;
	scratch->name_hash = space->dump.name_hash;
	return MOMENT_DUMP_END;
}

/*
 * Follows a shared mapping of a file, at an address of the kernel's choice. A read-only mapping of
 * a whole file may begin a merge. A writable mapping of a profile means that the runtime will count
 * in the file itself.
 */
static __always_inline enum moment follow_shared_mmap(struct space *space, struct file *file,
						      const __u64 arguments[5])
{
	if (arguments[2] & PROT_WRITE)
		return (__u64)file == space->profile_file ? MOMENT_ELSEWHERE : MOMENT_COUNT;
	if (arguments[2] != PROT_READ || !is_regular_and_writable((__u64)file) ||
	    arguments[1] != (__u64)BPF_CORE_READ(file, f_inode, i_size) ||
	    arguments[1] < formats.least_merge_bytes || arguments[1] % 8)
		return MOMENT_COUNT;
	return MOMENT_MERGE_BEGIN;
}

/* Call this before the snapshot, so that a thread that runs while it is taken is noticed. */
static __always_inline struct merge new_merge(__u32 scratch_id, struct task_struct *task,
					      const struct space *space, struct file *file)
{
	return (struct merge){.size = BPF_CORE_READ(file, f_inode, i_size),
			      .file = (__u64)file,
			      .activity = activity_in(scratch_id, space),
			      .thread = task->pid};
}
