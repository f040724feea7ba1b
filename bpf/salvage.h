/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Salvaging a profile that profkeep cannot make itself, as when its version is unknown.
 *
 * The agent sends the stock runtimes' output to /dev/null, so that a program pays nothing for it.
 * It has to choose that before any program starts, and a hook cannot make a program wait while the
 * agent reads its version. So the hooks look at the header as it is written. If the version or the
 * mode is foreign, they send the agent every byte that goes to that file, until it is closed.
 *
 * /dev/null never reads what it is given, so some of those bytes are in pages that the process has
 * not touched, and that BPF cannot read. The agent takes those from the module's own file.
 * userspace/source/kernel/salvage.h is the other half.
 */
#pragma once

#include "pages.h"
#include "stock.h"

#define S_IFCHR 0020000
#define NULL_DEVICE (1 << 20 | 3)
#define MAX_SALVAGED_CHUNKS (1 << 20) /* more than one write() can take */

static __always_inline bool is_null_device(struct file *file)
{
	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFCHR &&
	       BPF_CORE_READ(file, f_inode, i_rdev) == NULL_DEVICE;
}

static __always_inline struct salvage_record *prepare_salvage(struct hook_scratch *scratch,
							      enum salvage_event event)
{
	struct salvage_record *record = (void *)scratch->record;

	*record = (struct salvage_record){
		.type = RECORD_SALVAGE, .event = event, .space = scratch->space};
	return record;
}

/* Like a snapshot's chunks, these records must leave room in the ring for the others. */
static __always_inline bool send_salvage(struct salvage_record *record, __u64 payload_bytes)
{
	return try_emit(record, sizeof(*record) + payload_bytes, RECORD_CHUNK);
}

static long send_salvage_mapping(__u32 slot, struct hook_scratch **context)
{
	struct hook_scratch *scratch = *context;
	const struct mapping *mapping = mapping_at(scratch->space, slot);
	struct salvage_record *record = prepare_salvage(scratch, SALVAGE_MAPPING);

	if (!mapping || !mapping->anchor)
		return 0;
	*(struct mapping *)record->bytes = *mapping;
	send_salvage(record, sizeof(*mapping));
	return 0;
}

/* Sends the bytes from scratch->written_next to the end of their chunk. Returns 1 to stop. */
__noinline int salvage_chunk(void)
{
	GET_SCRATCH(SCRATCH_CALL, 1);
	struct salvage_record *record = prepare_salvage(scratch, SALVAGE_BYTES);
	__u64 address = scratch->written_next, size = CHUNK_BYTES - address % CHUNK_BYTES;

	if (size > scratch->written_end - address)
		size = scratch->written_end - address;
	OPAQUE(size);
	size &= 2 * CHUNK_BYTES - 1;
	if (!size)
		return 1;
	record->address = address;
	record->size = size;
	if (read_user(record->bytes, size, address)) {
		if (!send_salvage(record, size))
			return 1;
	} else {
		record->event = SALVAGE_UNTOUCHED;
		if (!is_untouched(address) || !send_salvage(record, 0))
			return 1;
	}
	scratch->written_next += size;
	return 0;
}

static long each_salvaged_chunk(__u32 index, void *context)
{
	return stop_if(salvage_chunk());
}

/* Call after follow_write(). `is_header` says that this write begins a profile. */
static __always_inline void salvage_write(struct hook_scratch *scratch, struct task_struct *task,
					  struct space *space, __u32 fd,
					  const struct pieces *pieces, bool is_header)
{
	if (is_header && is_foreign_profile_at(pieces->addresses[0]) &&
	    is_null_device((void *)space->profile_file) &&
	    emit(prepare_salvage(scratch, SALVAGE_BEGIN), sizeof(struct salvage_record),
		 RECORD_SALVAGE)) {
		space->salvaged_file = space->profile_file;
		space->salvaged_bytes = 0;
		bpf_loop(space->slot_count, send_salvage_mapping, &scratch, 0);
	}
	if (!space->salvaged_file || space->salvaged_file != file_of_fd(fd))
		return;
	space->salvaged_bytes += pieces->sizes[0] + pieces->sizes[1];
#pragma unroll
	for (int i = 0; i < 2; i++) {
		scratch->written_next = pieces->addresses[i];
		scratch->written_end = scratch->written_next + pieces->sizes[i];
		bpf_loop(MAX_SALVAGED_CHUNKS, each_salvaged_chunk, NULL, 0);
	}
}

static __always_inline void salvage_close(struct hook_scratch *scratch, struct task_struct *task,
					  struct space *space, __u32 fd)
{
	if (!space->salvaged_file || space->salvaged_file != file_of_fd(fd))
		return;

	struct salvage_record *record = prepare_salvage(scratch, SALVAGE_END);

	record->size = space->salvaged_bytes;
	space->salvaged_file = 0;
	emit(record, sizeof(*record), RECORD_SALVAGE);
}
