/*
 * The calls that a module makes for the interpreter. GCC compiles this file with --coverage, which
 * sends fork() and execve() through libgcov's wrappers. The functions have no counters, so that a
 * child can repeat every count of its parent. With clang's --coverage they have counters in half
 * of the builds, since only a counter that falls shows the reset of clang's wrappers.
 */
#include <unistd.h>

#include "part.h"

#ifndef UNCOUNTED
#define UNCOUNTED __attribute__((no_profile_instrument_function))
#endif

#ifdef WITH_LIBGCOV
#define STOCK_DUMP "__gcov_dump"
#define STOCK_WRITE "__gcov_dump"
#define STOCK_RESET "__gcov_reset"
#else
#define STOCK_DUMP "__llvm_profile_dump"
#define STOCK_WRITE "__llvm_profile_write_file"
#define STOCK_RESET "__llvm_profile_reset_counters"
#endif

void stock_dump(void) __asm__(STOCK_DUMP);
void stock_write(void) __asm__(STOCK_WRITE);
void stock_reset(void) __asm__(STOCK_RESET);

UNCOUNTED static pid_t call_fork(void)
{
	return fork();
}

UNCOUNTED static int call_exec(const char *path, char *const *arguments, char *const *environment)
{
	return execve(path, arguments, environment);
}

UNCOUNTED static void call_dump(void)
{
	stock_dump();
}

UNCOUNTED static void call_write(void)
{
	stock_write();
}

#ifdef RESETS
UNCOUNTED static void call_reset(void)
{
	stock_reset();
}
#else
#define call_reset NULL
#endif

const struct calls part_calls = {call_fork, call_exec, call_dump, call_write, call_reset};
