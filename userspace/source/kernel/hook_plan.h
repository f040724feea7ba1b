/*
 * Choosing the BPF programs for this kernel.
 *
 * A hook that is preempted makes the kernel skip the same hook for other threads on that CPU. So
 * where the kernel preempts, each hook must be at a place where it does not:
 *
 *   event           usual hook                    on a kernel that preempts
 *   a child starts  sched_exit_tp; before 6.15,   the same; before 6.15, fentry of schedule_tail,
 *                   fexit of schedule_tail        where interrupts are off as well
 *   the others      raw tracepoints               the same before 7.0; then tracepoints through
 * perf
 *
 * The kernel counts each skip, and one skip makes the run incomplete. So a wrong choice here cannot
 * give a wrong count.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct hook_plan {
	bool copies; /* load the hooks that copy counters, beside those that follow processes */
	bool is_too_old;
	bool is_preemptible;
	bool is_real_time;
	bool storage_can_be_busy; /* see check_storage() in bpf/surroundings.h */
	bool has_late_exit;	  /* see send_early_stack() in bpf/stacks.h */
	int tracefs_fd;		  /* perf's tracepoints are named there; negative when not used */
	struct error why_no_perf; /* empty unless perf is needed, and cannot be used */
	/* These are found by trying. */
	bool lacks_birth_tracepoint;
	bool lacks_exec_tracepoint;
};

void hook_plan_init(struct hook_plan *plan, bool copies);
void hook_plan_deinit(struct hook_plan *plan);

/* Falls back to raw tracepoints. */
void hook_plan_forgo_perf(struct hook_plan *plan, const struct error *why);

static inline bool hook_plan_uses_perf(const struct hook_plan *plan)
{
	return plan->tracefs_fd >= 0;
}
