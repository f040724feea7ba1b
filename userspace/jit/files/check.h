/*
 * `profkeep jit check`: finds what perf will reject or misread in the two kinds of file that a JIT
 * writes for it. A perf map is text, with the address, size and name of each function. A jitdump is
 * binary, and also has the code, its source lines, its unwind tables and the time it appeared.
 */
#pragma once

#include "base/cursor.h"

enum check_level {
	CHECK_NOTE,    /* perf copes */
	CHECK_WARNING, /* perf shows something wrong, or leaves it out */
	CHECK_ERROR,   /* perf fails, or ignores all that follows */
	CHECK_LEVELS,
};

/* One kind of problem: where it first occurs, and how often it does. */
struct check_problem {
	const char *kind; /* a fixed word, for scripts */
	enum check_level level;
	uint64_t place; /* a byte's offset in a jitdump, a line's number in a map */
	uint64_t count;
	char text[256];
};

#define CHECK_MAX_KINDS 40

struct check {
	bool is_dump;
	uint64_t function_count;
	struct check_problem problems[CHECK_MAX_KINDS]; /* sorted by place */
	size_t problem_count;
};

/*
 * Checks a file of either kind. It is taken for a jitdump if it has the magic number or its name
 * ends in ".dump". Problems go into `check`; the call fails only if the check could not be made.
 */
int check_file(struct cursor *file, struct check *check, struct error *error);

/* For check_dump() and check_map(): records a problem, or only counts it if its `kind` is known. */
void check_report(struct check *check, enum check_level level, const char *kind, uint64_t place,
		  const char *format, ...) _printf_(5);
/* The check for each format. Both return 0 or -ENOMEM. */
int check_dump(struct cursor *file, struct check *check);
int check_map(struct cursor *file, struct check *check);
