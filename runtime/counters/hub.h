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
 * this with any change to them: copies of different versions then keep separate hubs.
 */
#define HUB_VERSION 1

#define HUB_SCRATCH_BYTES 4096

/* The part that the kernel zeroes in a child, however it was forked: its other threads are gone. */
struct hub_threads {
	uint32_t lock;	  /* a futex: 0 is free, 1 held, and 2 held with waiters */
	int gate_users;	  /* see gate.h */
	uintptr_t holder; /* of the lock */
	bool holder_may_call;
};

struct hub {
	/* These two are the same in every version. */
	uint64_t version;
	struct hub *next;

	struct hub_threads *threads;
	unsigned seccomp_filters; /* how many the agent has */
	bool is_child;		  /* this process was forked, and has not called exec since */
	bool watches_forks;
	const struct fork_handlers *host; /* see gate.h */

	/* The lock guards the rest. */
	struct channel channel;
	struct region *regions; /* the newest first */
	uint64_t last_serial;
	struct fork_record *forks; /* the forks under way, the newest first */
	/* In place of buffers on the program's stack. Valid until the next call that uses it. */
	uint64_t scratch[HUB_SCRATCH_BYTES / 8];
};

/* NULL until some module has found an agent. */
struct hub *profkeep_hub(void);
/* A hub that no other copy can see yet, or NULL. */
struct hub *profkeep_hub_create(void);
void profkeep_hub_destroy(struct hub *hub);
/* Makes it the process's hub, or destroys it if another thread was faster. */
void profkeep_hub_publish(struct hub *hub);

/* One bit for the whole process, which needs no hub: whether it has installed a seccomp filter. */
bool profkeep_hub_is_sandboxed(void);
void profkeep_hub_set_sandboxed(void);

struct hub_hold {
	struct hub *hub;
	bool may_call; /* false in a sandbox, where the holder must make no system call */
	bool is_nested;
	uint64_t signal_mask;
};

/*
 * Needs a hub. The holder may lock again. It must call neither libc nor the program, so that their
 * locks cannot deadlock with this lock. The holder's signals are blocked, so that it cannot be
 * cancelled, or leave through a handler.
 *
 * The lock is not held across a fork. So a holder keeps the hub and its regions usable at every
 * instant, for a child that another thread may make.
 */
struct hub_hold profkeep_hub_lock(void);
void profkeep_hub_unlock(const struct hub_hold *hold);
#define _cleanup_unlock_ __attribute__((cleanup(profkeep_hub_unlock), unused))
