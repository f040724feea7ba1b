/*
 * Preloaded into profkeep, fails allocation number FAIL_ALLOCATION of its agent, and creates
 * the file "failed" when it does.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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

static int fails(void)
{
	if (__atomic_sub_fetch(&countdown, 1, __ATOMIC_RELAXED))
		return 0;
	close(creat("failed", 0666));
	errno = ENOMEM;
	return 1;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
	return fails() ? NULL : __libc_realloc(memory, size);
}
