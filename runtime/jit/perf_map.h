/*
 * /tmp/perf-PID.map, which every runtime in the process shares.
 *
 * Each user claims a stretch of the file by appending newlines, which readers skip, and stores its
 * lines over them. What others append lands after the stretch.
 */
#pragma once

#include "file.h"
#include "function.h"

struct jit_map {
	struct jit_file file;
	uint64_t last_line_ticks;
};

/* Close with jit_file_close(). */
int jit_map_open(struct jit_map *map, pid_t pid, bool plain);
int jit_map_add(struct jit_map *map, const struct jit_function *function);
