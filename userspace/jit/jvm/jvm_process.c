#include "jit/jvm/jvm_process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/text.h"

#define MAX_STATUS_BYTES (1 << 20)

/* OpenJ9 has a libjvm.so too, and takes SIGQUIT as an order to write a crash report. */
bool jvm_process_is_hotspot(const struct proc_maps *maps)
{
	bool has_jvm = false;

	for (size_t i = 0; i < maps->count; i++) {
		const char *path = maps->items[i].path;

		if (strstr(path, "/libj9vm"))
			return false;
		if (maps->items[i].is_executable && (text_ends_with(path, "/libjvm.so") ||
						     text_ends_with(path, "/libjvm.so (deleted)")))
			has_jvm = true;
	}
	return has_jvm;
}

/* The number at this position in a field of a "status" file, or the last if there are fewer. */
static long long status_number(const char *status, const char *name, size_t position)
{
	const char *at = proc_status_field(status, name);
	long long number = -1;

	for (size_t i = 0; at && i <= position && *at != '\n'; i++) {
		char *end;
		long long next = strtoll(at, &end, 10);

		if (end == at)
			break;
		number = next;
		at = end;
	}
	return number;
}

int jvm_process_init(struct jvm_process *jvm, int pid, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	*jvm = (struct jvm_process){pid, .pidfd = pidfd_open(pid, 0), .root_fd = -1, .tmp_fd = -1};

	int r = jvm->pidfd < 0 ? -errno : proc_read(pid, "status", MAX_STATUS_BYTES, &status);

	if (r < 0)
		return error_system(error, r, "cannot look at it");
	jvm->own_pid = status_number((char *)status.data, "NSpid", SIZE_MAX);
	if (jvm->own_pid <= 0)
		jvm->own_pid = pid;
	jvm->uid = status_number((char *)status.data, "Uid", 1);
	jvm->gid = status_number((char *)status.data, "Gid", 1);
	if (geteuid() != 0 && geteuid() != jvm->uid)
		return error_set(error, -EPERM, "it belongs to another user; use sudo");
	jvm->root_fd = proc_open(proc_live_thread(pid), "root", O_PATH | O_DIRECTORY);
	jvm->tmp_fd = jvm->root_fd < 0 ? jvm->root_fd : jvm_process_open_directory(jvm, "/tmp");
	return jvm->tmp_fd < 0 ? error_system(error, jvm->tmp_fd, "cannot open its /tmp") : 0;
}

void jvm_process_deinit(struct jvm_process *jvm)
{
	cleanup_close(&jvm->pidfd);
	cleanup_close(&jvm->root_fd);
	cleanup_close(&jvm->tmp_fd);
}

int jvm_process_open_directory(const struct jvm_process *jvm, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = syscall(SYS_openat2, jvm->root_fd, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

/* The system calls are made directly, because libc's wrappers would change every thread. */
int jvm_process_act_as_user(const struct jvm_process *jvm, int (*act)(void *context), void *context)
{
	gid_t own_gid = getegid();
	int was_dumpable = prctl(PR_GET_DUMPABLE), death_signal = 0, r;

	if (geteuid() != 0)
		return act(context);
	prctl(PR_GET_PDEATHSIG, &death_signal);
	if (syscall(SYS_setresgid, -1, jvm->gid, -1) < 0 ||
	    syscall(SYS_setresuid, -1, jvm->uid, -1) < 0)
		r = -errno;
	else
		r = act(context);
	if (syscall(SYS_setresuid, -1, 0, -1) < 0 || syscall(SYS_setresgid, -1, own_gid, -1) < 0)
		r = -errno;
	/* A change of user resets these two. */
	prctl(PR_SET_DUMPABLE, was_dumpable);
	prctl(PR_SET_PDEATHSIG, death_signal);
	return r;
}
