/* The frames that were found on one thread's stack, and the open calls that they stand for. */
#pragma once

#include "collect/open_calls.h"
#include "collect/unverified.h"

struct frame {
	struct binary *binary; /* NULL in the vDSO */
	uint64_t address;      /* `address` and `is_in_call` are as in struct call_site */
	bool is_in_call;
	bool is_uncounted; /* it is known to raise no counter, so its code need not be read */
	/* The canonical frame address: the stack pointer before the call. 0 when not known. */
	uint64_t cfa;
	bool has_selector; /* see struct graph_selector */
	uint8_t selector;
};

/* Why a walk went no further. */
enum walk_end {
	WALK_MISSING,	/* there was no stack to walk */
	WALK_WHOLE,	/* it reached the thread's outermost frame */
	WALK_CUT_SHORT, /* the copy of the stack ended, or the frames were too many */
	WALK_NO_FILE,	/* it led to code in no known file, such as a JIT's */
	WALK_NO_RULE,	/* it led to code without usable unwind tables */
};

/* A zeroed walk stands for a stack that is missing. */
struct walk {
	struct frame *frames; /* innermost first */
	size_t count, capacity;
	enum walk_end end;
	uint64_t reach; /* the outermost frame address that is known; or 0 */
};

void walk_deinit(struct walk *walk);
/* Drops the frames of files that are not instrumented, for a walk that is to be kept. */
void walk_keep_instrumented(struct walk *walk);

/*
 * Adds one thread's calls in instrumented files: 1 for each that is open at its `end`, and -1 for
 * each that was open at its `start`. `start` is NULL unless the thread began as a forked child.
 *
 * A call that is open at both must cancel. So where either walk is not whole, only the part of the
 * stack that both have reached is used, which is nothing if one is missing. 0 or -ENOMEM.
 */
int walk_add_calls(const struct walk *start, const struct walk *end, struct open_calls *calls);

/* Whether walk_add_calls() leaves nothing out. If it does, the process is unverified. */
static inline bool walks_are_whole(const struct walk *start, const struct walk *end)
{
	return end->end == WALK_WHOLE && (!start || start->end == WALK_WHOLE);
}

/* Why a walk that is not whole leaves its process unverified. */
enum unverified_reason walk_reason(const struct walk *walk, enum unverified_reason if_missing);

/* Adds `sign` for each of the innermost `count` frames that is in an instrumented file. */
int walk_add_frames(const struct walk *walk, size_t count, int64_t sign, struct open_calls *calls);
