/*
 * Unwind information, in the format of .eh_frame. An FDE (frame description entry) says how to
 * unwind one function. It refers to a CIE (common information entry) for what functions have in
 * common. The library keeps only those parts of a JIT's CIE and FDE that do not depend on where the
 * code or the table lies, and writes new entries from them for perf and for gdb.
 */
#pragma once

#include "bytes.h"

struct jit_frame {
	uint8_t version; /* of the CIE; 0 for no frame */
	bool is_signal;
	struct jit_reader factors; /* code and data alignment, return address register */
	struct jit_reader cie_program;
	struct jit_reader fde_program;
};

/* A walk over an .eh_frame section that is loaded at `address`. Start with `offset` 0. */
struct jit_frame_walk {
	struct jit_reader section;
	uint64_t address;
	size_t offset;
};

/*
 * Reads the next FDE into `frame`, and the address of its code. Returns 1 on success, 0 at the end
 * of the section, or -EBADMSG.
 */
int jit_frame_next(struct jit_frame_walk *walk, struct jit_frame *frame, uint64_t *code_address);
/*
 * Finds the FDE for `code_address`. If `eh_frame` has just one FDE, that FDE is taken whatever its
 * address. 0 or -EBADMSG.
 */
int jit_frame_find(const void *eh_frame, size_t size, uint64_t code_address,
		   struct jit_frame *frame);

/* Writes a CIE and an FDE with absolute addresses. */
void jit_frame_put(struct jit_writer *out, const struct jit_frame *frame, uint64_t address,
		   uint32_t code_size);

/*
 * The same with relative addresses, for entries that lie `distance` bytes after the code's start.
 * Returns the FDE's offset from the CIE.
 */
size_t jit_frame_put_relative(struct jit_writer *out, const struct jit_frame *frame,
			      uint32_t distance, uint32_t code_size);
/*
 * Writes the start of an .eh_frame_hdr that follows an .eh_frame of `frames_size` bytes. The caller
 * adds `count` pairs of 4-byte offsets from the header: of a function, and of its FDE.
 */
void jit_frame_put_header(struct jit_writer *out, uint32_t frames_size, uint32_t count);

#define JIT_FRAME_HEADER_BYTES 20
/* Writes an .eh_frame and its .eh_frame_hdr, to lie `distance` bytes after the code's start. */
void jit_frame_put_table(struct jit_writer *out, const struct jit_frame *frame, uint32_t distance,
			 uint32_t code_size);
