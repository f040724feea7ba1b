/* Finds what perf will reject or misread in a jitdump or a perf map. */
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

/* Tells the format by content, then by `file->name`. Fails only if it could not do the check. */
int check_file(struct cursor *file, struct check *check, struct error *error);

/* Records a problem, or counts it if its `kind` is known already. For the two checks below. */
void check_report(struct check *check, enum check_level level, const char *kind, uint64_t place,
		  const char *format, ...) _printf_(5);
/* The check for each format. Both return 0 or -ENOMEM. */
int check_dump(struct cursor *file, struct check *check);
int check_map(struct cursor *file, struct check *check);
