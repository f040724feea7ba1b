#include "jit/flame_run.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "jit/flame/flame.h"
#include "launch/exit_status.h"

/* Puts -g first, where a later --call-graph overrides it. Returns a list to free(), or NULL. */
static char **add_stack_option(char *const *options)
{
	size_t count = 0;

	while (options[count])
		count++;

	char **all = calloc(count + 2, sizeof(*all));

	if (!all)
		return NULL;
	all[0] = "-g";
	memcpy(all + 1, options, count * sizeof(*all));
	return all;
}

/* Whether `path` is now another file than `earlier`, which is all zeros if there was none. */
static bool was_replaced(const char *path, const struct stat *earlier)
{
	struct stat now;

	return stat(path, &now) == 0 &&
	       (now.st_ino != earlier->st_ino || now.st_mtime != earlier->st_mtime);
}

int flame_run(const struct profile_options *options, const char *graph)
{
	_cleanup_free_ char **perf_options = add_stack_option(options->perf_options);
	struct profile_options with_stacks = *options;
	struct error error = {"out of memory"};
	struct stat earlier = {0};
	sigset_t mask;

	if (!perf_options || flame_check_output(options->output, graph, &error) < 0) {
		log_message("%s", error.text);
		return EXIT_OWN_FAILURE;
	}
	with_stacks.perf_options = perf_options;
	stat(options->output, &earlier);
	sigprocmask(SIG_SETMASK, NULL, &mask);

	int status = profile_run(&with_stacks);

	/* The exit status does not tell whether there is a new recording: it is the command's. */
	if (!was_replaced(options->output, &earlier))
		return status;
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (flame_draw(options->output, graph, &error) < 0) {
		log_message("%s", error.text);
		log_message("%s is whole; `profkeep flamegraph` can draw it later",
			    options->output);
		return EXIT_OWN_FAILURE;
	}
	return status;
}
