/*
 * Where a killed process was in its own code.
 *
 * The innermost frame is seldom the answer: a process that timed out usually stands in a system
 * call, below a library's wrapper that was inlined from a header. So a thread's place is the
 * innermost position, inlined calls included, that lies in a function with counters and not in a
 * system header, Rust's standard library or a downloaded crate. Failing that it is the best
 * position that there is, and without debug information it is only a function's name.
 *
 * Nor is the main thread always the answer: Rust's test harness waits there, while each test has a
 * thread of its own. So the thread with the best place speaks for the process, and the main thread
 * only wins a tie. But a crash is always placed in the thread that crashed.
 */
#pragma once

#include "collect/open_calls.h"

struct dying_thread {
	/* Its frames that lie in instrumented files, innermost first. Their counts are not read. */
	const struct open_call *frames;
	size_t count;
	bool is_main;
	bool took_signal; /* the signal came to this very thread */
};

/*
 * Call it for each thread of a process that a signal is killing, in any order, before the process
 * leaves the tree. `process` may be NULL. A failure only leaves the process without a place.
 */
void deaths_note(struct collection *collection, struct process *process,
		 const struct dying_thread *thread);
