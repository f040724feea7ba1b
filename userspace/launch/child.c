#include "launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/text.h"
#include "launch/exit_status.h"

#define MAX_ENVIRONMENT_BYTES (8 << 20)
#define MAX_ANCESTORS 8

/* The last byte through the gate. */
#define GO 'g'
#define GO_PINNED 'p'

/* NUMA balancing unmaps pages to see who touches them, and BPF could not read those. */
static void keep_numa_balancing_away(void)
{
	_cleanup_(buffer_deinit) struct buffer setting = {0};
	int mode = -1;

	if (file_read(AT_FDCWD, "/proc/sys/kernel/numa_balancing", 16, &setting) == 0 &&
	    *setting.data != '0' && syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0) == 0 &&
	    mode == MPOL_DEFAULT)
		syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0);
}

int child_exec(char **command)
{
	execvp(*command, command);

	_cleanup_free_ char *found = errno == EACCES ? child_find_program(*command) : NULL;
	/* execvp() also says EACCES for a directory in PATH that the user cannot search. */
	bool is_missing = errno == ENOENT || (!found && !strchr(*command, '/') && errno == EACCES);

	log_message("cannot run %s: %s", *command,
		    is_missing && !strchr(*command, '/') ? "command not found" : strerror(errno));
	return is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int run_child(int gate_fd, char **command, const struct user *user,
		     const struct signal_state *signals)
{
	struct buffer orders = {0};
	int r = file_read_rest(gate_fd, MAX_ENVIRONMENT_BYTES, &orders);
	char verdict = orders.size ? orders.data[orders.size - 1] : 0;

	if (r == 0 && verdict != GO && verdict != GO_PINNED)
		return EXIT_OWN_FAILURE;
	for (size_t at = 0; r == 0 && at + 1 < orders.size;
	     at += strlen((char *)orders.data + at) + 1)
		r = putenv((char *)orders.data + at) ? -ENOMEM : 0;
	r = r ?: user_become(user);
	if (r < 0) {
		log_message("cannot start %s as user %u: %s", *command, user->uid, strerror(-r));
		return EXIT_OWN_FAILURE;
	}
	if (verdict == GO_PINNED)
		keep_numa_balancing_away();
	signals_restore(signals);
	return child_exec(command);
}

int child_fork(struct child *child, char **command, const struct user *user,
	       const struct signal_state *signals)
{
	int gate[2];

	if (pipe2(gate, O_CLOEXEC) < 0)
		return -errno;

	_cleanup_close_ int inside = gate[0], outside = gate[1];
	int pid = fork();

	if (pid < 0)
		return -errno;
	if (pid == 0) {
		cleanup_close(&outside);
		_exit(run_child(inside, command, user, signals));
	}
	*child = (struct child){pid, TAKE_FD(outside)};
	return 0;
}

int child_release(struct child *child, const struct buffer *variables, bool pin_memory)
{
	char verdict = pin_memory ? GO_PINNED : GO;
	int r = file_write(child->gate_fd, variables->data, variables->size)
			?: file_write(child->gate_fd, &verdict, 1);

	cleanup_close(&child->gate_fd);
	/* It was killed while it waited, and that is the command's end. */
	return r == -EPIPE ? 0 : r;
}

char *child_find_program(const char *name)
{
	int saved_errno = errno;
	char *found = strchr(name, '/') ? strdup(name) : NULL;

	for (const char *at = getenv("PATH"); at && !found; at = strchr(at, ':'), at += !!at) {
		int length = strcspn(at, ":");

		found = text_format("%.*s%s%s", length, at, length ? "/" : "", name);
		if (found && faccessat(AT_FDCWD, found, F_OK, AT_EACCESS) < 0)
			free(TAKE_PTR(found));
	}
	errno = saved_errno;
	return found;
}

/* sudo sets PATH to the system's, which lacks ~/.cargo/bin and the like. Its own is the user's. */
static int extend_path(void)
{
	struct proc_stat stat = {.parent_pid = getppid()};

	for (int i = 0; i < MAX_ANCESTORS && proc_stat(stat.parent_pid, &stat) == 0; i++) {
		_cleanup_(buffer_deinit) struct buffer variables = {0};

		if (strcmp(stat.name, "sudo") != 0 ||
		    proc_read(stat.pid, "environ", MAX_ENVIRONMENT_BYTES, &variables) < 0)
			continue;

		const char *theirs = proc_variable((char *)variables.data, variables.size, "PATH");
		const char *ours = getenv("PATH");

		if (!theirs || !ours || !strcmp(theirs, ours))
			break;

		_cleanup_free_ char *both = text_format("%s:%s", ours, theirs);

		return both && setenv("PATH", both, 1) == 0 ? 0 : -ENOMEM;
	}
	return 0;
}

int child_prepare_environment(const struct user *user)
{
	if (!user->is_other)
		return 0;
	if (*user->name &&
	    (setenv("HOME", user->home, 1) < 0 || setenv("USER", user->name, 1) < 0 ||
	     setenv("LOGNAME", user->name, 1) < 0))
		return -ENOMEM;
	return user->is_from_sudo ? extend_path() : 0;
}
