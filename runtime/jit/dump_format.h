/* The jitdump format, after Linux's tools/perf/Documentation/jitdump-specification.txt. */
#pragma once

#include <stdint.h>

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_VERSION 1
#define JITDUMP_FLAG_ARCH_TIMESTAMP 1

enum jitdump_type {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_LINES,
	JITDUMP_CLOSE,
	JITDUMP_UNWINDING,
	/* profkeep's own, which other readers skip. The low half is the version of its layout. */
	JITDUMP_INLINES = 0x706b0001,
};

struct jitdump_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
	uint32_t machine;
	uint32_t padding;
	uint32_t pid;
	uint64_t time_ns;
	uint64_t flags;
};

/* Starts every record; one of the bodies below follows. */
struct jitdump_prefix {
	uint32_t type;
	uint32_t size;
	uint64_t time_ns;
};

/*
 * Describes one function. Its name follows, and its code is the last `code_size` bytes of the
 * record. `index` is the code index: a unique number by which a move record refers to the load.
 */
struct jitdump_load {
	uint32_t pid;
	uint32_t tid;
	uint64_t vma;
	uint64_t address;
	uint64_t code_size;
	uint64_t index;
};

struct jitdump_move {
	uint32_t pid;
	uint32_t tid;
	uint64_t vma;
	uint64_t old_address;
	uint64_t address;
	uint64_t code_size;
	uint64_t index;
};

/* The source lines of the next load. `count` of struct jitdump_line follow. */
struct jitdump_lines {
	uint64_t address;
	uint64_t count;
};

/* Followed by the file's name. */
struct jitdump_line {
	uint64_t address;
	uint32_t line;
	uint32_t discriminator;
};

/*
 * A record of type JITDUMP_INLINES has the inlined calls of the next load. It starts with a struct
 * jitdump_lines. Each entry is followed by the file of the call, and then the callee's name.
 */
struct jitdump_inline {
	uint32_t offset;
	uint32_t size;
	uint32_t depth;
	uint32_t call_line;
};

/*
 * The unwind table of the next load. .eh_frame and then .eh_frame_hdr follow, `size` bytes in all.
 * perf maps `mapped_size` bytes for the table after the function's code.
 */
struct jitdump_unwinding {
	uint64_t size;
	uint64_t header_size;
	uint64_t mapped_size;
};

_Static_assert(sizeof(struct jitdump_header) == 40 && sizeof(struct jitdump_load) == 40 &&
		       sizeof(struct jitdump_move) == 48 && sizeof(struct jitdump_line) == 16,
	       "the layout is perf's");
