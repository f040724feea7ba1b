/*
 * Reads what `perf script` prints, one sample at a time. perf quotes nothing, so the name of a
 * thread, a function or a file can hold spaces, parentheses and even newlines. The reader goes by
 * the fields that have a fixed form: the time, the address and the offset in the function.
 *
 *     node  1234.000000001:     500250 cpu-clock:
 *             1a2b JS:*fib /app.js:1:13+0x2b (/perf.data.jit/1/jitted-7-1.so)
 *             ...
 *
 * A blank line ends the frames. An event without stacks has its one frame on the first line.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

/* What `perf script --ns --no-inline --fields` must be given. */
#define SCRIPT_FIELDS "comm,time,period,event,ip,sym,symoff,dso"

struct script_sample {
	const char *thread;
	const char *event;
	uint64_t period; /* how many of the events the sample stands for */
};

struct script_frame {
	/* In the process or in the file, depending on perf's version. */
	uint64_t address;
	const char *symbol; /* NULL if perf has no name */
	const char *file;   /* NULL if the address is in no mapping */
};

/* Start it zeroed, with the first two fields set. */
struct script_reader {
	FILE *input;
	/* The paths that hold a newline, each with a NUL. A line of one can look like a whole
	 * frame. */
	const struct buffer *multiline_paths;
	enum {
		SCRIPT_BETWEEN_SAMPLES,
		SCRIPT_AT_ONLY_FRAME,
		SCRIPT_IN_STACK
	} state;
	char *line;
	size_t line_capacity;
	struct buffer heading; /* the texts of the present sample */
	struct buffer frame;   /* those of the present frame */
};

void script_reader_deinit(struct script_reader *reader);

/*
 * These return 1, or 0 when there is no more, or a negative errno. After each sample, read all its
 * frames, which come innermost first. The texts last until the same function is called again.
 */
int script_reader_next_sample(struct script_reader *reader, struct script_sample *sample,
			      struct error *error);
int script_reader_next_frame(struct script_reader *reader, struct script_frame *frame,
			     struct error *error);
