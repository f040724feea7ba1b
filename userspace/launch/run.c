#include "launch/run.h"

#include <sys/stat.h>

#include "agent/briefing.h"
#include "base/clock.h"
#include "base/log.h"
#include "launch/exit_status.h"
#include "launch/launcher.h"

struct run_state {
	const struct agent_options *options;
	struct agent agent;
};

/* With BPF the agent hears of every exit from the kernel. Without, only wait() gives a status. */
static void handle_exit(void *context, int pid, int wait_status)
{
	struct run_state *state = context;
	struct tree *processes = &state->agent.collection.tree;

	if (state->agent.kernel.ring)
		return;

	struct process *process = tree_find_pid(processes, pid, UINT64_MAX);

	if (process)
		tree_end(processes, process, wait_status, clock_now_ns());
}

static int release_command(struct agent *agent, struct command_tree *tree)
{
	const struct child_options *child = &tree->options->child;
	struct briefing briefing;
	int r = briefing_init(&briefing, agent);

	if (r < 0)
		return r;
	if (!briefing.bpf_copies_counters) {
		_cleanup_free_ char *program =
			child_find_file(child->command[0], caller_path(&child->caller));

		if (program)
			census_check_program(&agent->census, program);
	}
	return child_release(&tree->child, &briefing, sizeof(briefing),
			     briefing.bpf_copies_counters);
}

static int start(struct run_state *state, struct command_tree *tree, struct error *error)
{
	int r = command_tree_start(tree, error);

	if (r < 0)
		return r;
	/* The output is the user's, and so are the files that the agent writes for the programs. */
	umask(tree->options->child.caller.umask);
	r = agent_init(&state->agent, state->options, tree->child.pid, error);
	if (r < 0)
		return r;
	r = release_command(&state->agent, tree);
	if (r < 0)
		return error_system(error, r, "cannot start %s", state->options->command[0]);
	return 0;
}

static void collect(struct agent *agent, struct command_tree *tree)
{
	_cleanup_(progress_end) struct progress progress = {0};

	while (command_tree_is_active(tree) && !agent->is_asked_to_stop) {
		int fds[] = {tree->signal_fd, tree->launcher_fd};
		bool was_lingering = command_tree_has_command_ended(tree);

		agent_step(agent, fds, ARRAY_SIZE(fds), tree->deadline_ns);
		command_tree_update(tree);
		if (was_lingering) {
			if (!agent->options->quiet)
				command_tree_show_linger(tree, &progress);
		} else if (command_tree_has_command_ended(tree)) {
			agent->output.facts.status = tree->status;
			progress = progress_begin();
		}
	}
}

int run_exit_status(const struct agent_options *options, int command_status, bool has_succeeded)
{
	/* Without --strict, the command's failure takes precedence over profkeep's. */
	if (!has_succeeded && (options->strict || command_status == 0))
		return EXIT_OWN_FAILURE;
	return command_status;
}

static int run_agent(struct command_tree *tree, void *context)
{
	struct run_state *state = context;
	struct agent *agent = &state->agent;
	struct error error;

	if (start(state, tree, &error) < 0) {
		log_message("%s", error.text);
		command_tree_cancel(tree);
		agent_deinit(agent);
		return EXIT_OWN_FAILURE;
	}
	collect(agent, tree);
	if (tree->has_children && !agent->kernel.ring)
		watch_add_descendants(&agent->watch);

	bool has_succeeded = agent_finish(agent);

	/* After `profkeep stop` the command runs on, and must not pay for the BPF hooks. */
	if (!command_tree_has_command_ended(tree))
		kernel_deinit(&agent->kernel);
	while (!command_tree_has_command_ended(tree) && tree->has_children)
		command_tree_wait(tree, -1);
	agent_deinit(agent);
	return run_exit_status(state->options, tree->status, has_succeeded);
}

int run_command(struct agent_options *options)
{
	static struct run_state state; /* too large for the stack */
	struct launcher_options launch = {
		.tree.child.command = options->command,
		.tree.child.user = &options->user,
		.tree.child.list_variables = briefing_list_variables,
		.tree.child.prepare = options->prepare_command,
		.tree.linger_ns = options->linger_ns,
		.tree.handle_exit = handle_exit,
		.tree.context = &state,
		.run_agent = run_agent,
		.output = options->directory,
		.output_state_without_agent = RUN_STATE_WITHOUT_AGENT,
	};

	state.options = options;
	return launcher_run(&launch);
}
