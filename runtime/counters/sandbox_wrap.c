/*
 * Watches the ways to install a seccomp filter; see wrap.rsp. The wrappers are weak, so that a
 * program's own --wrap of the same function wins.
 */
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "counters/sandbox.h"

#define WEAK __attribute__((weak))

/* What the linker is asked for, to take this file from the archive. */
const char profkeep_sandbox_anchor;

/* Both architectures pass these in registers, whether the callee is variadic or not. */
int __real_prctl(int option, ...);
long __real_syscall(long number, ...);
WEAK __attribute__((visibility("default"))) int __real_seccomp_load(void *context);

WEAK int __wrap_prctl(int option, long a, long b, long c, long d)
{
	int result = __real_prctl(option, a, b, c, d);

	if (option == PR_SET_SECCOMP && result >= 0)
		profkeep_sandbox_entered();
	return result;
}

WEAK long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (number != SYS_seccomp && number != SYS_prctl)
		return __real_syscall(number, a, b, c, d, e, f);

	long result = __real_syscall(number, a, b, c, d, e, f);

	if (result >= 0 && (number == SYS_prctl ? (int)a == PR_SET_SECCOMP
						: (unsigned)a <= SECCOMP_SET_MODE_FILTER))
		profkeep_sandbox_entered();
	return result;
}

WEAK int __wrap_seccomp_load(void *context)
{
	int result = __real_seccomp_load(context);

	if (result == 0)
		profkeep_sandbox_entered();
	return result;
}
