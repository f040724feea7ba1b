/* The user's side of `profkeep run --sudo`: the launcher's part, and the stand-in. */
#include "launch/split_run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "agent/briefing.h"
#include "base/log.h"
#include "launch/exit_status.h"
#include "launch/launcher.h"
#include "launch/run.h"
#include "launch/split_link.h"
#include "launch/split_sudo.h"
#include "launch/streams.h"

#define PROGRESS_INTERVAL_MS 100

struct split_run {
	const struct agent_options *options;
	int link;
};

static int greet_agent(int link, const struct command_tree *tree)
{
	const struct child_options *child = &tree->options->child;
	_cleanup_free_ char *program = child_find_file(child->command[0], getenv("PATH"));
	_cleanup_(outer_close) struct outer outer = {.fd = -1};
	/* By way of /proc, since "." cannot be opened where the user may not search. */
	_cleanup_close_ int directory = open("/proc/self/cwd", O_PATH | O_CLOEXEC);
	_cleanup_close_ int listener = inbox_listen_by_pid();
	static struct split_greeting greeting;

	/* A process in another pid namespace can have our pid. */
	if (listener < 0 && listener != -EADDRINUSE)
		return listener;
	outer_connect(&outer);
	greeting.command_pid = tree->child.pid;
	greeting.umask = child->caller.umask;
	greeting.outer_token = outer.token;
	greeting.outer_shares_pids = outer.shares_pids;
	snprintf(greeting.program, sizeof(greeting.program), "%s", program ? program : "");

	const int fds[SPLIT_DESCRIPTOR_COUNT] = {
		[SPLIT_STANDARD_ERROR] = STDERR_FILENO,
		[SPLIT_WORKING_DIRECTORY] = directory,
		[SPLIT_PID_LISTENER] = listener,
		[SPLIT_OUTER_AGENT] = outer.fd,
	};
	int r = split_link_send(link, &greeting, sizeof(greeting));

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(fds); i++)
		r = split_link_send_fd(link, fds[i]);
	return r;
}

static int start(int link, struct command_tree *tree, struct error *error)
{
	const char *name = tree->options->child.command[0];
	struct briefing briefing;
	int r = command_tree_start(tree, error);

	if (r < 0)
		return r;
	r = greet_agent(link, tree);
	if (r == 0)
		r = split_link_receive(link, &briefing, sizeof(briefing));
	if (r == -EPIPE)
		return error_set(error, r, "the agent could not start, so %s was not run", name);
	if (r == 0)
		r = child_release(&tree->child, &briefing, sizeof(briefing),
				  briefing.bpf_copies_counters);
	return r < 0 ? error_system(error, r, "cannot start %s", name) : 0;
}

/* A failure needs no handling here: the agent has finished or died, and the link will say which. */
static void tell_agent(int link, const struct command_tree *tree, bool is_over)
{
	struct split_news news = {tree->status, is_over};

	split_link_send(link, &news, sizeof(news));
}

/* Returns when the linger is over, or when the agent has finished or died. */
static void linger(const struct split_run *run, struct command_tree *tree)
{
	_cleanup_(progress_end) struct progress progress = progress_begin();

	while (command_tree_is_active(tree) && !split_link_is_ready(run->link)) {
		struct pollfd fds[] = {
			{tree->signal_fd, POLLIN, 0},
			{tree->launcher_fd, POLLIN, 0},
			{run->link, POLLIN, 0},
		};

		if (!run->options->quiet)
			command_tree_show_linger(tree, &progress);
		poll(fds, ARRAY_SIZE(fds), PROGRESS_INTERVAL_MS);
		command_tree_update(tree);
	}
}

static int stand_in(struct command_tree *tree, void *context)
{
	const struct split_run *run = context;
	struct error error;
	bool has_succeeded;

	if (start(run->link, tree, &error) < 0) {
		log_message("%s", error.text);
		command_tree_cancel(tree);
		return EXIT_OWN_FAILURE;
	}
	while (!command_tree_has_command_ended(tree) && tree->has_children)
		command_tree_wait(tree, -1);
	tell_agent(run->link, tree, false);
	linger(run, tree);
	tell_agent(run->link, tree, true);
	if (split_link_receive(run->link, &has_succeeded, sizeof(has_succeeded)) == 0)
		return run_exit_status(run->options, tree->status, has_succeeded);
	log_message("the agent died; %s " RUN_STATE_WITHOUT_AGENT, run->options->directory);
	return tree->status > 0 ? tree->status : EXIT_OWN_FAILURE;
}

/* If the stand-in has died, this is what tells the agent to finish. */
static void wait_for_agent(int link)
{
	struct pollfd end = {link, POLLRDHUP, 0};

	shutdown(link, SHUT_WR);
	TEMP_FAILURE_RETRY(poll(&end, 1, -1));
}

int split_run_command(struct agent_options *options, char **arguments)
{
	struct error error;

	streams_reserve();

	struct split_run run = {options, split_sudo_start_agent(arguments, &error)};
	struct launcher_options launch = {
		.tree.child.command = options->command,
		.tree.child.user = &options->user,
		.tree.child.list_variables = briefing_list_variables,
		.tree.linger_ns = options->linger_ns,
		.tree.context = &run,
		.run_agent = stand_in,
		.output = options->directory,
		.output_state_without_agent = "has the counts up to the command's end",
	};

	if (run.link < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}

	int status = launcher_run(&launch);

	wait_for_agent(run.link);
	close(run.link);
	return status;
}
