/*
 * The hub: what all copies of the runtime in one process have in common.
 *
 * Each linked module carries its own copy of the runtime. If each copy also had its own lock, fork
 * handlers and time limit for the agent, the cost of a fork would grow with the number of modules.
 * So the first copy to find an agent makes a hub, in memory that is never unmapped, and later
 * copies join it. With no agent there is no hub.
 *
 * The copies find the hub through the process's auxiliary vector, whose last entry has a value that
 * the ABI leaves unused. The usual ways fail: a symbol is hidden by version scripts and RTLD_LOCAL,
 * an ELF note is moved by patchelf, and both vanish when their library is unloaded.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "counters/channel.h"

/*
 * One copy's code works on another's `struct hub`, `struct region` and `struct fork_record`. Raise
 * this version with any change to those structures: copies of different versions then keep separate
 * hubs.
 */
#define HUB_VERSION 2

#define HUB_SCRATCH_BYTES 4096

/*
 * The hub's state about threads. The kernel zeroes it in a child (MADV_WIPEONFORK), however the
 * child was forked, because the parent's other threads do not exist there.
 */
struct hub_threads {
	uint32_t lock;	  /* a futex: 0 is free, 1 held, and 2 held with waiters */
	int gate_users;	  /* see gate.h */
	uintptr_t holder; /* sys_thread() of the lock's holder, or 0 */
	/* The holder's `may_call`, for when it locks again. */
	bool holder_may_call;
	/* The regions are this process's. False in a child in which no fork handler has run. */
	bool is_owner;
};

struct hub {
	/* These two fields are the same in every version. `next` is a hub of another version. */
	uint64_t version;
	struct hub *next;

	struct hub_threads *threads;
	unsigned seccomp_filters; /* how many the agent has */
	bool is_child;		  /* this process was forked, and has not called exec since */
	int pid;		  /* of the process whose regions these are */
	bool had_guest;		  /* see SLOT_AFTER_GUEST */
	/* Whether the fork handlers are registered. */
	bool watches_forks;
	const struct fork_handlers *host; /* see gate.h */

	/* The lock guards the rest. */
	struct channel channel;
	struct region *regions; /* the newest first */
	/* The `serial` of the region that was shared last. */
	uint64_t last_serial;
	struct fork_record *forks; /* the forks under way, the newest first */
	/* A buffer that spares the program's stack. Any call that uses it overwrites it. */
	uint64_t scratch[HUB_SCRATCH_BYTES / 8];
	/* See code_list.h. Only the pages that are written take memory. */
	uint64_t listed_load_count;
	size_t code_list_bytes;
	char code_list[PROTOCOL_MAX_MAPS_BYTES];
};

/* NULL until some module has found an agent. */
struct hub *profkeep_hub(void);
/* A hub that no other copy can see yet, or NULL. */
struct hub *profkeep_hub_create(void);
void profkeep_hub_destroy(struct hub *hub);
/* Makes `hub` the process's hub, or destroys `hub` if another thread has published first. */
void profkeep_hub_publish(struct hub *hub);

/* An address above every frame of the process's first stack, and within it; or 0. */
uintptr_t profkeep_hub_stack_top(void);

/* One bit for the whole process, which needs no hub: whether it has installed a seccomp filter. */
bool profkeep_hub_is_sandboxed(void);
void profkeep_hub_set_sandboxed(void);

/* One acquisition of the hub's lock, with what is needed to undo it. */
struct hub_hold {
	struct hub *hub;
	bool may_call; /* false in a sandbox, where the holder must make no system call */
	/* The thread held the lock already, so unlocking does nothing. */
	bool is_nested;
	/* The mask to restore when unlocking. */
	uint64_t signal_mask;
};

/*
 * Locks the hub, which must exist. The holder may lock again. The holder must call neither libc nor
 * the program, so that their locks cannot deadlock with this lock. Outside a sandbox the holder's
 * signals are blocked, so that it cannot be cancelled, or leave through a signal handler.
 *
 * The lock is not held across a fork. Another thread may therefore fork at any instant, so the
 * holder must keep the hub and its regions usable by a child after every store.
 */
struct hub_hold profkeep_hub_lock(void);
void profkeep_hub_unlock(const struct hub_hold *hold);
#define _cleanup_unlock_ __attribute__((cleanup(profkeep_hub_unlock), unused))
