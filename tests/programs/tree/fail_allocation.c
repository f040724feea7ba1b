/*
 * Preloaded into profkeep, fails allocation number FAIL_ALLOCATION of its agent, and creates
 * the file "failed" when it does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static long countdown;

__attribute__((constructor)) static void start(void)
{
	const char *number = getenv("FAIL_ALLOCATION");

	countdown = number ? strtol(number, NULL, 10) : 0;
	unsetenv("LD_PRELOAD");
}

/* These libraries do not check all of their allocations; docs/trust.md says what follows. */
static int is_unchecked(const void *caller)
{
	Dl_info file;

	return dladdr(caller, &file) &&
	       (strstr(file.dli_fname, "/libdw") || strstr(file.dli_fname, "/libcapstone"));
}

static int fails(const void *caller)
{
	if (__atomic_sub_fetch(&countdown, 1, __ATOMIC_RELAXED))
		return 0;
	if (is_unchecked(caller)) {
		__atomic_store_n(&countdown, 1, __ATOMIC_RELAXED);
		return 0;
	}
	close(creat("failed", 0666));
	errno = ENOMEM;
	return 1;
}

void *malloc(size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : __libc_realloc(memory, size);
}
