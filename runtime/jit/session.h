/* One user of the library: its outputs, and how they are kept right across fork. */
#pragma once

#include "dump.h"
#include "handles.h"
#include "layout.h"
#include "perf_map.h"

struct profkeep_jit {
	struct profkeep_jit *next;
	uint32_t flags;
	pid_t pid; /* 0 for this process */
	/* The files are not yet this process's own, with all its functions in them. */
	bool needs_files;
	/* Functions are put in `layout` only once some unwind table needs a place. */
	bool has_layout;
	struct jit_pool pool;
	struct jit_handles handles;
	struct jit_layout layout;
	struct jit_map map;
	struct jit_dump dump;
	struct jit_dump inherited; /* the parent's, until its functions are copied */
	char directory[PATH_MAX];
};

/* All sessions. One lock guards them and gdb's list. */
extern struct profkeep_jit *jit_sessions;

/* jit_lock() returns errno, for jit_unlock() to put back. jit_unlock() returns `result`. */
int jit_lock(void);
int jit_unlock(int saved_errno, int result);

/* Call when `needs_files`. */
int jit_session_open_files(struct profkeep_jit *jit);
/* The registered functions, oldest first, in an array to free(). */
int jit_session_list(const struct profkeep_jit *jit, struct jit_function ***functions,
		     size_t *count);
/* Takes a function out of everything but the handles, and frees it. */
void jit_session_release(struct profkeep_jit *jit, struct jit_function *function);
