#include "launch/run.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/progress.h"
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

static int release_command(struct agent *agent, struct child *child)
{
	_cleanup_(buffer_deinit) struct buffer variables = {0};
	bool bpf_copies_counters = agent->kernel.tracer.copies_counters;

	if (!bpf_copies_counters) {
		_cleanup_free_ char *program = child_find_file(agent->options->command[0]);

		if (program)
			census_check_program(&agent->census, program);
	}

	int r = agent_environment(agent, &variables);

	if (r < 0)
		return r;
	return child_release(child, &variables, bpf_copies_counters);
}

static int start(struct run_state *state, struct command_tree *tree, struct error *error)
{
	int r = command_tree_start(tree, error);

	if (r < 0)
		return r;
	r = agent_init(&state->agent, state->options, tree->child.pid, error);
	if (r < 0)
		return r;
	r = release_command(&state->agent, &tree->child);
	if (r < 0)
		return error_system(error, r, "cannot start %s", state->options->command[0]);
	return 0;
}

static void show_linger(struct progress *progress, uint64_t deadline_ns)
{
	int64_t left_ns = deadline_ns - clock_now_ns();

	progress_show(progress, "waiting up to %.0f s for what the command left running",
		      (double)left_ns / NS_PER_S);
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
				show_linger(&progress, tree->deadline_ns);
		} else if (command_tree_has_command_ended(tree)) {
			agent->output.facts.status = tree->status;
			progress = progress_begin();
		}
	}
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
	/* Without --strict, the command's failure takes precedence over profkeep's. */
	if (!has_succeeded && (state->options->strict || tree->status == 0))
		return EXIT_OWN_FAILURE;
	return tree->status;
}

int run_command(const struct agent_options *options)
{
	static struct run_state state; /* too large for the stack */
	const struct launcher_options launch = {
		.tree.command = options->command,
		.tree.user = &options->user,
		.tree.linger_ns = options->linger_ns,
		.tree.handle_exit = handle_exit,
		.tree.context = &state,
		.run_agent = run_agent,
		.output = options->directory,
		.output_state_without_agent = "is incomplete, and has what it wrote last",
	};

	state.options = options;
	return launcher_run(&launch);
}
