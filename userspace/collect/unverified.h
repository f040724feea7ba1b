/*
 * The note for processes whose open calls (see toolchain/adjustments.h) are not all known.
 *
 * Their counters are whole, so this is no loss. But the lines just before and after the calls that
 * they ended in may be shown as the stock tools would show them. There is one note for each reason,
 * since each has a cure of its own, and a process is counted under the first reason that it meets.
 */
#pragma once

#include "collect/collection.h"

enum unverified_reason {
	UNVERIFIED_NO_BPF,	   /* the runtime cannot take this stack, and BPF could */
	UNVERIFIED_OLD_RUNTIME,	   /* the runtime takes no stacks at all */
	UNVERIFIED_NO_ROOM,	   /* the BPF ring had no room for a stack */
	UNVERIFIED_TOO_DEEP,	   /* a stack is deeper than what is copied */
	UNVERIFIED_UNREADABLE,	   /* a stack's memory could not be read */
	UNVERIFIED_NO_UNWIND_INFO, /* nothing says where some frame's caller is */
	UNVERIFIED_RUNNING,	   /* a live thread's stack could not be had */
	UNVERIFIED_MERGED_CODE,	   /* CALL_MERGED */
	UNVERIFIED_UNPLACED,	   /* CALL_UNPLACED */
	UNVERIFIED_NO_DEBUG_INFO,  /* CALL_ROUGH */
	UNVERIFIED_UNKNOWN_CODE,   /* CALL_UNKNOWN */
	UNVERIFIED_REASONS,
};

/*
 * unverified_note() counts a process for good, and unverified_note_live() in the open view only.
 * Either may be called any number of times for one process. A NULL `process` counts each time.
 */
void unverified_note(struct collection *collection, struct process *process,
		     enum unverified_reason reason);
void unverified_note_live(struct collection *collection, struct process *process,
			  enum unverified_reason reason);
