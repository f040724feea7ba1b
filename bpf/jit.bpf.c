// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A JIT tells gdb of new code by calling __jit_debug_register_code() with an ELF object in memory.
 * This probe copies the object and its code while the JIT is held in that call, since afterwards
 * both may be freed at once. The probe may sleep, so the pages need not be resident.
 *
 * The probe is attached to one process at a time, and the kernel puts the breakpoint only there.
 */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "jit_records.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Offsets and values in gdb's list and in a 64-bit ELF file. */
enum {
	DESCRIPTOR_ACTION = 4,
	DESCRIPTOR_RELEVANT = 8,
	ACTION_REGISTER = 1,
	ACTION_UNREGISTER = 2,
	ENTRY_OBJECT = 16,
	ENTRY_SIZE = 24,
	ELF_SECTIONS = 40,
	ELF_SECTION_COUNT = 60,
	SECTION_BYTES = 64,
	SECTION_FLAGS = 8,
	SECTION_ADDRESS = 16,
	SECTION_SIZE = 32,
	FLAG_EXECUTABLE = 4,
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, JIT_RING_BYTES);
} records SEC(".maps");

__u64 lost_registrations;

/* Reads `size` bytes of the JIT's memory. 0 if they cannot be read. */
static __always_inline __u64 read_number(__u64 address, __u32 size)
{
	__u64 value = 0;

	bpf_copy_from_user(&value, size, (const void *)address);
	return value;
}

/* For bpf_loop(): sends one chunk of the memory that `run` describes. 1 ends the loop. */
static long send_chunk(__u32 index, struct jit_record *run)
{
	__u64 done = (__u64)index * JIT_CHUNK_BYTES, size = run->size - done;
	struct jit_chunk *chunk;

	/* The last eighth of the ring is kept for the records of the calls themselves. */
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > JIT_RING_BYTES / 8 * 7)
		return 1;
	chunk = bpf_ringbuf_reserve(&records, sizeof(*chunk), 0);
	if (!chunk)
		return 1;
	if (size > JIT_CHUNK_BYTES)
		size = JIT_CHUNK_BYTES;
	chunk->record = *run;
	chunk->record.address += done;
	chunk->record.size = size;
	if (bpf_copy_from_user(chunk->bytes, size, (const void *)(run->address + done))) {
		bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
		return 1;
	}
	bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline void send_memory(const struct jit_record *call, __u64 address, __u64 size)
{
	struct jit_record run = *call;

	run.kind = JIT_RECORD_MEMORY;
	run.address = address;
	run.size = size;
	if (address && size <= JIT_MAX_COPY_BYTES)
		bpf_loop((size + JIT_CHUNK_BYTES - 1) / JIT_CHUNK_BYTES, send_chunk, &run, 0);
}

/* For bpf_loop(): sends a section of the object, from its load address, if it holds code. */
static long send_section(__u32 index, struct jit_record *call)
{
	__u64 offset = read_number(call->address + ELF_SECTIONS, 8) + (__u64)index * SECTION_BYTES;
	__u64 section = call->address + offset;

	if (offset >= call->size)
		return 1;
	if (read_number(section + SECTION_FLAGS, 8) & FLAG_EXECUTABLE)
		send_memory(call, read_number(section + SECTION_ADDRESS, 8),
			    read_number(section + SECTION_SIZE, 8));
	return 0;
}

static __always_inline __u64 hook_address(const struct pt_regs *registers)
{
#ifdef __TARGET_ARCH_arm64
	return ((const struct user_pt_regs *)registers)->pc;
#else
	return registers->ip;
#endif
}

/* Sends the object's memory and its code first, and then the record that says what the call was. */
static __always_inline int handle_call(struct pt_regs *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers);
	__u64 descriptor = hook_address(registers) + (__s32)cookie;
	__u32 action = read_number(descriptor + DESCRIPTOR_ACTION, 4);
	__u64 entry = read_number(descriptor + DESCRIPTOR_RELEVANT, 8);
	struct jit_record call = {
		.kind = action == ACTION_REGISTER ? JIT_RECORD_REGISTER : JIT_RECORD_UNREGISTER,
		.pid = cookie >> 32,
		.thread = bpf_get_current_pid_tgid(),
		.time_ns = bpf_ktime_get_ns(),
		.address = read_number(entry + ENTRY_OBJECT, 8),
		.size = read_number(entry + ENTRY_SIZE, 8),
	};

	if (action != ACTION_REGISTER && action != ACTION_UNREGISTER)
		return 0;
	if (action == ACTION_REGISTER) {
		send_memory(&call, call.address, call.size);
		bpf_loop(read_number(call.address + ELF_SECTION_COUNT, 2), send_section, &call, 0);
	}
	if (bpf_ringbuf_output(&records, &call, sizeof(call), BPF_RB_FORCE_WAKEUP) &&
	    action == ACTION_REGISTER)
		__sync_fetch_and_add(&lost_registrations, 1);
	return 0;
}

/* A program is loaded for one kind of attachment, and userspace/jit/uprobe.c uses two. */
SEC("uprobe.s")
int through_perf_event(struct pt_regs *registers)
{
	return handle_call(registers);
}

SEC("uprobe.s")
int through_multi_link(struct pt_regs *registers)
{
	return handle_call(registers);
}
