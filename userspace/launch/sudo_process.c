#include "launch/sudo_process.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/text.h"

#define MAX_ANCESTORS 64
#define MAX_AUXV_BYTES 4096

static bool stat_program(int pid, struct stat *status)
{
	_cleanup_close_ int fd = proc_open(pid, "exe", O_PATH);

	return fd >= 0 && fstat(fd, status) == 0;
}

static bool is_set_user_id_root(int pid)
{
	struct stat status;

	return stat_program(pid, &status) && status.st_uid == 0 && status.st_mode & S_ISUID;
}

/*
 * The id of this type, AT_UID or AT_GID, that a process had at its exec; or -1. sudo changes its
 * own ids, but not this record of the kernel's.
 */
static uint32_t id_at_exec(int pid, uint64_t type)
{
	_cleanup_(buffer_deinit) struct buffer vector = {0};

	if (proc_read(pid, "auxv", MAX_AUXV_BYTES, &vector) < 0)
		return -1;

	const Elf64_auxv_t *entries = (const Elf64_auxv_t *)vector.data;

	for (size_t i = 0; i < vector.size / sizeof(*entries); i++)
		if (entries[i].a_type == type)
			return entries[i].a_un.a_val;
	return -1;
}

/* Whether sudo was asked for this program, and not for one such as `env` that execs another. */
static bool is_sudos_command(void)
{
	const char *line = getenv("SUDO_COMMAND");
	_cleanup_free_ char *path = line ? strndup(line, strcspn(line, " ")) : NULL;
	struct stat asked, own;

	return path && stat(path, &asked) == 0 && stat_program(getpid(), &own) &&
	       asked.st_dev == own.st_dev && asked.st_ino == own.st_ino;
}

bool sudo_process_find(uid_t uid, struct sudo_process *sudo)
{
	const char *sudo_uid = getenv("SUDO_UID");
	struct proc_stat stat = {.pid = getpid(), .parent_pid = getppid()};
	int first_pid = 0;
	uint64_t id;

	if (geteuid() != 0 || !sudo_uid || text_to_u64(sudo_uid, UINT32_MAX, &id) < 0 || id != uid)
		return false;
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		int child_pid = stat.pid;

		if (proc_stat(stat.parent_pid, &stat) < 0)
			return false;
		if (!is_set_user_id_root(stat.pid))
			continue;
		if (!first_pid)
			first_pid = child_pid;
		if (stat.is_plain_fork)
			continue;
		*sudo = (struct sudo_process){
			.pid = stat.pid,
			.parent_pid = stat.parent_pid,
			.first_pid = first_pid,
			.gid = id_at_exec(stat.pid, AT_GID),
			.is_direct = first_pid == getpid() && is_sudos_command(),
		};
		return id_at_exec(stat.pid, AT_UID) == uid && sudo->gid != (gid_t)-1;
	}
	return false;
}
