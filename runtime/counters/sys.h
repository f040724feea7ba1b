/*
 * System calls and string helpers that bypass libc.
 *
 * This code runs inside programs that mock libc with --wrap, and under sanitizers that intercept
 * it. Going straight to the kernel avoids the mocks and the sanitizers, leaves errno alone, is no
 * cancellation point, and is safe in the child of a fork. Calls return a negative errno on failure.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

static inline size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Tells threads apart as pthread_self() does, and stays the same in a forked child. */
static inline uintptr_t sys_thread(void)
{
	uintptr_t pointer;

#ifdef __aarch64__
	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#else
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#endif
	return pointer;
}

static inline long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
#elif defined(__aarch64__)
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
			 x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
			 x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
#else
#error "the runtime supports x86-64 and arm64"
#endif
}

/* sys(name, ...) makes the system call `name`, with 0 for each argument that is left out. */
#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
	sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define sys(name, ...) SYS_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Like sys(), but repeats a call that a signal has interrupted. */
#define sys_retry(...)                                                                             \
	({                                                                                         \
		long result_;                                                                      \
		do                                                                                 \
			result_ = sys(__VA_ARGS__);                                                \
		while (result_ == -EINTR);                                                         \
		result_;                                                                           \
	})

static inline int sys_open(const char *path)
{
	return sys_retry(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static inline void sys_close(const int *fd)
{
	if (*fd >= 0)
		sys(close, *fd);
}
#define _cleanup_close_ __attribute__((cleanup(sys_close)))

/* Reads until `size` bytes or the end of the file, and returns how many. */
static inline long sys_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	for (long got = 1; got && done < size; done += got) {
		got = sys_retry(pread64, fd, (char *)data + done, size - done, offset + done);
		if (got < 0)
			return got;
	}
	return done;
}

static inline int sys_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		long put = sys_retry(pwrite64, fd, (const char *)data + done, size - done,
				     offset + done);

		if (put <= 0)
			return put < 0 ? put : -EIO;
		done += put;
	}
	return 0;
}

/*
 * Maps readable and writable memory: shared from `fd`, or private and zeroed if `fd` is -1. Unless
 * `at` is NULL, the mapping replaces whatever is at that address. Returns NULL on failure.
 */
static inline void *sys_map(void *at, size_t size, int fd, uint64_t offset)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	long address = sys(mmap, at, size, PROT_READ | PROT_WRITE, flags | (at ? MAP_FIXED : 0), fd,
			   offset);

	return address < 0 ? NULL : (void *)address;
}

static inline size_t text_length(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

/* What follows `prefix` in `text`, or NULL. */
static inline const char *text_after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

/* Copies `text` with its NUL, and returns the place of that NUL. */
static inline char *text_put(char *out, const char *text)
{
	while ((*out = *text++))
		out++;
	return out;
}

/* Writes `value`, padded with zeros to `least_digits`, and a NUL. Returns the place of the NUL. */
static inline char *text_put_number(char *out, uint64_t value, unsigned base, int least_digits)
{
	int digits = 1;

	for (uint64_t rest = value / base; rest || digits < least_digits; rest /= base)
		digits++;
	for (int i = digits - 1; i >= 0; i--, value /= base)
		out[i] = "0123456789abcdef"[value % base];
	out[digits] = '\0';
	return out + digits;
}

/* FNV-1a. */
static inline uint64_t text_hash(const char *text)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *text; text++)
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
	return hash;
}

/* Reads the digits at *text, and steps over them. */
static inline uint64_t text_take_number(const char **text, unsigned base)
{
	for (uint64_t value = 0;; ++*text) {
		unsigned digit = **text >= 'a' ? **text - 'a' + 10 : **text - '0';

		if (digit >= base || (**text < 'a' && digit > 9))
			return value;
		value = value * base + digit;
	}
}

/* The "NAME=value" string of the environment, or NULL. */
static inline const char *environment_entry(const char *name)
{
	extern char **environ;

	for (char **entry = environ; entry && *entry; entry++) {
		const char *rest = text_after(*entry, name);

		if (rest && *rest == '=')
			return *entry;
	}
	return NULL;
}

static inline const char *environment_value(const char *name)
{
	const char *entry = environment_entry(name);

	return entry ? entry + text_length(name) + 1 : NULL;
}
