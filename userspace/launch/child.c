#include "launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "harness/ctest.h"
#include "launch/environment.h"
#include "launch/exit_status.h"

/* The message comes through the gate first, and then one of these bytes. */
#define GO 'g'
#define GO_PINNED 'p'

/* NUMA balancing unmaps pages to see who touches them, and BPF cannot read unmapped pages. */
static void keep_numa_balancing_away(void)
{
	_cleanup_(buffer_deinit) struct buffer setting = {0};
	int mode = -1;

	if (file_read(AT_FDCWD, "/proc/sys/kernel/numa_balancing", 16, &setting) == 0 &&
	    *setting.data != '0' && syscall(SYS_get_mempolicy, &mode, NULL, 0, NULL, 0) == 0 &&
	    mode == MPOL_DEFAULT)
		syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0);
}

static bool exists(const char *path)
{
	return faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0;
}

char *child_find_file(const char *name, const char *path)
{
	return subprocess_search_path(name, path, exists);
}

int child_exec(char **command)
{
	const char *name = command[0];

	execvp(name, command);

	int code = errno;

	if (!strchr(name, '/')) {
		_cleanup_free_ char *file = child_find_file(name, getenv("PATH"));

		/* EACCES can also be for a directory in PATH that the user cannot search. */
		if (code == ENOENT || (code == EACCES && !file)) {
			log_message("cannot run %s: command not found", name);
			return EXIT_NOT_FOUND;
		}
	}
	log_message("cannot run %s: %s", name, strerror(code));
	return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int add_variables(const struct child_options *options, const void *message)
{
	static struct buffer variables; /* part of the environment from here on */

	options->list_variables(message, &variables);
	return variables.failed ? -ENOMEM : environment_add(&variables);
}

/* Waits at the gate, and execs. Returns the exit status if the command does not get to run. */
static int run_child(int gate_fd, const struct child_options *options,
		     const struct signal_state *signals)
{
	struct buffer message = {0};
	char **command = options->command;
	int r = file_read_rest(gate_fd, ENVIRONMENT_MAX_BYTES, &message);
	char last_byte = message.size ? message.data[message.size - 1] : 0;

	/* The agent gave up, and says why itself. */
	if (r == 0 && last_byte != GO && last_byte != GO_PINNED)
		return EXIT_OWN_FAILURE;
	if (r == 0)
		r = caller_become(&options->caller, options->user);
	if (r == 0 && options->prepare && !(command = options->prepare(command)))
		return EXIT_OWN_FAILURE;
	if (r == 0)
		r = add_variables(options, message.data);
	if (r < 0) {
		log_message("cannot start %s as user %u: %s", *options->command, options->user->uid,
			    strerror(-r));
		return EXIT_OWN_FAILURE;
	}
	if (last_byte == GO_PINNED)
		keep_numa_balancing_away();
	/* A command with a slash in its name passes the shims by. */
	ctest_hook_for_command(command);
	signals_restore(signals);
	return child_exec(command);
}

int child_fork(struct child *child, const struct child_options *options,
	       const struct signal_state *signals)
{
	int gate[2];

	if (pipe2(gate, O_CLOEXEC) < 0)
		return -errno;

	_cleanup_close_ int child_end = gate[0], agent_end = gate[1];
	int pid = fork();

	if (pid < 0)
		return -errno;
	if (pid == 0) {
		cleanup_close(&agent_end);
		_exit(run_child(child_end, options, signals));
	}
	*child = (struct child){pid, TAKE_FD(agent_end)};
	return 0;
}

int child_release(struct child *child, const void *message, size_t size, bool pin_memory)
{
	char last_byte = pin_memory ? GO_PINNED : GO;
	int r = file_write(child->gate_fd, message, size);

	if (r == 0)
		r = file_write(child->gate_fd, &last_byte, 1);
	cleanup_close(&child->gate_fd);
	/* EPIPE: the child was killed while it waited, which counts as the command's own end. */
	return r == -EPIPE ? 0 : r;
}
