/* Root's side of `profkeep run --sudo`. See split_run.h. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "agent/briefing.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/socket.h"
#include "launch/exit_status.h"
#include "launch/signals.h"
#include "launch/split_link.h"
#include "launch/split_run.h"
#include "launch/streams.h"

#define MAX_STATUS_BYTES (1 << 20)

struct split_agent {
	struct agent_options *options;
	int link;
	int launcher_pid;
	struct split_greeting greeting;
	struct stand_in stand_in;
	struct agent agent;
};

/* The kernel says who listens on the socket, and with which groups. */
static int connect_to_launcher(struct split_agent *split, const char *name, struct error *error)
{
	struct user *user = &split->options->user;
	socklen_t size = NGROUPS_MAX * sizeof(gid_t);
	struct ucred peer;

	if (!user->is_other)
		return error_set(error, -EPERM,
				 "--" SPLIT_RUN_AGENT_OPTION
				 " is only for the agent that --sudo starts, as root");
	split->link = socket_connect_abstract(SPLIT_SOCKET_FORMAT, name);
	if (split->link < 0)
		return error_system(error, split->link, "cannot reach the profkeep that ran sudo");
	if (socket_peer(split->link, &peer) < 0 || peer.uid != user->uid)
		return error_set(error, -EPERM, "that run does not belong to user %u, who ran sudo",
				 user->uid);
	user->groups = malloc(size);
	if (!user->groups)
		return error_no_memory(error);
	if (getsockopt(split->link, SOL_SOCKET, SO_PEERGROUPS, user->groups, &size) < 0)
		return error_system(error, -errno, "cannot find the groups of user %u", user->uid);
	user->group_count = size / sizeof(gid_t);
	user->gid = peer.gid;
	split->launcher_pid = peer.pid;
	return 0;
}

/* Takes over the user's standard error, working directory and umask, and the stand-in's sockets. */
static int receive_greeting(struct split_agent *split)
{
	struct split_greeting *greeting = &split->greeting;
	int fds[SPLIT_DESCRIPTOR_COUNT];
	int r = split_link_receive(split->link, greeting, sizeof(*greeting));

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(fds); i++)
		r = split_link_receive_fd(split->link, &fds[i]);
	if (r < 0)
		return r;
	if (dup2(fds[SPLIT_STANDARD_ERROR], STDERR_FILENO) < 0)
		return -errno;
	/* If root may not enter it, as on NFS, the agent stays where sudo left it. */
	if (fchdir(fds[SPLIT_WORKING_DIRECTORY]) < 0 && errno != EACCES)
		return -errno;
	close(fds[SPLIT_STANDARD_ERROR]);
	close(fds[SPLIT_WORKING_DIRECTORY]);
	umask(greeting->umask);
	greeting->program[sizeof(greeting->program) - 1] = 0;
	split->stand_in = (struct stand_in){
		.listener = fds[SPLIT_PID_LISTENER] < 0 ? -EADDRINUSE : fds[SPLIT_PID_LISTENER],
		.outer.fd = fds[SPLIT_OUTER_AGENT],
		.outer.token = greeting->outer_token,
		.outer.shares_pids = greeting->outer_shares_pids,
	};
	split->options->stand_in = &split->stand_in;
	return 0;
}

/* Whether the process is wholly the user's, and a fork that has run no program of its own. */
static bool is_users_fork(int pid, const struct user *user, struct proc_stat *stat)
{
	_cleanup_(buffer_deinit) struct buffer status = {0};

	return proc_stat(pid, stat) == 0 && stat->is_plain_fork &&
	       proc_read(pid, "status", MAX_STATUS_BYTES, &status) == 0 &&
	       proc_status_is_of_user((char *)status.data, user->uid);
}

/* Checks that the command is the launcher's grandchild, and notes the process between them. */
static bool find_stand_in(struct split_agent *split)
{
	const struct user *user = &split->options->user;
	struct proc_stat command, parent;

	if (!is_users_fork(split->greeting.command_pid, user, &command) ||
	    !is_users_fork(command.parent_pid, user, &parent))
		return false;
	split->stand_in.pid = parent.pid;
	return parent.parent_pid == split->launcher_pid;
}

static int follow_command(struct split_agent *split, struct error *error)
{
	int pid = split->greeting.command_pid;
	_cleanup_close_ int pidfd = syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0 || !find_stand_in(split))
		return error_set(error, -EPERM,
				 "process %d is not a command that user %u is starting", pid,
				 split->options->user.uid);

	int r = agent_init(&split->agent, split->options, pid, error);

	if (r < 0)
		return r;
	/* If the process that was checked has been reaped, its pid may now be someone else's. */
	if (syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) < 0 && errno == ESRCH)
		return error_set(error, -ESRCH, "process %d ended before the agent was ready", pid);
	return 0;
}

static int start(struct split_agent *split, struct error *error)
{
	struct briefing briefing;
	int r = receive_greeting(split);

	if (r < 0)
		return error_system(error, r, "cannot start the agent");
	r = follow_command(split, error);
	if (r < 0)
		return r;
	r = briefing_init(&briefing, &split->agent);
	if (r < 0)
		return error_system(error, r, "cannot start the agent");
	if (!briefing.bpf_copies_counters && *split->greeting.program)
		census_check_program(&split->agent.census, split->greeting.program);
	r = split_link_send(split->link, &briefing, sizeof(briefing));
	return r < 0 ? error_system(error, r, "cannot start the command") : 0;
}

static void read_news(struct split_agent *split)
{
	struct agent *agent = &split->agent;
	struct split_news news;

	while (!agent->is_asked_to_stop && split_link_is_ready(split->link)) {
		int r = split_link_receive(split->link, &news, sizeof(news));

		if (r == 0)
			agent->output.facts.status = news.status;
		agent->is_asked_to_stop = r < 0 || news.is_over;
	}
}

static int serve(struct split_agent *split, int signal_fd)
{
	struct agent *agent = &split->agent;
	const int fds[] = {signal_fd, split->link};
	struct error error;

	if (start(split, &error) < 0) {
		log_message("%s", error.text);
		agent_deinit(agent);
		return EXIT_OWN_FAILURE;
	}
	while (!agent->is_asked_to_stop) {
		agent_step(agent, fds, ARRAY_SIZE(fds), UINT64_MAX);
		read_news(split);
		/* Only root can send one, and it does what `profkeep stop` does. */
		for (int number; (number = signals_next(signal_fd));)
			agent->is_asked_to_stop |= number != SIGCHLD;
	}

	bool has_succeeded = agent_finish(agent);

	split_link_send(split->link, &has_succeeded, sizeof(has_succeeded));
	agent_deinit(agent);
	return 0;
}

int split_run_serve(struct agent_options *options, const char *socket_name)
{
	static struct split_agent split; /* too large for the stack */
	struct signal_state signals;
	struct error error;
	int gate_fd;
	char nothing;

	split.options = options;
	streams_reserve();
	if (connect_to_launcher(&split, socket_name, &error) < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}

	int signal_fd = signals_take(&signals);
	int pid = signal_fd < 0 ? signal_fd : streams_fork_with_socket(&gate_fd);

	if (pid < 0) {
		log_message("cannot start the agent: %s", strerror(-pid));
		return EXIT_OWN_FAILURE;
	}
	/* sudo hangs up its terminal as it ends, so it must not end before the agent has left. */
	if (pid > 0)
		return TEMP_FAILURE_RETRY(read(gate_fd, &nothing, 1)) == 0 ? 0 : EXIT_OWN_FAILURE;
	setsid();
	streams_detach();
	dup2(STDOUT_FILENO, STDERR_FILENO);
	close(gate_fd);
	exit(serve(&split, signal_fd));
}
