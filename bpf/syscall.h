/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The system call that the current task is in, from its saved registers. Hooks deep inside a few
 * calls read it this way, because sys_enter would slow every call on the machine.
 */
#pragma once

#include "state.h"

#define PROT_WRITE 2
#define MAP_SHARED 0x01
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define F_SETLKW 7
#define F_SETLKW64 14
#define F_WRLCK 1
#define F_UNLCK 2

enum call {
	CALL_OTHER,
	CALL_MMAP,
	CALL_MUNMAP,
};

#ifdef __TARGET_ARCH_arm64
static __always_inline enum call current_call(struct task_struct *task)
{
	int number = ((struct pt_regs *)bpf_task_pt_regs(task))->syscallno;

	return number == 222 ? CALL_MMAP : number == 215 ? CALL_MUNMAP : CALL_OTHER;
}

static __always_inline void read_arguments(struct task_struct *task, __u64 arguments[5])
{
	struct pt_regs *registers = (void *)bpf_task_pt_regs(task);

	arguments[0] = registers->orig_x0;
	arguments[1] = registers->regs[1];
	arguments[2] = registers->regs[2];
	arguments[3] = registers->regs[3];
	arguments[4] = registers->regs[4];
}
#else
#define TS_COMPAT 2 /* in a call of the i386 ABI */

static __always_inline enum call current_call(struct task_struct *task)
{
	long number = ((struct pt_regs *)bpf_task_pt_regs(task))->orig_ax;

	if (task->thread_info.status & TS_COMPAT)
		return number == 192 ? CALL_MMAP : number == 91 ? CALL_MUNMAP : CALL_OTHER;
	return number == 9 ? CALL_MMAP : number == 11 ? CALL_MUNMAP : CALL_OTHER;
}

static __always_inline void read_arguments(struct task_struct *task, __u64 arguments[5])
{
	struct pt_regs *registers = (void *)bpf_task_pt_regs(task);

	if (task->thread_info.status & TS_COMPAT) {
		arguments[0] = (__u32)registers->bx;
		arguments[1] = (__u32)registers->cx;
		arguments[2] = (__u32)registers->dx;
		arguments[3] = (__u32)registers->si;
		arguments[4] = (__u32)registers->di;
	} else {
		arguments[0] = registers->di;
		arguments[1] = registers->si;
		arguments[2] = registers->dx;
		arguments[3] = registers->r10;
		arguments[4] = registers->r8;
	}
}
#endif
