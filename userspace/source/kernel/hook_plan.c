#include "source/kernel/hook_plan.h"

#include <linux/version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "source/kernel/perf_hook.h"
#include "source/kernel/preemption.h"

static unsigned long version_of(const struct utsname *system)
{
	char *rest;
	unsigned long major = strtoul(system->release, &rest, 10);
	unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;

	return KERNEL_VERSION(major, minor, 0);
}

void hook_plan_init(struct hook_plan *plan, bool copies)
{
	struct utsname system = {0};

	uname(&system);
	*plan = (struct hook_plan){
		.copies = copies,
		.is_too_old = version_of(&system) < KERNEL_VERSION(6, 1, 0),
		.has_late_exit = version_of(&system) < KERNEL_VERSION(6, 16, 0),
		.is_preemptible = preemption_is_possible(system.version),
		.is_real_time = strstr(system.version, "PREEMPT_RT"),
		.tracefs_fd = -1,
	};
	/* Neither of these two differences can be found by trying, short of losing a race. */
	plan->storage_can_be_busy =
		plan->is_preemptible && version_of(&system) < KERNEL_VERSION(6, 2, 0);
	if (!plan->is_preemptible || version_of(&system) < KERNEL_VERSION(7, 0, 0))
		return;
	plan->tracefs_fd = perf_hook_open_tracefs();
	if (plan->tracefs_fd < 0)
		error_write(&plan->why_no_perf, 0, "tracefs is not mounted on " TRACEFS_PATH);
}

void hook_plan_forgo_perf(struct hook_plan *plan, const struct error *why)
{
	cleanup_close(&plan->tracefs_fd);
	plan->why_no_perf = *why;
}

void hook_plan_deinit(struct hook_plan *plan)
{
	cleanup_close(&plan->tracefs_fd);
}
