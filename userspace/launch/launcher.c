#include "launch/launcher.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/log.h"
#include "launch/exit_status.h"
#include "launch/group_listener.h"
#include "launch/streams.h"

struct launcher {
	int signal_fd;
	int agent_pid;
	int agent_fd;
	struct group_listener listener;
	int command_pid; /* 0 while the agent lives */
};

static void pass_on(const struct launcher *launcher, int number)
{
	/* The agent hears of every signal, since any of them ends the linger. */
	struct signal_notice notice = {
		.number = number,
		.has_reached_command = group_listener_got(&launcher->listener, number),
	};

	if (!launcher->command_pid)
		send(launcher->agent_fd, &notice, sizeof(notice), MSG_NOSIGNAL | MSG_DONTWAIT);
	else if (!notice.has_reached_command)
		kill(launcher->command_pid, number);
}

/* Passes signals on until `pid` ends. Returns its status from wait(), or -1 if it is no child. */
static int wait_for(const struct launcher *launcher, int pid)
{
	for (;;) {
		struct pollfd wake = {launcher->signal_fd, POLLIN, 0};
		int status, ended = waitpid(pid, &status, WNOHANG);

		if (ended > 0)
			return status;
		if (ended < 0 && errno == ECHILD)
			return -1;
		/* After a failure, waitpid() is tried again in a millisecond. */
		poll(&wake, 1, ended < 0 ? 1 : -1);
		for (int number; (number = signals_next(launcher->signal_fd));)
			if (number != SIGCHLD)
				pass_on(launcher, number);
	}
}

/* Waits for the command, which has become the launcher's child. Returns the exit status. */
static int outlive_agent(struct launcher *launcher, int agent_status,
			 const struct launcher_options *options)
{
	int status = -1;

	if (recv(launcher->agent_fd, &launcher->command_pid, sizeof(int), MSG_DONTWAIT) > 0)
		status = wait_for(launcher, launcher->command_pid);
	log_message("the agent died (%s); %s %s", strsignal(WTERMSIG(agent_status)),
		    options->output, options->output_state_without_agent);
	return status > 0 ? exit_status_from_wait(status) : EXIT_OWN_FAILURE;
}

/* Returns only in the launcher, with 0 or a negative errno. */
static int start_agent(struct launcher *launcher, struct launcher_options *options)
{
	struct signal_state signals;
	struct command_tree tree;
	int r = caller_find(&options->tree.child.caller, options->tree.child.user);

	if (r < 0)
		return r;
	launcher->signal_fd = signals_take(&signals);
	if (launcher->signal_fd < 0)
		return launcher->signal_fd;
	launcher->agent_pid = streams_fork_with_socket(&launcher->agent_fd);
	if (launcher->agent_pid < 0)
		return launcher->agent_pid;
	if (launcher->agent_pid > 0)
		return 0;
	command_tree_init(&tree, &options->tree, &signals, launcher->signal_fd, launcher->agent_fd);
	exit(options->run_agent(&tree, options->tree.context));
}

int launcher_run(struct launcher_options *options)
{
	struct launcher launcher = {0};

	streams_reserve();
	/* So that the command can still be waited for if the agent dies. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	int r = start_agent(&launcher, options);

	if (r < 0) {
		log_message("cannot start the agent: %s", strerror(-r));
		return EXIT_OWN_FAILURE;
	}
	group_listener_start(&launcher.listener);
	streams_detach();

	int status = wait_for(&launcher, launcher.agent_pid);

	if (WIFEXITED(status))
		status = WEXITSTATUS(status);
	else
		status = outlive_agent(&launcher, status, options);
	group_listener_stop(&launcher.listener);
	return status;
}
