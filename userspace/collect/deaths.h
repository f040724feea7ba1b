/*
 * Where a killed process was in its own code.
 *
 * The innermost frame is seldom the answer: a process that timed out usually stands in a system
 * call, below a library's wrapper that was inlined from a header. So a process's place is the
 * innermost position, inlined calls included, that lies in an instrumented file and not in a system
 * header, Rust's standard library or a crate from a registry. Failing that it is the innermost
 * position of any kind, and without debug information it is only a function's name.
 */
#pragma once

#include "collect/open_calls.h"

/*
 * Gives `process`, which a signal is killing, its place. `frames` are those of one thread that lie
 * in instrumented files, innermost first; their counts are not read.
 *
 * Call it before the process leaves the tree, in any order with tree_end(). A process keeps the
 * first place that it is given, so call it first for the thread that matters most: the one that
 * took the signal if it was a fault or abort(), or else the main thread. `process` may be NULL,
 * and `count` 0. A failure only leaves the process without a place.
 */
void deaths_note(struct collection *collection, struct process *process,
		 const struct open_call *frames, size_t count);
