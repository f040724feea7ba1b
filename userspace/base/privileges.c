/*
 * This file makes the system calls itself. The kernel keeps ids and capabilities for each thread,
 * while glibc's setresuid() changes all threads at once, and libcap allocates memory, which a
 * signal handler must not do.
 */
#include "base/privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"

#define BIT(capability) (1ULL << (capability))
#define MAX_CAPABILITIES 64

/* For /proc/PID: to pass the ptrace check, to read "mem" and "environ", and for "map_files". */
#define FOR_PROC (BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_CHECKPOINT_RESTORE))
/* For replacing a .gcda file of any owner, keeping that owner, and seeing who has the file open. */
#define FOR_ANY_FILE (BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_CHOWN) | BIT(CAP_LEASE))

/*
 * The agent's real and saved user id. No account may have this id, because it is -1 in 16 bits.
 * With the user's own id there, the programs under test could stop or kill the agent.
 */
#define NO_ACCOUNT_UID 65535

struct capability_sets {
	uint64_t effective, permitted;
};

struct privilege_plan {
	const struct user *user;
	bool can_change_bounds; /* the process has CAP_SETPCAP */
	struct capability_sets kept;
};

/* What privileges_drop() has left. The reserve is what is permitted but not effective. */
static struct capability_sets remaining;

static int get_capabilities(struct capability_sets *sets)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct halves[2] = {0};

	if (syscall(SYS_capget, &header, halves) < 0)
		return -errno;
	sets->effective = halves[0].effective | (uint64_t)halves[1].effective << 32;
	sets->permitted = halves[0].permitted | (uint64_t)halves[1].permitted << 32;
	return 0;
}

/* Sets this thread's capabilities. Also empties the inheritable set, and so the ambient set. */
static int set_capabilities(uint64_t effective, uint64_t permitted)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct halves[2] = {
		{.effective = effective, .permitted = permitted},
		{.effective = effective >> 32, .permitted = permitted >> 32},
	};

	return syscall(SYS_capset, &header, halves) < 0 ? -errno : 0;
}

/* The capabilities that a command gets when it runs as this process's own user. */
static uint64_t capabilities_of_command(uint64_t held)
{
	uint64_t ambient = 0;

	if (geteuid() == 0)
		return held;
	for (int i = 0; i < MAX_CAPABILITIES; i++)
		if (held & BIT(i) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, i, 0, 0) > 0)
			ambient |= BIT(i);
	return ambient;
}

/*
 * Tests whether using an open BPF map needs a capability, by making a call without any. Before
 * Linux 5.19, kernel.unprivileged_bpf_disabled forbids that too.
 */
static int check_maps_need_capability(struct capability_sets held, bool *need)
{
	union bpf_attr no_map = {.map_fd = UINT32_MAX};
	int r = set_capabilities(0, held.permitted);

	if (r < 0)
		return r;
	*need = syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &no_map, sizeof(no_map)) < 0 &&
		errno == EPERM;
	return set_capabilities(held.effective, held.permitted);
}

static int make_plan(const struct privilege_needs *needs, struct capability_sets held,
		     struct privilege_plan *plan)
{
	uint64_t active = needs->signals_command ? BIT(CAP_KILL) : 0, reserve = FOR_PROC;
	bool maps_need_capability = false;

	/* Older kernels and containers have only the broader capability for "map_files". */
	if (!(held.effective & BIT(CAP_CHECKPOINT_RESTORE)))
		reserve |= BIT(CAP_SYS_ADMIN);
	if (!needs->user->is_other) {
		/* The user has these anyway, so holding them back would protect nothing. */
		active |= FOR_ANY_FILE | reserve;
		/* Without this, /proc hides any process that has a capability we lack. */
		if (!(held.effective & BIT(CAP_SYS_PTRACE)))
			active |= capabilities_of_command(held.effective);
	}

	int r = needs->uses_bpf ? check_maps_need_capability(held, &maps_need_capability) : 0;

	if (r < 0)
		return r;
	if (maps_need_capability)
		active |= held.effective & BIT(CAP_BPF) ? BIT(CAP_BPF) : BIT(CAP_SYS_ADMIN);
	*plan = (struct privilege_plan){
		.user = needs->user,
		.can_change_bounds = held.effective & BIT(CAP_SETPCAP),
		.kept = {held.effective & active, held.effective & (active | reserve)},
	};
	return 0;
}

/* Makes sure that running a program gives this thread nothing, even with the user id 0. */
static int forbid_gains(const struct privilege_plan *plan)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -errno;
	if (!plan->can_change_bounds)
		return 0;
	/* EINVAL comes after the last capability that the kernel knows. */
	for (int i = 0; i < MAX_CAPABILITIES; i++)
		if (prctl(PR_CAPBSET_DROP, i, 0, 0, 0) < 0)
			return errno == EINVAL ? 0 : -errno;
	return 0;
}

static int change_ids(const struct user *user)
{
	/* Otherwise the kernel clears every capability along with the last id 0. */
	if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_setresgid, user->gid, user->gid, user->gid) < 0)
		return -errno;
	if (syscall(SYS_setresuid, NO_ACCOUNT_UID, user->uid, NO_ACCOUNT_UID) == 0)
		return 0;
	/* EINVAL: a user namespace does not have that id. */
	if (errno != EINVAL || syscall(SYS_setresuid, user->uid, user->uid, user->uid) < 0)
		return -errno;
	return 0;
}

static int drop_in_thread(const void *context)
{
	const struct privilege_plan *plan = context;
	int r = forbid_gains(plan);

	if (r == 0 && plan->user->is_other)
		r = change_ids(plan->user);
	if (r < 0)
		return r;
	return set_capabilities(plan->kept.effective, plan->kept.permitted);
}

int privileges_drop(const struct privilege_needs *needs)
{
	struct capability_sets held = {0};
	struct privilege_plan plan;
	int r = get_capabilities(&held);

	if (r < 0)
		return r;
	r = make_plan(needs, held, &plan);
	if (r == 0 && needs->user->is_other)
		r = user_take_groups(needs->user);
	if (r < 0)
		return r;
	r = thread_change_all(drop_in_thread, &plan);
	if (r == 0)
		remaining = plan.kept;
	return r;
}

int privileges_open_in_proc(const char *path, int flags)
{
	bool is_raised = remaining.effective != remaining.permitted &&
			 set_capabilities(remaining.permitted, remaining.permitted) == 0;
	int fd = open(path, flags | O_CLOEXEC);

	if (fd < 0)
		fd = -errno;
	/* If the reserve stayed on, the programs under test could make the agent read any file. */
	if (is_raised && set_capabilities(remaining.effective, remaining.permitted) < 0)
		abort();
	return fd;
}
