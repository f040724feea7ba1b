/*
 * Wrappers for the calls that change a process without the runtime being told: calls that install a
 * seccomp filter, and calls that fork without running the handlers of pthread_atfork(). wrap.rsp
 * has the linker flags. The wrappers are weak, so that a program's own --wrap of the same function
 * wins.
 */
#include <errno.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "counters/fork.h"
#include "counters/sandbox.h"
#include "counters/stack.h"

#define WEAK __attribute__((weak))
#define SPARE_STACK_BYTES 65536
#define LOWEST_ADDRESS 4096

/* The link flags ask for this symbol, which makes the linker take this file from the archive. */
const char profkeep_process_anchor;

/* x86-64 and arm64 pass these arguments the same way, whether the callee is variadic or not. */
int __real_prctl(int option, ...);
long __real_syscall(long number, ...);
int __real_clone(int (*run)(void *), void *stack, int flags, void *argument, ...);
WEAK __attribute__((visibility("default"))) int __real_seccomp_load(void *context);

WEAK int __wrap_prctl(int option, long a, long b, long c, long d)
{
	int result = __real_prctl(option, a, b, c, d);

	if (option == PR_SET_SECCOMP && result >= 0)
		profkeep_sandbox_entered();
	return result;
}

WEAK int __wrap_seccomp_load(void *context)
{
	/* A program that refers to libseccomp only weakly finds this wrapper even without it. */
	if (!__real_seccomp_load)
		return -EOPNOTSUPP;

	int result = __real_seccomp_load(context);

	if (result == 0)
		profkeep_sandbox_entered();
	return result;
}

/* What a system call means for the counters. */
enum child_kind {
	CHILD_NONE,	 /* it makes no process, or one that shares its parent's memory */
	CHILD_FORKED,	 /* the child gets regions of its own */
	CHILD_UNHANDLED, /* the child has memory of its own, but stays in its parent's regions */
};

/* A child that shares its parent's descriptors cannot safely open a memfd. */
static enum child_kind kind_of_clone(unsigned long flags)
{
	if (flags & CLONE_VM)
		return CHILD_NONE;
	return flags & CLONE_FILES ? CHILD_UNHANDLED : CHILD_FORKED;
}

/* After syscall(), a child on a new stack cannot return through the wrapper. */
static enum child_kind kind_of_raw_clone(unsigned long flags, bool has_new_stack)
{
	enum child_kind kind = kind_of_clone(flags);

	return kind == CHILD_FORKED && has_new_stack ? CHILD_UNHANDLED : kind;
}

/* `a` and `b` are the call's first two arguments. */
static enum child_kind kind_of_syscall(long number, long a, long b)
{
#ifdef SYS_fork
	if (number == SYS_fork)
		return CHILD_FORKED;
#endif
	if (number == SYS_clone)
		return kind_of_raw_clone(a, b);
	/* Programs probe for clone3 with arguments that cannot be read. */
	if (number != SYS_clone3 || a < LOWEST_ADDRESS || b < CLONE_ARGS_SIZE_VER0)
		return CHILD_NONE;

	const struct clone_args *arguments = (const struct clone_args *)a;

	return kind_of_raw_clone(arguments->flags, arguments->stack);
}

/* `number` is SYS_prctl or SYS_seccomp, and `operation` is the call's first argument. */
static bool installs_filter(long number, long operation)
{
	if (number == SYS_prctl)
		return (int)operation == PR_SET_SECCOMP;
	return (unsigned)operation <= SECCOMP_SET_MODE_FILTER;
}

WEAK long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	enum child_kind kind = kind_of_syscall(number, a, b);
	bool forks = kind == CHILD_FORKED;

	if (kind == CHILD_NONE && number != SYS_seccomp && number != SYS_prctl)
		return __real_syscall(number, a, b, c, d, e, f);
	if (forks)
		profkeep_fork_before();

	long result = __real_syscall(number, a, b, c, d, e, f);

	if (forks && result)
		profkeep_fork_in_parent();
	else if (forks)
		profkeep_fork_in_child();
	else if (kind == CHILD_UNHANDLED && result > 0)
		profkeep_fork_was_unhandled();
	else if (kind == CHILD_NONE && result >= 0 && installs_filter(number, a))
		profkeep_sandbox_entered();
	return result;
}

/* Calls `function` on another stack, whose highest address is `top`. */
void profkeep_call_on_stack(void (*function)(void), void *top);
__asm__(".pushsection .text\n"
	".balign 4\n"
	"profkeep_call_on_stack:\n"
#ifdef __aarch64__
	"stp x29, x30, [sp, -16]!\n"
	"mov x29, sp\n"
	"mov sp, x1\n"
	"blr x0\n"
	"mov sp, x29\n"
	"ldp x29, x30, [sp], 16\n"
#else
	"push %rbp\n"
	"mov %rsp, %rbp\n"
	"mov %rsi, %rsp\n"
	"call *%rdi\n"
	"leave\n"
#endif
	"ret\n"
	".popsection");

struct start {
	int (*run)(void *);
	void *argument;
};

/*
 * Runs the child's fork handler, and then the program's function. The handler gets a spare stack,
 * because the stack that the program gave may be only just enough for the program's own use.
 */
static int start_child(void *context)
{
	static char spare_stack[SPARE_STACK_BYTES] __attribute__((aligned(16)));
	struct start start = *(struct start *)context;

	profkeep_call_on_stack(profkeep_fork_in_child_on_new_stack,
			       spare_stack + sizeof(spare_stack));
	return start.run(start.argument);
}

WEAK int __wrap_clone(int (*run)(void *), void *stack, int flags, void *argument, long a, long b,
		      long c)
{
	struct start start = {run, argument};
	enum child_kind kind = kind_of_clone(flags);
	int result;

	if (kind == CHILD_NONE)
		profkeep_stack_note_guest();
	if (!run || kind != CHILD_FORKED) {
		result = __real_clone(run, stack, flags, argument, a, b, c);
		if (kind == CHILD_UNHANDLED && result > 0)
			profkeep_fork_was_unhandled();
		return result;
	}
	profkeep_fork_before();
	result = __real_clone(start_child, stack, flags, &start, a, b, c);
	profkeep_fork_in_parent();
	return result;
}
