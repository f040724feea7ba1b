#include "jit/jvm/jvm_process.h"

#include <errno.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/text.h"

/* OpenJ9 has a libjvm.so too, and takes SIGQUIT as an order to write a crash report. */
bool jvm_process_is_hotspot(const struct proc_maps *maps)
{
	bool has_jvm = false;

	for (size_t i = 0; i < maps->count; i++) {
		const char *path = maps->items[i].path;

		if (strstr(path, "/libj9vm"))
			return false;
		if (maps->items[i].is_executable &&
		    (text_ends_with(path, "/libjvm.so") ||
		     text_ends_with(path, "/libjvm.so" PROC_DELETED_SUFFIX)))
			has_jvm = true;
	}
	return has_jvm;
}

int jvm_process_init(struct jvm_process *jvm, int pid, struct error *error)
{
	*jvm = (struct jvm_process){pid, .pidfd = pidfd_open(pid, 0), .root_fd = -1, .tmp_fd = -1};

	int r = jvm->pidfd < 0 ? -errno : process_view_read(pid, &jvm->view);

	if (r < 0)
		return error_system(error, r, "cannot look at it");
	if (geteuid() != 0 && geteuid() != jvm->view.effective_uid)
		return error_set(error, -EPERM, "it belongs to another user; use sudo");
	jvm->root_fd = process_open_root(pid);
	jvm->tmp_fd =
		jvm->root_fd < 0 ? jvm->root_fd : process_open_directory(jvm->root_fd, "/tmp");
	return jvm->tmp_fd < 0 ? error_system(error, jvm->tmp_fd, "cannot open its /tmp") : 0;
}

void jvm_process_deinit(struct jvm_process *jvm)
{
	cleanup_close(&jvm->pidfd);
	cleanup_close(&jvm->root_fd);
	cleanup_close(&jvm->tmp_fd);
}

/* The system calls are made directly, because libc's wrappers would change every thread. */
int jvm_process_act_as_user(const struct jvm_process *jvm, int (*act)(void *context), void *context)
{
	gid_t own_gid = getegid();
	int was_dumpable = prctl(PR_GET_DUMPABLE), death_signal = 0, r;

	if (geteuid() != 0)
		return act(context);
	prctl(PR_GET_PDEATHSIG, &death_signal);
	if (syscall(SYS_setresgid, -1, jvm->view.effective_gid, -1) < 0 ||
	    syscall(SYS_setresuid, -1, jvm->view.effective_uid, -1) < 0)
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
