/*
 * A session: one user of the library, with its functions and outputs. Start here for this folder.
 *
 * The library keeps its own copy of each registered function (function.h), and describes it to up
 * to three outputs: a jitdump (dump.h), a perf map (perf_map.h) and gdb's list (gdb.h).
 *
 * Fork is the hard part. perf reads the files by pid, so a child needs files of its own that hold
 * every function that it inherited. Making them at the child's first call would be too late: a
 * child can run inherited code and never call the library. So a session is in one of two states:
 *
 *   ready         The files belong to this process, and hold all of its functions.
 *   needs_files   After a fork. The fork handler makes the new files at once, with the code
 *                 from the parent's jitdump. If that fails, each later call tries again.
 *
 * A raw clone() runs no fork handler, and is noticed at the child's first call instead.
 */
#pragma once

#include "dump.h"
#include "handles.h"
#include "layout.h"
#include "perf_map.h"

struct profkeep_jit {
	struct profkeep_jit *next;
	uint32_t flags;
	pid_t pid; /* the process that runs the code; 0 for this process */
	bool needs_files;
	/* Functions are put in `layout` only once some unwind table needs a place. */
	bool has_layout;
	struct jit_pool pool;
	struct jit_handles handles;
	struct jit_layout layout;
	struct jit_map map;
	struct jit_dump dump;
	struct jit_dump inherited; /* the parent's jitdump, while `needs_files` */
	char directory[PATH_MAX];
};

/* All sessions. One lock guards them and gdb's list. */
extern struct profkeep_jit *jit_sessions;

/*
 * Take and release the library's lock, and preserve errno: jit_lock() returns errno, and
 * jit_unlock() puts it back and returns `result`. jit_lock() also notices a raw clone().
 */
int jit_lock(void);
int jit_unlock(int saved_errno, int result);

/* Opens the files that are not open, and writes the registered functions to them. */
int jit_session_open_files(struct profkeep_jit *jit);
/* The registered functions, oldest first, in an array to free(). */
int jit_session_list(const struct profkeep_jit *jit, struct jit_function ***functions,
		     size_t *count);
/* Removes a function from gdb's list and from the layout, and frees it. Leaves its handle alone. */
void jit_session_release(struct profkeep_jit *jit, struct jit_function *function);
