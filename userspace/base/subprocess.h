/*
 * Runs a tool, with no shell in between, and keeps what it prints.
 *
 * Add the words of the command line, and then either call subprocess_run(), or call
 * subprocess_start() and later subprocess_wait(). The tool's input is empty, and what it prints
 * goes to files in memory, so it never has to wait for the caller to read.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define SUBPROCESS_MAX_OUTPUT_BYTES (16ULL << 30)

/* Start it zeroed. */
struct subprocess {
	char **words; /* ends with NULL */
	size_t word_count;
	size_t word_capacity;
	bool failed;   /* a word could not be added; starting the tool reports that */
	int passed_fd; /* a descriptor that the tool inherits under the same number; 0 for none */
	int output_fd; /* takes the tool's output in place of `output`, such as a pipe; 0 for none
			*/
	bool ends_with_caller; /* it gets SIGTERM if the calling thread dies */

	pid_t pid;	/* 0 unless the tool has been started and not yet reaped */
	bool has_files; /* whether `files` are open */
	int files[3];	/* the tool's standard input, output and error */

	/* The results. Each buffer has a NUL after its last byte. */
	int wait_status;
	struct buffer output;
	struct buffer messages;
};

/* Kills the tool if it still runs. */
void subprocess_deinit(struct subprocess *tool);
/* Appends one word; the first is the program's path. */
void subprocess_add(struct subprocess *tool, const char *format, ...) _printf_(2);

/*
 * Runs the tool to its end, with `what` as the progress line (NULL for none). If the tool fails, so
 * does this function, and `error` quotes the end of the tool's messages. Returns -EINTR on Ctrl-C.
 */
int subprocess_run(struct subprocess *tool, const char *what, struct error *error);

/* Starts the tool, and returns at once. */
int subprocess_start(struct subprocess *tool, struct error *error);
/* Waits for the tool whatever signals come, and fills in the results. Any exit status gives 0. */
int subprocess_wait(struct subprocess *tool, struct error *error);
/* The same, but if the tool has failed, so does this function, as subprocess_run() would. */
int subprocess_finish(struct subprocess *tool, struct error *error);
/* For a caller that reaps all its children: pass on each result, before subprocess_wait(). */
void subprocess_handle_exit(struct subprocess *tool, pid_t pid, int wait_status);

/* The path of the executable file `name` on PATH, to free(); or NULL. */
char *subprocess_find_program(const char *name);
/*
 * Goes through the paths that execvp() would try for `name` if PATH were `directories` (NULL for
 * unset), and returns the first that `is_wanted` accepts, to free(); or NULL. A name with a slash
 * is its own only path.
 */
char *subprocess_search_path(const char *name, const char *directories,
			     bool (*is_wanted)(const char *path));
