/*
 * What debug information shows of a piece of a function's text: whether its code lies on the path
 * to an open call, or on the way on from there. Compilers move, share and drop most instructions,
 * but they keep calls in order.
 */
#pragma once

#include "toolchain/llvm/calls/onward.h"

struct llvm_evidence {
	bool has_code;
	bool has_call;
	bool is_on_path; /* the open call itself counts as on the path */
	bool has_call_on_path;
	bool is_ahead;
	bool has_call_ahead;
};

struct llvm_code_index {
	const struct llvm_frame *frame;
	uint64_t first, end; /* the positions that bound the function's own text */
	struct counts code;  /* of that text: indexes are positions, and values are instructions */
	bool *is_ahead;	     /* for each instruction */
};

/* 0 or -ENOMEM. Without positions in the frame, the index shows no code anywhere. */
int llvm_code_index_init(struct llvm_code_index *index, const struct llvm_frame *frame);
void llvm_code_index_deinit(struct llvm_code_index *index);
void llvm_code_index_set_way_on(struct llvm_code_index *index, const struct llvm_stretch *way);

struct llvm_evidence llvm_evidence_between(const struct llvm_code_index *index, uint64_t start,
					   uint64_t end);
/* Whether an instruction has finished on the path, or is the open call. */
bool llvm_is_on_path(const struct llvm_route *route, uint32_t instruction);

/* Whether a place is a region of code in the function's own file. */
static inline bool llvm_is_own_code(const struct llvm_places *places, size_t place)
{
	const struct llvm_region *region = places->items[place].region;

	return region->kind == LLVM_REGION_CODE && region->file == places->main_file;
}
