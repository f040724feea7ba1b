/* The collector's other job in `profkeep run`: being the command's parent, and the tree's reaper.
 */
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/progress.h"
#include "launch/child.h"
#include "launch/exit_status.h"
#include "launch/front.h"

struct supervisor {
	struct agent agent;
	struct child child;
	int signal_fd;
	int link_fd; /* -1 once the front has gone */
	int status;  /* the command's, as a shell has it; -1 while it runs */
	uint64_t deadline_ns;
	bool has_children;
};

static void reap(struct supervisor *supervisor)
{
	struct agent *agent = &supervisor->agent;
	struct tree *tree = &agent->collection.tree;
	int status, pid;

	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		struct process *process =
			agent->kernel.ring ? NULL : tree_find_pid(tree, pid, UINT64_MAX);

		if (process)
			tree_end(tree, process, status, clock_now_ns());
		if (pid == supervisor->child.pid && supervisor->status < 0) {
			supervisor->status = agent->output.facts.status =
				exit_status_from_wait(status);
			supervisor->deadline_ns = clock_now_ns() + agent->options->linger_ns;
		}
	}
	supervisor->has_children = pid == 0 || errno != ECHILD;
}

/* A negative number is a signal that the command has got without us. */
static void handle_signal(struct supervisor *supervisor, int number)
{
	if (supervisor->status >= 0)
		supervisor->deadline_ns = 0;
	else if (number > 0)
		kill(supervisor->child.pid, number);
}

static void handle_signals(struct supervisor *supervisor)
{
	ssize_t got;
	int number;

	while ((number = signals_next(supervisor->signal_fd)))
		if (number != SIGCHLD)
			handle_signal(supervisor, number);
	while ((got = recv(supervisor->link_fd, &number, sizeof(number), MSG_DONTWAIT)) > 0)
		handle_signal(supervisor, number);
	if (got == 0 || errno == ECONNRESET)
		cleanup_close(&supervisor->link_fd);
	reap(supervisor);
}

static int start(struct supervisor *supervisor, const struct agent_options *options,
		 const struct signal_state *signals, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer variables = {0};
	struct agent *agent = &supervisor->agent;
	struct child *child = &supervisor->child;
	int r = prctl(PR_SET_CHILD_SUBREAPER, 1) < 0
			? -errno
			: child_fork(child, options->command, &options->user, signals);

	if (r < 0 || setsid() < 0)
		return error_system(error, r ?: -errno, "cannot start %s", *options->command);
	send(supervisor->link_fd, &child->pid, sizeof(child->pid), MSG_NOSIGNAL);
	detach_input_and_output();
	r = agent_init(agent, options, child->pid, error);
	if (r < 0)
		return r;

	bool copies = agent->kernel.tracer.copies_counters;
	_cleanup_free_ char *program = copies ? NULL : child_find_program(*options->command);

	if (program)
		census_check_program(&agent->census, program);
	r = agent_environment(agent, &variables) ?: child_release(child, &variables, copies);
	return r < 0 ? error_system(error, r, "cannot start %s", *options->command) : 0;
}

static void collect(struct supervisor *supervisor)
{
	_cleanup_(progress_end) struct progress progress = {0};
	struct agent *agent = &supervisor->agent;

	while (supervisor->has_children && clock_now_ns() < supervisor->deadline_ns &&
	       !agent->is_asked_to_stop) {
		int fds[] = {supervisor->signal_fd, supervisor->link_fd};
		bool was_running = supervisor->status < 0;

		agent_step(agent, fds, ARRAY_SIZE(fds), supervisor->deadline_ns);
		handle_signals(supervisor);
		if (was_running && supervisor->status >= 0)
			progress = progress_begin();
		else if (!was_running && !agent->options->quiet)
			progress_show(&progress,
				      "waiting up to %.0f s for what the command left running",
				      (double)(int64_t)(supervisor->deadline_ns - clock_now_ns()) /
					      NS_PER_S);
	}
}

int supervisor_run(const struct agent_options *options, const struct signal_state *signals,
		   int signal_fd, int link_fd)
{
	static struct supervisor supervisor;
	struct error error;

	supervisor.child.gate_fd = -1;
	supervisor.signal_fd = signal_fd;
	supervisor.link_fd = link_fd;
	supervisor.status = -1;
	supervisor.deadline_ns = UINT64_MAX;
	supervisor.has_children = true;
	if (start(&supervisor, options, signals, &error) < 0) {
		log_message("%s", error.text);
		cleanup_close(&supervisor.child.gate_fd);
		if (supervisor.child.pid)
			waitpid(supervisor.child.pid, NULL, 0);
		agent_deinit(&supervisor.agent);
		return EXIT_OWN_FAILURE;
	}
	collect(&supervisor);
	if (supervisor.has_children && !supervisor.agent.kernel.ring)
		watch_add_descendants(&supervisor.agent.watch);

	bool is_well = agent_finish(&supervisor.agent);

	/* Only after `profkeep stop`. */
	while (supervisor.status < 0 && supervisor.has_children) {
		struct pollfd fds[] = {{signal_fd, POLLIN, 0}, {supervisor.link_fd, POLLIN, 0}};

		kernel_deinit(&supervisor.agent.kernel);
		poll(fds, ARRAY_SIZE(fds), -1);
		handle_signals(&supervisor);
	}
	agent_deinit(&supervisor.agent);
	if (is_well)
		return supervisor.status;
	return options->strict ? EXIT_OWN_FAILURE : supervisor.status ?: EXIT_OWN_FAILURE;
}
