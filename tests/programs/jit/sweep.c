/*
 * Fails the Nth allocation or system call of the JIT library, for every N, each in a process of its
 * own. The library's references to those functions are renamed to the faulty_ ones here.
 *
 * Prints "run PID" and then "ok PID NAME" for each registration that succeeded.
 */
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "expect.h"

static enum {
	ONCE,
	FROM_THEN_ON,
	INTERRUPTED,
	SHORT
} mode;
static long *calls; /* shared with children */
static long failing_call, live_blocks;
static const char *object_path;

static bool strikes(void)
{
	long call = ++*calls;

	return mode == FROM_THEN_ON ? call >= failing_call : call == failing_call;
}

static bool fails(int code)
{
	if (mode == SHORT || !strikes())
		return false;
	errno = mode == INTERRUPTED ? EINTR : code;
	return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FAULTY(type, name, failure, code, parameters, ...)                                         \
	type faulty_##name parameters                                                              \
	{                                                                                          \
		return fails(code) ? failure : name(__VA_ARGS__);                                  \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
FAULTY(int, open, -1, EMFILE, (const char *a, int b, int c), a, b, c)
FAULTY(int, fcntl, -1, EMFILE, (int a, int b, int c), a, b, c)
FAULTY(int, fstat, -1, EIO, (int a, struct stat *b), a, b)
FAULTY(int, lstat, -1, EIO, (const char *a, struct stat *b), a, b)
FAULTY(int, fstatfs, -1, EIO, (int a, struct statfs *b), a, b)
FAULTY(int, ftruncate, -1, EIO, (int a, off_t b), a, b)
FAULTY(int, getrlimit, -1, EPERM, (int a, struct rlimit *b), a, b)
FAULTY(int, link, -1, EPERM, (const char *a, const char *b), a, b)
FAULTY(int, rename, -1, EIO, (const char *a, const char *b), a, b)
FAULTY(int, unlink, -1, EIO, (const char *a), a)
FAULTY(int, rmdir, -1, EIO, (const char *a), a)
FAULTY(int, madvise, -1, EFAULT, (void *a, size_t b, int c), a, b, c)
FAULTY(int, pthread_atfork, ENOMEM, 0, (void (*a)(void), void (*b)(void), void (*c)(void)), a, b, c)
FAULTY(off_t, lseek, -1, EIO, (int a, off_t b, int c), a, b, c)
FAULTY(ssize_t, read, -1, EIO, (int a, void *b, size_t c), a, b, c)
FAULTY(ssize_t, pread, -1, EIO, (int a, void *b, size_t c, off_t d), a, b, c, d)
FAULTY(ssize_t, process_vm_readv, -1, ESRCH,
       (pid_t a, struct iovec *b, long c, struct iovec *d, long e, long f), a, b, c, d, e, f)
FAULTY(long, syscall, -1, ENOSYS, (long a, long b, long c, long d, long e, long f), a, b, c, d, e, f)
FAULTY(char *, mkdtemp, NULL, ENOSPC, (char *a), a)
FAULTY(char *, realpath, NULL, ENOMEM, (const char *a, char *b), a, b)
FAULTY(void *, mmap, MAP_FAILED, ENOMEM,
       (void *a, size_t b, int c, int d, int e, off_t f), a, b, c, d, e, f)
FAULTY(void *, tsearch, NULL, ENOMEM,
       (void *a, void **b, int (*c)(const void *, const void *)), a, b, c)
/* clang-format on */

void *faulty_realloc(void *block, size_t size)
{
	if (fails(ENOMEM))
		return NULL;
	live_blocks += !block;
	return realloc(block, size);
}

void *faulty_malloc(size_t size)
{
	return faulty_realloc(NULL, size);
}

void *faulty_calloc(size_t count, size_t size)
{
	void *block = faulty_malloc(count * size);

	return block ? memset(block, 0, count * size) : NULL;
}

void faulty_free(void *block)
{
	live_blocks -= !!block;
	free(block);
}

ssize_t faulty_pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	struct iovec some = {parts->iov_base, parts->iov_len < 9 ? 1 : 9};

	if (fails(ENOSPC))
		return -1;
	if (mode == SHORT && strikes()) {
		parts = &some;
		count = 1;
	}
	return offset < 0 ? writev(fd, parts, count) : pwritev(fd, parts, count, offset);
}

ssize_t faulty_writev(int fd, const struct iovec *parts, int count)
{
	return faulty_pwritev(fd, parts, count, -1);
}

static bool succeeded(int r, const char *name)
{
	TRUE(r <= 0);
	TRUE(mode != SHORT || !r);
	if (!r && name)
		printf("ok %d %s\n", getpid(), name);
	return !r;
}

static void use_in_child(struct profkeep_jit *jit)
{
	pid_t child = fork();

	if (!child) {
		printf("run %d\n", getpid());
		succeeded(add(jit, "child", 0x9000, NULL), "child");
		profkeep_jit_close(jit);
		EXPECT(live_blocks, 0);
		_exit(0);
	}
	await_success(child);
}

static void use_library(void)
{
	struct profkeep_jit_function batch[] = {pretend_in_full("second", 0x2000),
						pretend_in_full("third", 0x2020)};
	profkeep_jit_handle first = 0, handles[2] = {0}, object;
	struct profkeep_jit *jit;
	size_t size;
	void *content = read_whole(object_path, &size);

	if (succeeded(try_open(FILES | PROFKEEP_JIT_GDB, ".", &jit), NULL)) {
		succeeded(add(jit, "first", 0x1000, &first), "first");
		succeeded(profkeep_jit_register_batch(jit, batch, 2, handles), "third");
		succeeded(profkeep_jit_move(jit, first, 0x3000), NULL);
		succeeded(profkeep_jit_move(jit, handles[0], 0x4000), NULL);
		succeeded(profkeep_jit_unregister(jit, handles[1]), NULL);
		use_in_child(jit);
		succeeded(add(jit, "last", 0x5000, NULL), "last");
		profkeep_jit_close(jit);
	}
	if (succeeded(try_open(PROFKEEP_JIT_GDB | PROFKEEP_JIT_MAP, NULL, &jit), NULL)) {
		if (succeeded(profkeep_jit_register_object(jit, content, size, &object), NULL))
			OK(profkeep_jit_unregister(jit, object));
		profkeep_jit_close(jit);
	}
	free(content);
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 64; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

int main(int argc, char **argv)
{
	EXPECT(argc, 3);
	mode = strtol(argv[1], NULL, 10);
	object_path = argv[2];
	calls = mmap(NULL, sizeof(*calls), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	TRUE(calls != MAP_FAILED);
	setvbuf(stdout, NULL, _IOLBF, 0);
	do {
		*calls = 0;
		failing_call++;

		pid_t child = fork();

		if (!child) {
			int descriptors = count_descriptors();

			printf("run %d\n", getpid());
			unlink(map_path());
			use_library();
			EXPECT(live_blocks, 0);
			EXPECT(count_descriptors(), descriptors);
			_exit(0);
		}
		await_success(child);
	} while (*calls >= failing_call);
	return 0;
}
