/*
 * Unwinding a copy of a thread's stack by the call frame information (CFI) in its files.
 *
 * A frame is reported only when a rule leads to it. The stack is never searched for words that look
 * like return addresses, since finished calls leave such words behind.
 */
#pragma once

#include "source/stack/builds.h"
#include "source/stack/thread_stack.h"
#include "source/stack/walk.h"

/* Start it zeroed. It caches what it reads, for all processes, in bounded memory. */
struct unwinder {
	struct code_files *files;
	struct builds builds; /* for mapped_code.c */
};

/* Where a run-time address lies. */
struct code_place {
	struct binary *binary; /* NULL for the vDSO and the gate */
	/* Run-time addresses less the file's own. For the vDSO, the address of its first page. */
	uint64_t bias;
	bool is_gate; /* the code through which the runtime's fork handlers are called */
};

/* How to find a process's code. `find` returns false for an address in no file that it knows. */
struct code_finder {
	bool (*find)(void *context, uint64_t address, struct code_place *out);
	void *context;
	struct code_cache *cache; /* says where the frames' selectors lie; may be NULL */
};

void unwinder_deinit(struct unwinder *unwinder);

/*
 * Keeps any file, instrumented or not, in case it is removed before a stack leads into it; see
 * collect/keeping.h. Only the latest files are kept. Any other is opened by `binary->path`, if that
 * still leads to the same file.
 */
void unwinder_hold(struct unwinder *unwinder, const struct binary *binary, int fd);
/* Drops each binary that has `is_doomed`. */
void unwinder_forget_doomed(struct unwinder *unwinder);

/* For a finder: whether one of the file's own addresses lies in an executable segment. */
bool unwinder_has_code(struct unwinder *unwinder, const struct binary *binary, uint64_t address);
/* For a finder: the bias of a file whose executable page at `offset` is mapped at `address`. */
bool unwinder_find_bias(struct unwinder *unwinder, const struct binary *binary, uint64_t offset,
			uint64_t address, uint64_t *bias);

/* Replaces the content of `out`, which may be zeroed. After -ENOMEM the walk is cut short. */
int unwinder_walk(struct unwinder *unwinder, const struct thread_stack *stack,
		  const struct code_finder *finder, struct walk *out);
