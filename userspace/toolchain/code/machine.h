/* What references.c needs to know of an instruction set. */
#pragma once

#include "toolchain/code/code.h"

/* A target, and the list to which the references to it are appended. */
struct search {
	uint64_t target;
	struct references *out;
};

struct machine {
	/* Appends every instruction of the file that may name `target`, not through a slot. */
	void (*find)(struct code *code, uint64_t target, struct references *out);
	/* The same for several targets in one pass over the file. May be NULL. */
	void (*find_all)(struct code *code, const struct search *searches, size_t count);
	/* Appends the addresses that a function's instructions may name, in their order. */
	void (*list)(struct code *code, struct function function, struct references *out);
	/* The slot that a stub of the procedure linkage table at `address` jumps through, or 0. */
	uint64_t (*slot_of_stub)(struct code *code, uint64_t address);
};

extern const struct machine machine_x86, machine_arm64;
