#include "source/kernel/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/cleanup.h"
#include "source/kernel/perf_hook.h"

#define KERNEL_ENOTSUPP 524 /* libc has no name for it */

struct hooks *hooks_create(const struct hook_plan *plan, bool follows_cgroup)
{
	struct hooks *hooks = calloc(1, sizeof(*hooks));

	if (!hooks)
		return NULL;
	for (int i = 0; i < HOOK_COUNT; i++)
		hooks->perf_fds[i] = -1;

	int r = loader_open(&hooks->loader, hook_plan_uses_perf(plan), follows_cgroup);

	if (r == 0)
		return hooks;
	hooks_destroy(hooks);
	errno = -r;
	return NULL;
}

void hooks_destroy(struct hooks *hooks)
{
	perf_hook_detach_all(hooks->perf_fds, HOOK_COUNT);
	for (int i = HOOK_COUNT; i--;)
		bpf_link__destroy(hooks->links[i]);
	loader_deinit(&hooks->loader);
	free(hooks);
}

static const char *birth_program(const struct hook_plan *plan)
{
	if (!plan->lacks_birth_tracepoint)
		return "on_birth";
	return plan->is_preemptible ? "on_birth_at_entry" : "on_birth_at_return";
}

/* The programs are split so that both lanes (see loader.h) take about as long to load. */
void hooks_choose(struct hooks *hooks, const struct hook_plan *plan, bool adopts,
		  bool follows_cgroup)
{
	/* In these cases the hooks have more code of their own. */
	bool are_hooks_large =
		hook_plan_uses_perf(plan) || plan->lacks_birth_tracepoint || follows_cgroup;
	enum lane spare_lane = are_hooks_large ? LANE_JOBS : LANE_HOOKS;
	const struct {
		const char *name;
		enum lane lane;
		bool is_wanted;
	} choices[HOOK_COUNT] = {
		[HOOK_CALIBRATE] = {"calibrate", LANE_JOBS, true},
		[HOOK_SERVE] = {"serve", spare_lane, true},
		[HOOK_FILE_JOBS] = {"file_jobs", LANE_HOOKS, true},
		[HOOK_SNAPSHOT_JOBS] = {"snapshot_jobs", LANE_JOBS, true},
		[HOOK_BIRTH] = {birth_program(plan), LANE_HOOKS, plan->copies},
		[HOOK_MMAP_LOCK] = {"on_mmap_lock", spare_lane, plan->copies},
		[HOOK_ROOM_FOUND] = {"on_room_found", LANE_HOOKS, plan->copies},
		[HOOK_CALL] = {"on_call", spare_lane, plan->copies},
		[HOOK_SIGNAL] = {"on_signal", LANE_HOOKS, plan->copies},
		[HOOK_EXIT] = {"on_leave", LANE_HOOKS, true},
		[HOOK_FORK] = {"on_fork", LANE_HOOKS, true},
		[HOOK_ADOPT] = {"adopt", LANE_HOOKS, adopts},
		[HOOK_EXEC] = {"on_exec", LANE_HOOKS, true},
		[HOOK_MOVE] = {"on_move", LANE_HOOKS, follows_cgroup},
	};

	for (int i = 0; i < HOOK_COUNT; i++)
		if (choices[i].is_wanted)
			hooks->programs[i] =
				loader_choose(&hooks->loader, choices[i].name, choices[i].lane);
	if (plan->copies && !plan->lacks_exec_tracepoint)
		hooks->programs[HOOK_PREPARE_EXEC] = hooks->programs[HOOK_EXIT];
}

/* The place to attach to, in the form of a section's name. */
static const char *place_of(const struct bpf_program *program, enum hook hook)
{
	if (hook != HOOK_PREPARE_EXEC)
		return bpf_program__section_name(program);
	if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT)
		return "tracepoint/sched/sched_prepare_exec";
	return "raw_tp/sched_prepare_exec";
}

static struct bpf_link *create_link(const struct bpf_program *program, const char *place)
{
	if (bpf_program__type(program) == BPF_PROG_TYPE_RAW_TRACEPOINT)
		return bpf_program__attach_raw_tracepoint(program, strchr(place, '/') + 1);
	return bpf_program__attach(program);
}

static int attach(struct hooks *hooks, enum hook hook, struct hook_plan *plan, struct error *error)
{
	const struct bpf_program *program = hooks->programs[hook];
	int r = 0;

	if (!program)
		return 0;

	const char *place = place_of(program, hook);

	if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT)
		r = hooks->perf_fds[hook] = perf_hook_attach(plan->tracefs_fd, program, place);
	else if (!(hooks->links[hook] = create_link(program, place)))
		r = -errno;
	if (r >= 0)
		return 0;
	if (r == -KERNEL_ENOTSUPP && hook == HOOK_BIRTH)
		return error_set(error, -ENOTSUP, "this kernel has no fentry on this processor");
	return error_system(error, r, "cannot attach to %s", place);
}

/* Until this is done, the tail calls of bpf/dispatch.h lead nowhere. */
static int install_shared_programs(const struct hooks *hooks)
{
	static const enum hook shared[SHARED_COUNT] = {
		[SHARED_FILES] = HOOK_FILE_JOBS, [SHARED_SNAPSHOTS] = HOOK_SNAPSHOT_JOBS};
	int map_fd = bpf_map__fd(hooks->loader.base->maps.shared_programs), r = 0;

	for (int slot = 0; r == 0 && slot < SHARED_COUNT; slot++) {
		int program_fd = bpf_program__fd(hooks->programs[shared[slot]]);

		r = bpf_map_update_elem(map_fd, &slot, &program_fd, BPF_ANY);
	}
	return r;
}

int hooks_attach(struct hooks *hooks, struct hook_plan *plan, struct error *error)
{
	bool has_changed_plan = false;
	int r = install_shared_programs(hooks);

	if (r < 0)
		return error_system(error, r, "cannot connect the BPF programs");
	for (int hook = HOOK_BIRTH; hook < HOOK_COUNT; hook++) {
		/* Both tracepoints that may be missing are tried before the plan is given up. */
		if (has_changed_plan && hook > HOOK_PREPARE_EXEC)
			return -EAGAIN;
		r = attach(hooks, hook, plan, error);
		if (r == 0)
			continue;
		if (bpf_program__type(hooks->programs[hook]) == BPF_PROG_TYPE_TRACEPOINT) {
			hook_plan_forgo_perf(plan, error);
			return -EAGAIN;
		}
		if (hook == HOOK_BIRTH && !plan->lacks_birth_tracepoint)
			plan->lacks_birth_tracepoint = true;
		else if (hook == HOOK_PREPARE_EXEC && r == -ENOENT)
			plan->lacks_exec_tracepoint = true;
		else
			return r;
		has_changed_plan = true;
	}
	return 0;
}

uint64_t hooks_count_skips(const struct hooks *hooks)
{
	uint64_t skips = 0;

	for (int i = HOOK_BIRTH; i < HOOK_COUNT; i++) {
		const struct bpf_program *program = hooks->programs[i];
		struct bpf_prog_info info = {0};
		uint32_t size = sizeof(info);

		/* That hook's program is the one of HOOK_EXIT. */
		if (i != HOOK_PREPARE_EXEC && program &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			skips += info.recursion_misses;
	}
	return skips;
}
