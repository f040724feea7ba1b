#include "launch/split_sudo.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/socket.h"
#include "base/subprocess.h"
#include "launch/child.h"
#include "launch/exit_status.h"
#include "launch/split_link.h"
#include "launch/split_run.h"
#include "launch/streams.h"

#define BACKLOG 16

/* Returns sudo's exit status, or a negative errno. */
static int run_sudo(char **words)
{
	/* Children of a process that ignores SIGCHLD leave no status. */
	struct sigaction plain = {.sa_handler = SIG_DFL}, earlier;
	int status = 0;

	sigaction(SIGCHLD, &plain, &earlier);

	int pid = fork();

	if (pid == 0) {
		/* The input is the command's. sudo asks for a password on the terminal itself. */
		streams_detach();
		_exit(child_exec(words));
	}

	bool has_failed = pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0;
	int r = has_failed ? -errno : exit_status_from_wait(status);

	sigaction(SIGCHLD, &earlier, NULL);
	return r;
}

/* Anyone can connect to an abstract name, so only root is believed. */
static int accept_root(int listener)
{
	for (;;) {
		_cleanup_close_ int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		struct ucred peer;

		if (link < 0)
			return -errno;
		if (socket_peer(link, &peer) == 0 && peer.uid == 0)
			return TAKE_FD(link);
	}
}

int split_sudo_start_agent(char **arguments, struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess line = {0};
	_cleanup_free_ char *sudo = subprocess_find_program("sudo");
	_cleanup_free_ char *program = realpath("/proc/self/exe", NULL);
	uint64_t number;
	char name[32];

	if (!program || getrandom(&number, sizeof(number), 0) != sizeof(number))
		return error_system(error, -errno, "cannot start the agent");
	if (!sudo)
		return error_set(error, -ENOENT, "--sudo needs sudo, which is not on PATH");
	snprintf(name, sizeof(name), "%016" PRIx64, number);

	_cleanup_close_ int listener = socket_listen_abstract(BACKLOG, SPLIT_SOCKET_FORMAT, name);

	if (listener < 0)
		return error_system(error, listener, "cannot listen for the agent");
	subprocess_add(&line, "%s", sudo);
	subprocess_add(&line, "%s", program);
	subprocess_add(&line, "run");
	subprocess_add(&line, "--" SPLIT_RUN_AGENT_OPTION "=%s", name);
	for (char **word = arguments; *word; word++)
		subprocess_add(&line, "%s", *word);
	if (line.failed)
		return error_no_memory(error);

	int status = run_sudo(line.words);

	if (status < 0)
		return error_system(error, status, "cannot run %s", sudo);

	int link = accept_root(listener);

	if (link < 0)
		return error_set(
			error, -EPERM,
			"sudo did not start the agent (status %d), so the command was not run; "
			"without sudo, link the programs with 'profkeep flags' and leave out "
			"--sudo",
			status);
	return link;
}
