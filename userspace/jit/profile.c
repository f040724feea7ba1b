#include "jit/profile.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "jit/jit_summary.h"
#include "jit/naming/naming.h"
#include "jit/perf_tool.h"
#include "jit/probe/watcher.h"
#include "jit/runtimes/litter.h"
#include "launch/exit_status.h"
#include "launch/launcher.h"

struct profile {
	const struct profile_options *options;
	struct store store;
	/* Drafts of the output, in the store: as `perf record` wrote it, and with names. */
	char *recorded_path;
	char *named_path;
	struct perf_recorder recorder;
	struct watcher *watcher; /* NULL without privilege */
	struct error why_no_watcher;
	struct runtime_settings settings;
	struct litter litter;
	struct jit_summary summary;
};

static void remove_drafts(const struct profile *profile)
{
	if (profile->recorded_path)
		unlink(profile->recorded_path);
	if (profile->named_path)
		unlink(profile->named_path);
}

static int prepare_files(struct profile *profile, struct error *error)
{
	const char *output = profile->options->output;
	struct stat status;

	if (stat(output, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", output);

	int r = store_init(&profile->store, output, error);

	if (r < 0)
		return r;
	profile->recorded_path = text_format("%s/recorded.data", profile->store.directory);
	profile->named_path = text_format("%s/named.data", profile->store.directory);
	if (!profile->recorded_path || !profile->named_path)
		return error_no_memory(error);
	return 0;
}

/* Begins to record `pid` and all that it starts. After a success, call stop_recording(). */
static int start_recording(struct profile *profile, pid_t pid, struct error *error)
{
	int r = perf_recorder_start(&profile->recorder, pid, profile->recorded_path,
				    profile->options->perf_options, error);

	if (r < 0)
		return r;
	/* A failure is tolerated: JITs that write their own jitdumps need no watcher. */
	watcher_create(pid, &profile->store, &profile->watcher, &profile->why_no_watcher);
	return 0;
}

static int stop_recording(struct profile *profile, struct error *error)
{
	int r = perf_recorder_finish(&profile->recorder, error);

	if (profile->watcher)
		watcher_destroy(profile->watcher);
	return r;
}

/* The message is the agent's settings. The child is a fork, so their pointers hold there too. */
static void list_variables(const void *message, struct buffer *out)
{
	runtime_settings_list(message, out);
}

static int release_command(struct profile *profile, struct child *child, struct error *error)
{
	int r = child_release(child, &profile->settings, sizeof(profile->settings), false);

	return r < 0 ? error_system(error, r, "cannot start the command") : 0;
}

/* `perf record` is the agent's child too, and is reaped with the others. */
static void handle_exit(void *context, int pid, int wait_status)
{
	struct profile *profile = context;

	subprocess_handle_exit(&profile->recorder.perf, pid, wait_status);
}

/* Once perf has ended, there is nothing to linger for. */
static bool has_all_ended(const struct profile *profile, const struct command_tree *tree)
{
	return command_tree_has_command_ended(tree) && !profile->recorder.perf.pid;
}

static void follow_command(struct profile *profile, struct command_tree *tree)
{
	struct watcher *watcher = profile->watcher;
	int niceness = getpriority(PRIO_PROCESS, 0);

	/* The sooner a probe is attached, the less of a short-lived process it misses. */
	if (watcher)
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	while (command_tree_is_active(tree) && !has_all_ended(profile, tree)) {
		command_tree_wait(tree, watcher ? watcher_fd(watcher) : -1);
		if (watcher)
			watcher_work(watcher);
	}
	setpriority(PRIO_PROCESS, 0, niceness);
	if (profile->options->linger_s && !tree->is_linger_interrupted &&
	    !has_all_ended(profile, tree))
		log_message("the command left processes running; --linger records them for longer");
}

static int record_command(struct profile *profile, struct command_tree *tree, struct error *error)
{
	int r = command_tree_start(tree, error);

	if (r == 0)
		r = start_recording(profile, tree->child.pid, error);
	if (r < 0) {
		command_tree_cancel(tree);
		return r;
	}
	r = release_command(profile, &tree->child, error);
	if (r < 0) {
		struct error ignored;

		command_tree_cancel(tree);
		stop_recording(profile, &ignored);
		return r;
	}
	follow_command(profile, tree);
	return stop_recording(profile, error);
}

static int handle_tally(void *context, const struct process_tally *tally)
{
	struct profile *profile = context;

	litter_remove_for(&profile->litter, tally);
	return jit_summary_add(&profile->summary, tally);
}

/* Moves the final draft to the output, even if the names could not be added to its samples. */
static int write_output(struct profile *profile, struct error *error)
{
	const char *output = profile->options->output;
	struct naming_options naming = {
		.input = profile->recorded_path,
		.store = &profile->store,
		.rewrite = {profile->named_path, handle_tally, profile},
	};
	int r = naming_run(&naming, &profile->summary.stack_method, error);

	litter_remove_rest(&profile->litter);
	if (rename(r < 0 ? profile->recorded_path : profile->named_path, output) < 0)
		return r < 0 ? r : error_system(error, -errno, "cannot write %s", output);
	if (r < 0)
		return error_set(error, r, "%s; %s has no JIT names", error->text, output);
	jit_summary_print(&profile->summary, output);
	return 0;
}

/* The agent's signals stay blocked to its end, so that none of them costs the recording. */
static int run_agent(struct command_tree *tree, void *context)
{
	struct profile *profile = context;
	struct error error;
	int r = prepare_files(profile, &error);

	if (r == 0)
		r = record_command(profile, tree, &error);
	profile->summary = (struct jit_summary){.settings = &profile->settings,
						.store = &profile->store,
						.why_no_probe = profile->why_no_watcher.text,
						.exit_status = tree->status};
	if (r == 0)
		r = write_output(profile, &error);
	jit_summary_deinit(&profile->summary);
	litter_deinit(&profile->litter);
	remove_drafts(profile);
	free(profile->recorded_path);
	free(profile->named_path);
	store_deinit(&profile->store);
	if (r < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	return tree->status;
}

int profile_run(struct profile_options *options)
{
	struct profile profile = {.options = options,
				  .settings.is_off = options->keeps_environment};
	struct launcher_options launch = {
		.tree.child.command = options->command,
		.tree.child.user = &options->user,
		.tree.child.list_variables = list_variables,
		.tree.linger_ns = options->linger_s * NS_PER_S,
		.tree.handle_exit = handle_exit,
		.tree.context = &profile,
		.run_agent = run_agent,
		.output = options->output,
		.output_state_without_agent = "was not written",
	};
	int status = EXIT_OWN_FAILURE;

	litter_init(&profile.litter, &profile.settings);
	if (runtime_settings_init(&profile.settings, options->command, options->perf_options) < 0)
		log_message("out of memory");
	else
		status = launcher_run(&launch);
	runtime_settings_deinit(&profile.settings);
	return status;
}
