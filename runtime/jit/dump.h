/*
 * Writes a jitdump: the binary file from which `perf inject` learns the name, code, source lines
 * and unwind table of each generated function. dump_format.h has the layout.
 *
 * The file must be named jit-PID.dump, but may be in any directory. So each jitdump gets a new
 * directory. That way the file is not shared with another session, another runtime, the program
 * before an exec, or an earlier process with this pid, and nobody can have planted a link in its
 * place.
 *
 * A kill can come at any instruction. perf stops reading at a record of size 0. So all the records
 * of a function are written with the size of the first left at 0, and that size is stored last.
 */
#pragma once

#include "file.h"
#include "function.h"

#define JIT_DUMP_DIRECTORY_PREFIX "profkeep-jit-"

struct jit_dump {
	struct jit_file file;
	void *marker;	/* the executable mapping by which perf learns of the file */
	uint32_t pid;	/* of the process that runs the code */
	bool is_remote; /* that process is not the caller */
};

/* `directory` is absolute. `pid` is 0 for this process. */
int jit_dump_open(struct jit_dump *dump, const char *directory, pid_t pid, bool plain);
/* Cuts the unused room off the file's end. Only for the process that opened the dump. */
void jit_dump_trim(struct jit_dump *dump);
void jit_dump_close(struct jit_dump *dump);

/*
 * Writes a function's lines, unwind table and code, which become visible to perf in one step. Sets
 * `*offset` to the value that the caller should store in function->dump_offset. A NULL `code`
 * writes zeros, and a `time_ns` of 0 means now.
 */
int jit_dump_load(struct jit_dump *dump, const struct jit_function *function, const void *code,
		  uint64_t time_ns, uint64_t *offset);
/* Like jit_dump_load(), but reads the function's code from the jitdump `source`. */
int jit_dump_reload(struct jit_dump *dump, const struct jit_function *function,
		    struct jit_dump *source, uint64_t *offset);
/* Records that a function has moved from `old_address` to its present address. */
int jit_dump_move(struct jit_dump *dump, const struct jit_function *function, uint64_t old_address);
