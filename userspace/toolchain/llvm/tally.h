/* The running total of an LLVM module. */
#pragma once

#include "toolchain/llvm/values.h"

/* Indexes of the toolchain's `variables`. */
enum llvm_variable {
	LLVM_PROFILE_FILE,
};

struct llvm_tally {
	struct tally base;
	struct llvm_module *module;
	/* Its file is to be mended (mender.h). The counters here always stay as counted. */
	bool mends;
	bool any_exit;	       /* a process has run from its start to its end */
	bool any_count;	       /* a sample has raised a counter */
	bool counts_elsewhere; /* a process was seen to be in continuous mode */
	uint64_t *counters;    /* 0 or 1 where they are single bytes */
	uint8_t *bitmaps;
	struct llvm_values values;
};

static inline struct llvm_tally *llvm_tally_of(const struct tally *tally)
{
	return CONTAINER_OF(tally, struct llvm_tally, base);
}

/* See struct toolchain. */
int llvm_tally_create(struct module *module, bool mend, struct tally **out, struct error *error);
int llvm_tally_clone(const struct tally *base, struct tally **out, struct error *error);
void llvm_tally_destroy(struct tally *base);
int llvm_tally_add(struct tally *base, const struct sample *sample, struct counts *added,
		   struct findings *findings, struct error *error);

/* Adds the module's counters and bitmaps in the form that a .profraw file has them. */
void llvm_tally_add_raw(struct llvm_tally *tally, struct cursor counters, const uint8_t *bitmaps);

/*
 * Adds a finding if the program ran to its end and counted nothing, although its main() is
 * instrumented. A program in continuous mode has its own finding instead.
 */
void llvm_tally_check_silence(const struct llvm_tally *tally, struct findings *findings);
