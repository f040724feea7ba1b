/* What a call does to its caller: whether it comes back, and which registers it changes. */
#pragma once

#include "toolchain/code/graph/image.h"

enum returning {
	RETURNS_PERHAPS,
	RETURNS_SURELY, /* it has a return instruction, so no compiler took it for noreturn */
	RETURNS_NEVER,
};

struct callee {
	uint64_t address; /* 0 unless it is a function of this file */
	/*
	 * Registers, as bits of their numbers. GCC keeps values in any register that a function of
	 * the same file leaves alone, whatever the calling convention says.
	 */
	uint32_t clobbers, vector_clobbers;
	uint8_t returns;    /* enum returning */
	bool is_atomic_add; /* arm64's __aarch64_ldadd8_relax() and its kin */
	bool is_examined;   /* in the image's cache */
};

struct callee callee_unknown(const struct image *image);
/* Both add to `*work` what it costs to examine functions. */
struct callee callee_at(struct image *image, uint64_t address, uint64_t *work);
/* The function that the dynamic linker's pointer at `slot` leads to. */
struct callee callee_in_slot(struct image *image, uint64_t slot, uint64_t *work);
