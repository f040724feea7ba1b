/* Reads a jitdump from any writer, and stops where perf would stop. */
#pragma once

#include "base/cursor.h"
#include "runtime/jit/dump_format.h"

#define JITDUMP_MAX_BYTES (16ULL << 30)
/* What V8 and LLVM add to the address of each line, for the sake of perf before 5.9. */
#define JITDUMP_LINE_SHIFT 0x40
#define JITDUMP_MAX_LINE_LEAD 4096

struct dump_record {
	size_t offset;
	struct jitdump_prefix prefix;
	struct cursor body;
};

struct dump_load {
	struct jitdump_load fields;
	const char *name;
	const void *code;
};

/* Reads the header. -EBADMSG, with the reason, when it would make `perf inject` fail. */
int dump_read_header(struct cursor *dump, struct jitdump_header *header, struct error *error);
/* Reads the next record. False where perf would stop, with `dump` left at that place. */
bool dump_read_record(struct cursor *dump, struct dump_record *record);
/* Reads the body of a load. False if it has no name, or no room for its code. */
bool dump_read_load(struct cursor body, struct dump_load *load);
/* Reads one entry of a record of lines. Returns its file's name, or NULL. */
const char *dump_read_line(struct cursor *body, struct jitdump_line *line);

/*
 * Whether a table's first entry, at this offset from its function, lies a little before that. So
 * does Erlang's, and perf gives its line to the start of the function.
 */
static inline bool dump_line_leads(uint64_t offset)
{
	return offset && -offset <= JITDUMP_MAX_LINE_LEAD;
}

/* Guesses whether the writer added JITDUMP_LINE_SHIFT to every line of the remaining records. */
bool dump_lines_are_shifted(struct cursor dump);

/* The pid in a path that ends in jit-PID.dump, or 0. */
uint32_t dump_path_pid(const char *path);
