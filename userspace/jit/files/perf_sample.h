/* The parts of a sample that say where a program was, and which functions had called it. */
#pragma once

#include "jit/files/perf_data.h"

/* On x86-64 and arm64 the kernel has the upper half of the addresses. So do a chain's marks. */
#define FIRST_KERNEL_ADDRESS (1ULL << 63)

/* How a recording shows callers: perf's --call-graph. */
enum stack_method {
	STACKS_NONE,
	STACKS_FRAME_POINTERS, /* the kernel follows them, and lists the return addresses */
	STACKS_COPIED,	       /* "dwarf": each sample has a copy of the stack's top */
	STACKS_BRANCHES,       /* "lbr": the processor lists the calls */
};

struct perf_sample {
	struct perf_origin origin;
	uint64_t ip; /* 0 unless the program itself was running, rather than the kernel */
	/* The program's addresses, 8 bytes each, innermost first. The first is where it was. */
	struct cursor chain;
	struct cursor branches; /* struct perf_branch_entry */
	/* The program's registers, or zeros; and the copy of its stack from `stack_pointer` on. */
	uint64_t program_counter;
	uint64_t stack_pointer;
	uint64_t frame_pointer;
	uint64_t link_register;
	struct cursor stack;
};

enum stack_method perf_data_stack_method(const struct perf_data *data);

/*
 * Reads a sample, or the callers that the kernel sent later for one. False for any other record.
 * Parts that are missing or damaged are empty.
 */
bool perf_sample_read(const struct perf_data *data, const struct perf_record *record,
		      struct perf_sample *sample);

/* The return address above the frame pointer in the copy of the stack, or 0. */
uint64_t perf_sample_return_address(const struct perf_sample *sample);
