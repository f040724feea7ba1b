/* The BPF programs of one plan, as they are loaded and attached. */
#pragma once

#include "base/error.h"
#include "source/kernel/hook_plan.h"
#include "source/kernel/loader.h"

enum hook {
	/* The agent runs these two itself. */
	HOOK_CALIBRATE,
	HOOK_SERVE,
	/* Other hooks jump to these two; see bpf/dispatch.h. */
	HOOK_FILE_JOBS,
	HOOK_SNAPSHOT_JOBS,
	/* In the order of attaching. */
	HOOK_BIRTH,
	HOOK_PREPARE_EXEC,
	HOOK_MMAP_LOCK,
	HOOK_ROOM_FOUND,
	HOOK_CALL,
	HOOK_SIGNAL,
	HOOK_EXIT,
	HOOK_FORK,
	HOOK_ADOPT,
	HOOK_EXEC,
	HOOK_MOVE,
	HOOK_COUNT,
};

struct hooks {
	struct loader loader;
	struct bpf_program *programs[HOOK_COUNT]; /* NULL for one that is not used */
	struct bpf_link *links[HOOK_COUNT];
	int perf_fds[HOOK_COUNT]; /* in place of links, for programs attached through perf */
};

/* Opens the loader. Returns NULL, with errno set, after a failure. */
struct hooks *hooks_create(const struct hook_plan *plan, bool follows_cgroup);
void hooks_destroy(struct hooks *hooks);

/* Call between loader_prepare() and loader_load(). */
void hooks_choose(struct hooks *hooks, const struct hook_plan *plan, bool adopts,
		  bool follows_cgroup);
/* If the kernel lacks a hook, changes `plan` to one that may work and returns -EAGAIN. */
int hooks_attach(struct hooks *hooks, struct hook_plan *plan, struct error *error);

/* How often the kernel has skipped a hook. */
uint64_t hooks_count_skips(const struct hooks *hooks);
