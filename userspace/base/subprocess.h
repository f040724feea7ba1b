/* Runs other programs, with no shell in between, and keeps what they print. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define SUBPROCESS_MAX_OUTPUT_BYTES (16ULL << 30)

/* Start it zeroed. A failed allocation is sticky, and is reported on running. */
struct subprocess {
	char **words; /* ends with NULL */
	size_t word_count;
	size_t word_capacity;
	bool failed;
	struct buffer input;
	/* Once it has run. Each has a NUL after its last byte. */
	struct buffer output;
	struct buffer messages;
	/* While it runs. */
	pid_t pid;
	int files[3];
};

void subprocess_deinit(struct subprocess *job);
/* Appends one word; the first is the program's path. */
void subprocess_add(struct subprocess *job, const char *format, ...) _printf_(2);

/* A batch of jobs, of which as many run at once as there are processors. */
struct subprocess_batch {
	const char *what; /* for the progress line; NULL for none */
	size_t count;
	/* Fills in the words of a job, or leaves them empty to skip it. */
	int (*prepare)(void *context, size_t index, struct subprocess *job, struct error *error);
	/* Takes the result of a job that exited with 0. May be NULL. */
	int (*finish)(void *context, size_t index, struct subprocess *job, struct error *error);
	void *context;
};

/* Both fail when a job does, with the end of its messages; and with -EINTR on Ctrl-C. */
int subprocess_run_batch(const struct subprocess_batch *batch, struct error *error);
int subprocess_run(struct subprocess *job, const char *what, struct error *error);

/* The path of a program on PATH, to free(); or NULL. */
char *subprocess_find_program(const char *name);
