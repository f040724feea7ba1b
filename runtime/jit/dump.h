/*
 * A jitdump. perf finds one in any directory, so each gets a new one: then nothing is shared with
 * another user of the library, another runtime, the program before an exec, or a process that once
 * had this pid, and nobody can have planted a link.
 */
#pragma once

#include "file.h"
#include "function.h"

#define JIT_DUMP_DIRECTORY_PREFIX "profkeep-jit-"

struct jit_dump {
	struct jit_file file;
	void *marker; /* the executable mapping by which perf learns of the file */
	uint32_t pid; /* of the process that runs the code */
	bool is_remote;
};

/* `directory` is absolute. `pid` is 0 for this process. */
int jit_dump_open(struct jit_dump *dump, const char *directory, pid_t pid, bool plain);
/* Cuts the filler off. Only for the process that opened the dump. */
void jit_dump_trim(struct jit_dump *dump);
void jit_dump_close(struct jit_dump *dump);

/*
 * Publishes lines, unwinding and code in one step, and gives the function's `dump_offset`. `code`
 * is NULL for zeros, `time_ns` 0 for now.
 */
int jit_dump_load(struct jit_dump *dump, const struct jit_function *function, const void *code,
		  uint64_t time_ns, uint64_t *offset);
/* The same, with the code that `source` has for the function. */
int jit_dump_reload(struct jit_dump *dump, const struct jit_function *function,
		    struct jit_dump *source, uint64_t *offset);
int jit_dump_move(struct jit_dump *dump, const struct jit_function *function, uint64_t old_address);
