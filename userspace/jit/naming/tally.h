/* How well the samples of one program in one process came out. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct sample_counts {
	uint64_t all;
	/* Those with one, and with several, named functions of generated code in their stacks. */
	uint64_t with_named_frame;
	uint64_t with_named_frames;
	/* Those that were taken in generated code. The counts below are parts of this one. */
	uint64_t generated;
	uint64_t named;
	uint64_t named_by_map;
	uint64_t doubtful; /* a perf map has several names for the address, and one was guessed */
	uint64_t with_line;
	uint64_t with_stack; /* the function's caller is known */
};

struct process_tally {
	char name[16];
	struct sample_counts counts;
	/* Only for the handler in naming.h: the pid, and the executable files, each with a NUL. */
	uint32_t pid;
	const struct buffer *paths;
};
