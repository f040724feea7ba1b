#include "jit/profile.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "jit/following.h"
#include "jit/jit_summary.h"
#include "jit/naming/naming.h"
#include "jit/runtimes/litter.h"
#include "launch/exit_status.h"
#include "launch/launcher.h"

struct profile {
	const struct profile_options *options;
	struct store store;
	/* Drafts of the output, in the store: as `perf record` wrote it, and with names. */
	char *recorded_path;
	char *named_path;
	struct recording recording;
	int status;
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

/* The message is the agent's settings. The child is a fork, so their pointers hold there too. */
static void list_variables(const void *message, struct buffer *out)
{
	runtime_settings_list(message, out);
}

static int release_command(struct profile *profile, struct child *child, struct error *error)
{
	if (!child->pid)
		return 0;

	int r = child_release(child, &profile->settings, sizeof(profile->settings), false);

	return r < 0 ? error_system(error, r, "cannot start the command") : 0;
}

/* `perf record` is the agent's child too, and is reaped with the others. */
static void handle_exit(void *context, int pid, int wait_status)
{
	struct profile *profile = context;

	subprocess_handle_exit(&profile->recording.recorder.perf, pid, wait_status);
}

static int record(struct profile *profile, struct command_tree *tree, struct error *error)
{
	struct recording *recording = &profile->recording;
	int r = command_tree_start(tree, error);

	*recording = (struct recording){.store = &profile->store,
					.target = &profile->options->target,
					.perf_options = profile->options->perf_options,
					.path = profile->recorded_path};
	if (r == 0)
		r = recording_start(recording, tree->child.pid, error);
	if (r < 0) {
		command_tree_cancel(tree);
		return r;
	}
	r = release_command(profile, &tree->child, error);
	if (r < 0) {
		struct error ignored;

		command_tree_cancel(tree);
		recording_stop(recording, &ignored);
		return r;
	}
	if (target_is_set(recording->target))
		profile->status = follow_target(recording, tree);
	else
		profile->status = follow_command(recording, tree);
	return recording_stop(recording, error);
}

static int handle_tally(void *context, const struct process_tally *tally)
{
	struct profile *profile = context;

	litter_note_process(&profile->litter, tally);
	return jit_summary_add(&profile->summary, tally);
}

/* Moves the final draft to the output, even if the names could not be added to its samples. */
static int write_output(struct profile *profile, struct error *error)
{
	const char *output = profile->options->output;
	struct naming_options naming = {
		.input = profile->recorded_path,
		.store = &profile->store,
		.adds_to_cache = !perf_options_refuse_cache(profile->options->perf_options),
		.rewrite = {profile->named_path, handle_tally, profile,
			    profile->store.has_other_mounts},
	};
	int r = naming_run(&naming, &profile->summary.stack_method, error);

	litter_remove(&profile->litter);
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
		r = record(profile, tree, &error);
	profile->summary =
		(struct jit_summary){.settings = &profile->settings,
				     .store = &profile->store,
				     .jvms = &profile->recording.jvms,
				     .why_no_probe = profile->recording.why_no_probe.text,
				     .exit_status = profile->status};
	if (r == 0)
		r = write_output(profile, &error);
	jit_summary_deinit(&profile->summary);
	litter_deinit(&profile->litter);
	recording_deinit(&profile->recording);
	remove_drafts(profile);
	free(profile->recorded_path);
	free(profile->named_path);
	store_deinit(&profile->store);
	if (r < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	return profile->status;
}

int profile_run(struct profile_options *options)
{
	bool is_attached = target_is_set(&options->target);
	struct profile profile = {
		.options = options,
		.settings.is_off = !is_attached && options->keeps_environment,
		.store = {.is_attached = is_attached, .user_id = options->user.uid}};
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

	litter_init(&profile.litter, &profile.settings, &profile.store);
	/* A command that only times the recording gets no settings. */
	if (!is_attached &&
	    runtime_settings_init(&profile.settings, options->command, options->perf_options) < 0)
		log_message("out of memory");
	else
		status = launcher_run(&launch);
	runtime_settings_deinit(&profile.settings);
	return status;
}
