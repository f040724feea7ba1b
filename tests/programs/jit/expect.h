/* What the JIT library's test programs share. They use only libc, to suit musl and arm64. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <profkeep/jit.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FILES (PROFKEEP_JIT_MAP | PROFKEEP_JIT_DUMP)

#define EXPECT(value, wanted) expect(value, wanted, #value, __FILE__, __LINE__)
#define OK(value) EXPECT(value, 0)
#define TRUE(value) EXPECT(!!(value), 1)

static inline void expect(long value, long wanted, const char *text, const char *file, int line)
{
	if (value == wanted)
		return;
	fprintf(stderr, "%s:%d: %s is %ld, not %ld\n", file, line, text, value, wanted);
	_exit(1);
}

/* A CIE and an FDE with native addresses, for a function that leaves the stack alone. */
static const unsigned char plain_frame[] = {
	16, 0, 0,  0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1, 0, 0, 20, 0,
	0,  0, 24, 0, 0, 0, 0, 0, 0, 0, 0, 0,	 0,  0,	   0, 0, 0,    0, 0, 0, 0,  0};

/* A function that is never run. Its code is a ramp: 0, 1, 2 and so on. */
static inline struct profkeep_jit_function pretend(const char *name, uint64_t address)
{
	static const char ramp[] = {0,	1,  2,	3,  4,	5,  6,	7,  8, 9,
				    10, 11, 12, 13, 14, 15, 16, 17, 18};

	return (struct profkeep_jit_function){
		.struct_size = sizeof(struct profkeep_jit_function),
		.name = name,
		.address = address,
		.size = sizeof(ramp),
		.code = ramp,
	};
}

static inline struct profkeep_jit_function pretend_in_full(const char *name, uint64_t address)
{
	static const struct profkeep_jit_line lines[] = {
		{0, 10, "a.src"}, {4, 12, NULL}, {9, 3, "b.src"}};
	struct profkeep_jit_function function = pretend(name, address);

	function.lines = lines;
	function.line_count = COUNT(lines);
	function.eh_frame = plain_frame;
	function.eh_frame_size = sizeof(plain_frame);
	return function;
}

static inline struct profkeep_jit_function pretend_with_inlines(const char *name, uint64_t address)
{
	static const struct profkeep_jit_inline calls[] = {{4, 12, 0, 11, "a.src", "outer"},
							   {9, 7, 1, 13, "a.src", "inner"},
							   {16, 3, 0, 14, "a.src", "two\nlines"}};
	struct profkeep_jit_function function = pretend_in_full(name, address);

	function.inlines = calls;
	function.inline_count = COUNT(calls);
	return function;
}

static inline int add(struct profkeep_jit *jit, const char *name, uint64_t address,
		      profkeep_jit_handle *handle)
{
	struct profkeep_jit_function function = pretend(name, address);

	return profkeep_jit_register(jit, &function, handle);
}

static inline int try_open(uint32_t flags, const char *directory, struct profkeep_jit **jit)
{
	struct profkeep_jit_options options = {sizeof(options), flags, 0, directory};

	return profkeep_jit_open(&options, jit);
}

static inline struct profkeep_jit *open_jit(uint32_t flags)
{
	struct profkeep_jit *jit;

	OK(try_open(flags, NULL, &jit));
	return jit;
}

static inline void await_success(pid_t child)
{
	int status;

	EXPECT(waitpid(child, &status, 0), child);
	OK(status);
}

/* To free(). */
static inline void *read_whole(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re");

	TRUE(file && fseek(file, 0, SEEK_END) == 0);
	*size = ftell(file);

	char *content = calloc(1, *size + 1);

	rewind(file);
	TRUE(content && fread(content, 1, *size, file) == *size);
	fclose(file);
	return content;
}

static inline const char *map_path(void)
{
	static char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return path;
}
