#include "jit/following.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"

/* The sooner a probe is attached or a file is held, the less of a short-lived process is missed. */
static int hurry(void)
{
	int niceness = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	return niceness;
}

static void work(struct recording *recording, struct command_tree *tree)
{
	command_tree_wait(tree, tracker_fd(recording->tracker));
	tracker_work(recording->tracker);
}

/* Once perf has ended, there is nothing to linger for. */
static bool has_all_ended(const struct recording *recording, const struct command_tree *tree)
{
	return command_tree_has_command_ended(tree) && !recording->recorder.perf.pid;
}

int follow_command(struct recording *recording, struct command_tree *tree)
{
	int niceness = hurry();

	while (command_tree_is_active(tree) && !has_all_ended(recording, tree))
		work(recording, tree);
	setpriority(PRIO_PROCESS, 0, niceness);
	if (tree->options->linger_ns && !tree->is_linger_interrupted &&
	    !has_all_ended(recording, tree))
		log_message("the command left processes running; --linger records them for longer");
	return tree->status;
}

static void announce(const struct recording *recording, const struct command_tree *tree)
{
	const char *cgroup = recording->target->cgroup_path;
	size_t count = tracker_process_count(recording->tracker);

	log_message("recording %zu process%s%s%s until %s", count, count == 1 ? "" : "es",
		    cgroup ? " in " : "", cgroup ? cgroup : "",
		    tree->child.pid ? "the command ends" : "Ctrl-C");
}

static bool is_told_to_stop(const struct command_tree *tree)
{
	if (tree->child.pid)
		return command_tree_has_command_ended(tree);
	/* With the launcher killed, no Ctrl-C could reach the agent any more. */
	return tree->is_linger_interrupted || tree->launcher_fd < 0;
}

/* Ending the command is how a user ends the recording early, and is no failure. */
static bool was_interrupted(const struct command_tree *tree)
{
	return tree->stop_signal || tree->status == 128 + SIGINT || tree->status == 128 + SIGTERM;
}

/* When to stop without waiting for the command any longer, or UINT64_MAX. */
static uint64_t find_deadline(const struct recording *recording, const struct command_tree *tree)
{
	uint64_t now_ns = clock_now_ns(), linger_ns = tree->options->linger_ns;

	/* In the background of a script, a command is started with SIGINT ignored. */
	if (tree->stop_signal)
		return signals_is_ignored(tree->stop_signal)
			       ? 0
			       : MIN(tree->deadline_ns, now_ns + linger_ns);
	/* perf ends by itself with the last process of a list of pids. */
	if (!recording->recorder.perf.pid || tracker_is_target_gone(recording->tracker))
		return tree->child.pid ? MIN(tree->deadline_ns, now_ns + linger_ns) : 0;

	uint64_t empty_ns = tracker_empty_since_ns(recording->tracker);

	/* A command may well put processes in the cgroup at any time. */
	if (recording->target->cgroup_path && empty_ns && !tree->child.pid)
		return empty_ns + linger_ns;
	return UINT64_MAX;
}

int follow_target(struct recording *recording, struct command_tree *tree)
{
	int niceness = hurry();

	announce(recording, tree);
	while (!is_told_to_stop(tree)) {
		tree->deadline_ns = find_deadline(recording, tree);
		if (clock_now_ns() >= tree->deadline_ns)
			break;
		work(recording, tree);
	}
	setpriority(PRIO_PROCESS, 0, niceness);
	if (is_told_to_stop(tree))
		return was_interrupted(tree) ? 0 : tree->status;
	if (!tree->stop_signal)
		log_message("nothing is left to record");
	/* As `perf record -p` does. */
	if (tree->child.pid)
		kill(tree->child.pid, SIGTERM);
	return 0;
}
