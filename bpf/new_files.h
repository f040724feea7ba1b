/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Telling the agent of a file that it has not seen.
 *
 * The agent must read the file to know whether it has counters. But a `configure` script removes
 * each of its programs a millisecond after starting it, and a hook can neither make it wait nor
 * keep the file open. So the hook sends a copy of the file after its name, and the agent reads the
 * copy if the file itself is gone. userspace/source/kernel/file_copies.h is the other half.
 *
 * Only files that may well be removed are copied, as that takes time. The choice decides no count:
 * a file that is gone and has no copy is a loss.
 *
 * A file is "fresh" until the clock that its times come from has ticked. Until then another program
 * of the same size can take its place, with the same inode and times. So each load of a fresh file
 * gets a key of its own, and the agent reads its copy first.
 */
#pragma once

#include "files.h"
#include "page_cache.h"

#define ELF_MAGIC 0x464c457f
/* That clock ticks at least a hundred times a second, and can be late. */
#define LONGEST_TICK_NS 20000000ULL

/* Set by the agent before loading: when it started, by the clock that files' times come from. */
const volatile __u64 started_file_time_ns;

/* Whether the path that put_path() has just made begins with /usr, /bin, /sbin or /lib*. */
static __always_inline bool is_system_path(const struct hook_scratch *scratch)
{
	__u32 top = 0;

	bpf_probe_read_kernel(&top, sizeof(top), (void *)scratch->last_name);
	return top == 0x727375 || top == 0x6e6962 || top == 0x6e696273 || top == 0x62696c ||
	       top == 0x3662696c;
}

static __always_inline bool is_worth_copying(const struct hook_scratch *scratch)
{
	const struct file_key *file = &scratch->current.mapping.file;

	if (!page_array)
		return false;
	if (file->changed_ns >= started_file_time_ns)
		return file->size <= MAX_NEW_FILE_COPY_BYTES;
	return file->size <= MAX_OLD_FILE_COPY_BYTES && !is_system_path(scratch);
}

/* A time far in the future comes from another clock, and says nothing. */
static __always_inline bool is_fresh(const struct file_key *file)
{
	__u64 now_ns = started_file_time_ns + (bpf_ktime_get_ns() - started_ns);

	return page_array && file->size <= MAX_OLD_FILE_COPY_BYTES &&
	       file->changed_ns >= started_file_time_ns &&
	       file->changed_ns + LONGEST_TICK_NS - now_ns < 3 * LONGEST_TICK_NS;
}

/* Sends the file's chunk at `index`, if the page cache has it. Returns 1 when the copy is over. */
__noinline int send_file_chunk(__u32 scratch_id, __u32 index)
{
	GET_SCRATCH(scratch_id, 1);
	const struct file_key *file = &scratch->current.mapping.file;
	struct file_chunk_record *record = (void *)scratch->record;
	__u64 offset = (__u64)index * CHUNK_BYTES;

	/* The agent has often read the file itself long before the copy would be done. */
	if (offset >= file->size || bpf_map_lookup_elem(&layouts, file))
		return 1;
	record->type = RECORD_FILE_CHUNK;
	record->stream = stream_of(scratch_id);
	record->offset = offset;
	if (!read_cached_chunk(record->bytes, scratch->cached_file, offset))
		return 0;
	/* Large files would soon crowd out counters, and are seldom the ones that are removed. */
	if (!emit_if_roomy(record, sizeof(*record), file->size <= MAX_OLD_FILE_COPY_BYTES ? 3 : 1))
		return 1;
	return !index && *(__u32 *)record->bytes != ELF_MAGIC;
}

static long each_file_chunk(__u32 index, const __u32 *scratch_id)
{
	return stop_if(send_file_chunk(*scratch_id, index));
}

/* Sends a copy of the file of scratch->current.mapping, which the current task has mapped. */
__noinline int send_file_copy(__u32 scratch_id)
{
	GET_SCRATCH(scratch_id, 0);
	const struct mapping *mapping = &scratch->current.mapping;
	struct file_end_record *record = (void *)scratch->record;

	find_cached_file(scratch, mapping->anchor);
	bpf_loop(MAX_NEW_FILE_COPY_BYTES / CHUNK_BYTES, each_file_chunk, &scratch_id, 0);

	struct file *file = (void *)scratch->cached_file;
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	record->type = RECORD_FILE_END;
	record->stream = stream_of(scratch_id);
	record->mode = BPF_CORE_READ(inode, i_mode);
	record->owner = BPF_CORE_READ(inode, i_uid.val);
	/* On overlayfs this is the file below, whose inode number may be another. */
	record->is_same_file = (__u64)BPF_CORE_READ(inode, i_size) == mapping->file.size &&
			       modified_ns(inode) == mapping->file.modified_ns;
	emit(record, sizeof(*record), RECORD_FILE_END);
	return 0;
}

/*
 * Asks the agent where the file of scratch->current.mapping has its counters, unless the agent has
 * been asked already. `scratch_id` is SCRATCH_COUNT where no copy of the file is to be sent.
 */
static __always_inline void ask_for_layout(struct hook_scratch *scratch, __u32 scratch_id,
					   __u32 pid, struct file *file)
{
	struct mapping *mapping = &scratch->current.mapping;
	struct file_record *record = (void *)scratch->record;
	__u8 yes = 1;

	record->is_fresh = scratch_id != SCRATCH_COUNT && is_fresh(&mapping->file);
	if (record->is_fresh)
		mapping->file.generation ^= next_id() | 1U << 31;
	if (bpf_map_lookup_elem(&announced, &mapping->file) ||
	    bpf_map_lookup_elem(&layouts, &mapping->file))
		return;

	__u32 path_bytes = put_path(scratch, file, sizeof(*record));

	record->head = (struct record_head){RECORD_FILE, pid, scratch->process, bpf_ktime_get_ns()};
	record->file = mapping->file;
	record->address = mapping->anchor;
	record->anchor_kind = mapping->anchor_kind;
	record->path_bytes = path_bytes;
	record->stream = stream_of(scratch_id);
	record->has_copy = scratch_id != SCRATCH_COUNT && is_worth_copying(scratch);
	if (!emit(record, sizeof(*record) + path_bytes, RECORD_FILE))
		return;
	if (scratch_id != SCRATCH_COUNT && record->has_copy)
		send_file_copy(scratch_id);
	/* Mark the file last, so that these records precede every snapshot of it. */
	bpf_map_update_elem(&announced, &mapping->file, &yes, BPF_NOEXIST);
	/* An agent that has answered already found no mark to remove. */
	if (bpf_map_lookup_elem(&layouts, &mapping->file))
		bpf_map_delete_elem(&announced, &mapping->file);
}
