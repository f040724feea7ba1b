/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The system call that the current task is in, from its saved registers. */
#pragma once

#include "pages.h"

#define PROT_READ 1
#define PROT_WRITE 2
#define PROT_EXEC 4
#define MAP_SHARED 0x01
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define CLONE_VM 0x100
#define O_ACCMODE 03
#define O_RDWR 02
#define O_CREAT 0100
#define O_EXCL 0200
#define O_TRUNC 01000
#define O_APPEND 02000

enum call {
	CALL_OTHER,
	CALL_NONE, /* the task entered the kernel by an interrupt or a fault */
	CALL_MMAP,
	CALL_MUNMAP,
	CALL_IN_FORK, /* a call that libc makes in a child, before fork() returns */
	/* The calls from here on are followed as they begin, by follow_system_call(). */
	CALL_GETPID,
	CALL_OPEN,
	CALL_OPENAT,
	CALL_READ,
	CALL_WRITE,
	CALL_WRITEV,
	CALL_CLOSE,
	CALL_EXEC,
	CALL_EXIT,
	CALL_FORK,
	CALL_CLONE,
	CALL_CLONE3,
};

/* Every system call number in the tables below is less than this. */
#define CALL_NUMBERS 512

static __always_inline struct pt_regs *registers_of(struct task_struct *task)
{
	return (void *)bpf_task_pt_regs(task);
}

#ifdef __TARGET_ARCH_arm64
static const __u8 calls[1][CALL_NUMBERS] = {{
	[56] = CALL_OPENAT,
	[57] = CALL_CLOSE,
	[63] = CALL_READ,
	[64] = CALL_WRITE,
	[65] = CALL_READ,
	[66] = CALL_WRITEV,
	[93] = CALL_EXIT,
	[94] = CALL_EXIT,
	[99] = CALL_IN_FORK,
	[135] = CALL_IN_FORK,
	[172] = CALL_GETPID,
	[178] = CALL_IN_FORK,
	[215] = CALL_MUNMAP,
	[220] = CALL_CLONE,
	[221] = CALL_EXEC,
	[222] = CALL_MMAP,
	[281] = CALL_EXEC,
	[435] = CALL_CLONE3,
}};

static __always_inline bool is_32_bit(struct task_struct *task)
{
	return false;
}

static __always_inline long current_number(struct task_struct *task)
{
	return registers_of(task)->syscallno;
}

/* The same for any thread, from the address of its registers. */
static __always_inline long saved_call_number(struct pt_regs *registers)
{
	return BPF_CORE_READ(registers, syscallno);
}

static __always_inline __u64 code_pointer(struct task_struct *task)
{
	return registers_of(task)->pc;
}

static __always_inline void read_arguments(struct task_struct *task, __u64 arguments[5])
{
	struct pt_regs *registers = registers_of(task);

	arguments[0] = registers->orig_x0;
	arguments[1] = registers->regs[1];
	arguments[2] = registers->regs[2];
	arguments[3] = registers->regs[3];
	arguments[4] = registers->regs[4];
}

static __always_inline __u64 leaf_caller(struct task_struct *task)
{
	return registers_of(task)->regs[30];
}

#define SYSTEM_CALL_BYTES 4

static __always_inline bool is_system_call_instruction(__u32 code)
{
	return code == 0xd4000001; /* svc 0 */
}
#else
#define TS_COMPAT 2 /* in a call of the i386 ABI */
#define I386_PUSHED_BYTES 12

/* For x86-64, and for i386. */
static const __u8 calls[2][CALL_NUMBERS] = {
	{
		[0] = CALL_READ,     [1] = CALL_WRITE,	  [2] = CALL_OPEN,
		[3] = CALL_CLOSE,    [9] = CALL_MMAP,	  [11] = CALL_MUNMAP,
		[14] = CALL_IN_FORK, [19] = CALL_READ,	  [20] = CALL_WRITEV,
		[39] = CALL_GETPID,  [56] = CALL_CLONE,	  [57] = CALL_FORK,
		[59] = CALL_EXEC,    [60] = CALL_EXIT,	  [186] = CALL_IN_FORK,
		[231] = CALL_EXIT,   [257] = CALL_OPENAT, [273] = CALL_IN_FORK,
		[322] = CALL_EXEC,   [435] = CALL_CLONE3,
	},
	{
		[1] = CALL_EXIT,      [2] = CALL_FORK,	   [3] = CALL_READ,
		[4] = CALL_WRITE,     [5] = CALL_OPEN,	   [6] = CALL_CLOSE,
		[11] = CALL_EXEC,     [20] = CALL_GETPID,  [91] = CALL_MUNMAP,
		[120] = CALL_CLONE,   [145] = CALL_READ,   [146] = CALL_WRITEV,
		[175] = CALL_IN_FORK, [192] = CALL_MMAP,   [224] = CALL_IN_FORK,
		[252] = CALL_EXIT,    [295] = CALL_OPENAT, [311] = CALL_IN_FORK,
		[358] = CALL_EXEC,    [435] = CALL_CLONE3,
	},
};

/* Whether the call's pointers have 32 bits. */
static __always_inline bool is_32_bit(struct task_struct *task)
{
	return task->thread_info.status & TS_COMPAT;
}

static __always_inline long current_number(struct task_struct *task)
{
	return registers_of(task)->orig_ax;
}

/* The same for any thread, from the address of its registers. */
static __always_inline long saved_call_number(struct pt_regs *registers)
{
	return BPF_CORE_READ(registers, orig_ax);
}

static __always_inline __u64 code_pointer(struct task_struct *task)
{
	return registers_of(task)->ip;
}

static __always_inline void read_arguments(struct task_struct *task, __u64 arguments[5])
{
	struct pt_regs *registers = registers_of(task);

	if (is_32_bit(task)) {
		arguments[0] = (__u32)registers->bx;
		arguments[1] = (__u32)registers->cx;
		arguments[2] = (__u32)registers->dx;
		arguments[3] = (__u32)registers->si;
		arguments[4] = (__u32)registers->di;
		/*
		 * Keeps the two branches' loads apart. A load from either of two fields makes a
		 * recent verifier start again in a slower way.
		 */
		asm volatile("" : : : "memory");
	} else {
		arguments[0] = registers->di;
		arguments[1] = registers->si;
		arguments[2] = registers->dx;
		arguments[3] = registers->r10;
		arguments[4] = registers->r8;
	}
}

/*
 * The return address of a libc function that makes its call without a frame. On i386 the vDSO's
 * three registers and its own return address come first.
 */
static __always_inline __u64 leaf_caller(struct task_struct *task)
{
	__u64 stack = registers_of(task)->sp, address = 0;

	if (is_32_bit(task))
		bpf_probe_read_user(&address, 4, (void *)(stack + I386_PUSHED_BYTES + 4));
	else
		bpf_probe_read_user(&address, 8, (void *)stack);
	return address;
}

#define SYSTEM_CALL_BYTES 2

static __always_inline bool is_system_call_instruction(__u32 code)
{
	return code == 0x050f || code == 0x80cd; /* syscall, or int 0x80 */
}
#endif

/*
 * The size of the instruction before the task's pc, if that is a system call which is under way; or
 * else 0. The call's number is not proof enough, since it stays when a handler is about to begin.
 */
static __always_inline __u32 system_call_bytes(struct task_struct *task)
{
	__u32 code = 0;

	if (current_number(task) < 0)
		return 0;
	read_user(&code, SYSTEM_CALL_BYTES, code_pointer(task) - SYSTEM_CALL_BYTES);
	return is_system_call_instruction(code) ? SYSTEM_CALL_BYTES : 0;
}

static __always_inline enum call call_of(struct task_struct *task, long number)
{
	if (number < 0)
		return CALL_NONE;
	OPAQUE(number);
	if ((__u64)number >= CALL_NUMBERS)
		return CALL_OTHER;
	return calls[is_32_bit(task)][number];
}

static __always_inline enum call current_call(struct task_struct *task)
{
	return call_of(task, current_number(task));
}
