/*
 * Writes the perf map, /tmp/perf-PID.map: a text file with the address, size and name of each
 * function. Every runtime in the process shares this file.
 *
 * A session cannot map the file's end and store there, since other runtimes append to the file too.
 * So it claims a stretch of the file by appending newlines, which readers skip, and stores its
 * lines over those newlines. What others append lands after the stretch.
 *
 * Some runtimes truncate the file, after which a store would raise SIGBUS. So the file's size is
 * checked after any pause between two lines. Once the file has shrunk, each line is one write().
 */
#pragma once

#include "file.h"
#include "function.h"

struct jit_map {
	struct jit_file file;
	uint64_t last_line_ticks; /* when the last line was stored */
};

/* Close with jit_file_close(). */
int jit_map_open(struct jit_map *map, pid_t pid, bool plain);
int jit_map_add(struct jit_map *map, const struct jit_function *function);
