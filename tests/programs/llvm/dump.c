/*
 * Linked, uninstrumented, into a program or library. Writes its writable memory to PID.now at exit,
 * and to PID.inherited in a forked child: the load bias, then each segment's address, size and
 * bytes.
 */
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static void put(int fd, const void *bytes, size_t size)
{
	if (write(fd, bytes, size) != (ssize_t)size)
		abort();
}

static void dump(const char *suffix)
{
	const char *base = (const char *)&__ehdr_start;
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(base + __ehdr_start.e_phoff);
	char name[64];

	snprintf(name, sizeof(name), "%d.%s", getpid(), suffix);

	int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0666);
	uint64_t bias = __ehdr_start.e_type == ET_DYN ? (uintptr_t)base : 0;

	put(fd, &bias, sizeof(bias));
	for (int i = 0; i < __ehdr_start.e_phnum; i++) {
		uint64_t start = segments[i].p_vaddr & ~7ULL;
		uint64_t end = (segments[i].p_vaddr + segments[i].p_memsz + 7ULL) & ~7ULL;

		if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_W))
			continue;
		put(fd, (uint64_t[]){start, end - start}, 2 * sizeof(uint64_t));
		put(fd, (const void *)(uintptr_t)(bias + start), end - start);
	}
	close(fd);
}

static void dump_inherited(void)
{
	dump("inherited");
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, dump_inherited);
}

__attribute__((destructor)) static void dump_now(void)
{
	dump("now");
}
