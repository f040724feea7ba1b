#include "launch/command_tree.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "launch/exit_status.h"
#include "launch/streams.h"

void command_tree_init(struct command_tree *tree, const struct command_tree_options *options,
		       const struct signal_state *first_signals, int signal_fd, int launcher_fd)
{
	*tree = (struct command_tree){
		.options = options,
		.first_signals = *first_signals,
		.child.gate_fd = -1,
		.signal_fd = signal_fd,
		.launcher_fd = launcher_fd,
		.status = -1,
		.deadline_ns = UINT64_MAX,
		.has_children = true,
	};
}

/* The command is forked before setsid(), so that it stays in the job. */
static int fork_and_leave_job(struct command_tree *tree)
{
	const struct command_tree_options *options = tree->options;

	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return -errno;

	int r = 0;

	if (options->child.command[0])
		r = child_fork(&tree->child, &options->child, &tree->first_signals);
	else
		tree->status = 0;
	if (r < 0)
		return r;
	return setsid() < 0 ? -errno : 0;
}

int command_tree_start(struct command_tree *tree, struct error *error)
{
	const char *name = tree->options->child.command[0];
	int r = fork_and_leave_job(tree);

	if (r < 0)
		return error_system(error, r, "cannot start %s", name ? name : "the agent");
	/* Whoever reads the agent's messages may be killed with the job. */
	signal(SIGPIPE, SIG_IGN);
	if (tree->child.pid)
		send(tree->launcher_fd, &tree->child.pid, sizeof(tree->child.pid), MSG_NOSIGNAL);
	streams_detach();
	return 0;
}

void command_tree_cancel(struct command_tree *tree)
{
	cleanup_close(&tree->child.gate_fd);
	if (tree->child.pid)
		waitpid(tree->child.pid, NULL, 0);
}

static void handle_signal(struct command_tree *tree, struct signal_notice notice)
{
	bool is_under_nohup = notice.number == SIGHUP && signals_is_ignored(SIGHUP);

	if (notice.number == SIGINT || notice.number == SIGTERM)
		tree->stop_signal = notice.number;
	if (command_tree_has_command_ended(tree))
		tree->is_linger_interrupted |= !is_under_nohup;
	else if (!notice.has_reached_command)
		kill(tree->child.pid, notice.number);
}

static void reap(struct command_tree *tree)
{
	const struct command_tree_options *options = tree->options;
	int status, pid;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		/* During the linger, an orphan can have the pid that the command had. */
		if (pid == tree->child.pid && !command_tree_has_command_ended(tree)) {
			tree->status = exit_status_from_wait(status);
			tree->deadline_ns = clock_now_ns() + options->linger_ns;
		}
		if (options->handle_exit)
			options->handle_exit(options->context, pid, status);
	}
	tree->has_children = pid == 0 || errno != ECHILD;
}

void command_tree_update(struct command_tree *tree)
{
	struct signal_notice notice;
	ssize_t got;

	/* The agent is outside the job, so these were sent to it alone. */
	for (int number; (number = signals_next(tree->signal_fd));)
		if (number != SIGCHLD)
			handle_signal(tree, (struct signal_notice){.number = number});
	while ((got = recv(tree->launcher_fd, &notice, sizeof(notice), MSG_DONTWAIT)) > 0)
		handle_signal(tree, notice);
	if (got == 0 || errno == ECONNRESET)
		cleanup_close(&tree->launcher_fd);
	reap(tree);
}

void command_tree_wait(struct command_tree *tree, int other_fd)
{
	struct pollfd fds[] = {
		{tree->signal_fd, POLLIN, 0},
		{tree->launcher_fd, POLLIN, 0},
		{other_fd, POLLIN, 0},
	};
	uint64_t left_ns = tree->deadline_ns - MIN(tree->deadline_ns, clock_now_ns());
	struct timespec left = {left_ns / NS_PER_S, left_ns % NS_PER_S};

	ppoll(fds, ARRAY_SIZE(fds), tree->deadline_ns != UINT64_MAX ? &left : NULL, NULL);
	command_tree_update(tree);
}

bool command_tree_is_active(const struct command_tree *tree)
{
	return tree->has_children && !tree->is_linger_interrupted &&
	       clock_now_ns() < tree->deadline_ns;
}

void command_tree_show_linger(const struct command_tree *tree, struct progress *progress)
{
	int64_t left_ns = tree->deadline_ns - clock_now_ns();

	progress_show(progress, "waiting up to %.0f s for what the command left running",
		      (double)left_ns / NS_PER_S);
}
