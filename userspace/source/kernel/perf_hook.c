#include "source/kernel/perf_hook.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#define MAX_ID_BYTES 32

int perf_hook_open_tracefs(void)
{
	_cleanup_close_ int mounted = open(TRACEFS_PATH, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (mounted >= 0 && fstatfs(mounted, &status) == 0 && status.f_type == TRACEFS_MAGIC)
		return TAKE_FD(mounted);

	_cleanup_close_ int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;

	int root = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	return root < 0 ? -errno : root;
}

int perf_hook_attach(int tracefs_fd, const struct bpf_program *program, const char *place)
{
	_cleanup_(buffer_deinit) struct buffer id = {0};
	char path[128];

	snprintf(path, sizeof(path), "events%s/id", strchr(place, '/'));

	int r = file_read(tracefs_fd, path, MAX_ID_BYTES, &id);

	if (r < 0)
		return r;

	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(event),
		.config = strtoull((char *)id.data, NULL, 10),
		.disabled = true,
	};
	/* The program runs on every CPU, whichever one the event names. */
	_cleanup_close_ int fd =
		syscall(SYS_perf_event_open, &event, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) < 0)
		return -errno;
	return TAKE_FD(fd);
}

/* Keeps `fds` open until every other end of `gate_fd` is closed, and keeps nothing else. */
static void hold_until_released(const int *fds, size_t count, int gate_fd)
{
	int highest = gate_fd;
	char nothing;

	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, fds[i]);
	for (int fd = 0; fd < highest; fd++) {
		bool is_kept = fd == gate_fd;

		for (size_t i = 0; i < count; i++)
			is_kept |= fds[i] == fd;
		if (!is_kept)
			close(fd);
	}
	syscall(SYS_close_range, highest + 1, ~0U, 0);
	/* A working directory would keep its file system busy. */
	if (chdir("/") == 0)
		TEMP_FAILURE_RETRY(read(gate_fd, &nothing, 1));
}

void perf_hook_detach_all(int *fds, size_t count)
{
	int gate[2] = {-1, -1};
	bool has_any = false;

	for (size_t i = 0; i < count; i++)
		has_any |= fds[i] >= 0;
	if (has_any && pipe2(gate, O_CLOEXEC) == 0 && fork() == 0) {
		hold_until_released(fds, count, gate[0]);
		_exit(0);
	}
	for (size_t i = 0; i < count; i++)
		cleanup_close(&fds[i]);
	cleanup_close(&gate[0]);
	cleanup_close(&gate[1]);
}
