/*
 * One open call of one instrumented function: its mapping, and its share of the machine code.
 *
 * A function in the machine code holds several frames where calls were inlined. Each frame sees
 * only its own counters, and sees the code of an inlined callee at the position of the call.
 */
#pragma once

#include "toolchain/code/call_site.h"
#include "toolchain/llvm/module.h"
#include "toolchain/llvm/places.h"

#define LLVM_NO_COUNTER UINT32_MAX

/* What all the frames of a call site share. Instructions are numbered as in the graph. */
struct llvm_route {
	const struct call_site *site;
	const struct graph *graph;
	uint32_t block; /* these two hold the site's address */
	uint32_t instruction;
	/* For each instruction, its number from 1 among those that have finished; or 0. */
	uint32_t *order;
	uint32_t *instruction_of; /* for each increment */
};

struct llvm_frame {
	const struct llvm_route *route;
	size_t function;
	struct llvm_mapping mapping;
	struct llvm_places places;
	bool is_rust;
	uint64_t counters_address; /* of the function's first counter */
	/* For each increment of the graph, the function's own counter; or LLVM_NO_COUNTER. */
	uint32_t *counter_of;
	/*
	 * For each instruction, its llvm_position() in the function's own file; or 0. NULL when the
	 * debug information does not say where the call stands.
	 */
	uint64_t *positions;
	/* For each instruction, whether it is the frame's and has no line. NULL like `positions`.
	 */
	bool *lacks_line;
	uint64_t position; /* where the call stands; 0 when `positions` is NULL */
	struct counts *out;
};

/* The site must have a graph and a path. 0 or -ENOMEM. */
int llvm_route_init(struct llvm_route *route, const struct call_site *site);
void llvm_route_deinit(struct llvm_route *route);

void llvm_frame_deinit(struct llvm_frame *frame);

/*
 * Sets the counters among `terms` to what the path has added, and evaluates the other terms. An
 * amount that depends on data is taken as 0.
 */
void llvm_frame_count_path(const struct llvm_frame *frame, uint64_t *terms);
/* Fills `terms` so that two of them are equal only if they are the same sum of counters. */
void llvm_frame_fingerprint(const struct llvm_frame *frame, uint64_t *terms);

/* The first line below `line` that has an instruction of its own, or 0. */
uint32_t llvm_frame_next_line(const struct llvm_frame *frame, uint32_t line);

/* Records that the path has entered a place `entries` times, where its counters say `derived`. */
int llvm_frame_enter(const struct llvm_frame *frame, size_t place, int64_t entries,
		     int64_t derived);
/* Records that the path has entered a place, and has not reached its text from `line` on. */
int llvm_frame_cut(const struct llvm_frame *frame, size_t place, uint32_t line);
