/* The bounds of functions, from .eh_frame. */
#pragma once

#include "toolchain/code/code.h"

/* Fills in `functions`. Code without unwind information belongs to no function. */
void frames_read(struct code *code);

/* More of what a function's record says. */
struct frame {
	struct function function;
	/* The starts of the functions whose records come before and after this record, or 0. */
	uint64_t previous, next;
	uint64_t lsda : 63; /* the address of its table of landing pads, or 0 */
	/* The stack already holds a frame at the first instruction, so no call leads there. */
	bool starts_in_frame : 1;
};

/* Lists the records by rising address. The caller frees `*out`. 0 or -ENOMEM. */
int frames_list(const struct elf_file *file, struct frame **out, size_t *out_count);

/* Reads a number in the format that the low four bits of `encoding`, a DW_EH_PE_ value, name. */
uint64_t frames_read_encoded(struct cursor *cursor, uint8_t encoding, size_t pointer_size);
