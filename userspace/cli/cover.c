/* `profkeep cover`: the set-up of `env`, then `run`, then `report`. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "base/path.h"
#include "cli/instrumenting.h"
#include "cli/reporting.h"
#include "cli/running.h"
#include "cover/aftermath.h"
#include "cover/setup.h"
#include "launch/caller.h"
#include "launch/environment.h"
#include "launch/streams.h"
#include "wrapper/variables.h"

extern const struct command command_cover;

enum {
	OPTION_PARTIAL = OPTION_FIRST_AFTER_RUN,
};

struct cover {
	struct running running;
	struct reporting reporting;
	/* The options of `run` as they were given, for the agent of --sudo. */
	struct subprocess run_words;
	unsigned wrapper_flags;
	bool allows_gap;
	struct workplace place;
	struct setup setup;
};

/* prepare() has no other way to reach it. The set-up stays in the environment until the end. */
static struct cover cover;

static void print_gap(const struct gap *gap)
{
	log_message("%s", gap->what.text);
	log_message("  fix: %s", gap->fix.text);
}

/* Puts the set-up in this process's environment. Returns the command to run, or NULL. */
static char **prepare(char **command)
{
	const char *profile = getenv(PROFILE_VARIABLE);
	unsigned flags = cover.wrapper_flags | setup_present_flags();
	struct setup *setup = &cover.setup;
	struct error error;
	struct gap gap;

	/* That of `profkeep env` must not pass for the user's choice. */
	if (getenv(PROJECT_VARIABLE) && profile && !strcmp(profile, PROFILE_NOWHERE))
		unsetenv(PROFILE_VARIABLE);
	if (workplace_init(&cover.place, command, &error) < 0 ||
	    setup_init(setup, flags, cover.place.project, &error) < 0 ||
	    setup_wrap_command(setup, command, &error) < 0) {
		log_message("%s", error.text);
		return NULL;
	}

	_cleanup_free_ char *here = realpath(".", NULL);
	_cleanup_free_ char *output = path_join(here, cover.running.collecting.options.directory);

	char run[48];

	snprintf(run, sizeof(run), "%" PRIu64 "-%d", build_log_now_ns(), getpid());
	setup_add_variable(setup, RUN_VARIABLE, run);
	setup_add_variable(setup, PLACE_VARIABLE, cover.place.work);
	if (output)
		setup_add_variable(setup, OUTPUT_VARIABLE, output);
	if (setup->variables.failed || environment_add(&setup->variables) < 0) {
		log_message("out of memory");
		return NULL;
	}
	gap_foresee(&gap, &cover.place, command);
	if (!gap.count || cover.allows_gap)
		return setup->command.words;
	print_gap(&gap);
	return NULL;
}

/* Runs the command. The launcher gives up this process's output and signals, so they are restored.
 */
static int run_command_and_return(char **command)
{
	struct reporting *reporting = &cover.reporting;
	sigset_t mask, all;

	streams_reserve();

	_cleanup_close_ int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	_cleanup_close_ int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	if (reporting->options.json || reporting_count_stdout(reporting))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	sigprocmask(SIG_SETMASK, NULL, &mask);

	int status = running_run(&cover.running, command, cover.run_words.words);

	dup2(input, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	/* A signal that is still pending was meant for the command. */
	sigfillset(&all);
	while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
		;
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return status;
}

/* Under sudo, the report is made by the user, as the output directory was. */
static int become_user(struct caller *caller, char **command, struct error *error)
{
	int r = caller_become(caller, &cover.running.collecting.options.user);

	if (r < 0)
		return error_system(error, r, "cannot become the run's user");
	return workplace_init(&cover.place, command, error);
}

/* For a command that succeeded, and left no counters. Returns the exit status. */
static int explain_no_report(char **command)
{
	if (command_only_configures(command) && !thresholds_any(cover.reporting.thresholds)) {
		log_message("there is no report yet; build and test under 'profkeep cover' too");
		return 0;
	}
	log_message("the command neither built nor ran any code with counters. If the tree "
		    "is already built, clean it first, as with 'make clean'; and let the "
		    "command build it, or build after 'eval \"$(profkeep env)\"'");
	return EXIT_OWN_FAILURE;
}

/* Returns the exit status of the report. */
static int report(char **command, uint64_t start_ns, int command_status)
{
	char *directory = (char *)cover.running.collecting.options.directory;
	const struct aftermath_options options = {
		.directory = directory,
		.place = &cover.place,
		.paths = &cover.reporting.options.paths,
		.start_ns = start_ns,
		.has_command_failed = command_status != 0,
		.allows_gap = cover.allows_gap,
	};
	struct aftermath aftermath;
	struct error error;

	if (aftermath_settle(&aftermath, &options, &error) < 0)
		return command_fail(error.text);

	int status = aftermath.is_empty ? EXIT_OWN_FAILURE
					: reporting_run(&cover.reporting, &directory, 1);

	if (aftermath.gap.count) {
		print_gap(&aftermath.gap);
		if (!aftermath.is_empty && !cover.allows_gap)
			log_message("  or name that code with --exclude, or add --partial");
		return cover.allows_gap ? status : EXIT_OWN_FAILURE;
	}
	return aftermath.is_empty && !command_status ? explain_no_report(command) : status;
}

static int run_and_report(char **command)
{
	struct agent_options *options = &cover.running.collecting.options;
	static struct caller caller; /* becomes the environment */
	char **wrapped = command;
	struct error error;

	/* Only the command's own process has the environment and the rights of another user. */
	if (options->user.is_other) {
		options->prepare_command = prepare;
		if (caller_find(&caller, &options->user) < 0)
			return command_fail("cannot learn what sudo has changed");
	} else if (!(wrapped = prepare(command))) {
		return EXIT_OWN_FAILURE;
	}

	uint64_t start_ns = build_log_now_ns();
	int command_status = run_command_and_return(wrapped), report_status;

	if (options->user.is_other && become_user(&caller, command, &error) < 0)
		report_status = command_fail(error.text);
	else
		report_status = report(command, start_ns, command_status);
	return command_status ? command_status : report_status;
}

static const struct option OPTIONS[] = {
	RUNNING_LONG_OPTIONS,
	INSTRUMENTING_LONG_OPTIONS,
	{"partial", no_argument, NULL, OPTION_PARTIAL},
	REPORT_OWN_OPTIONS(REPORTING_LONG_OPTION) REPORT_PLACE_OPTIONS(REPORTING_LONG_OPTION){0},
};

static void keep_for_agent(int option)
{
	for (const struct option *known = OPTIONS; known->name; known++)
		if (known->val == option)
			subprocess_add(&cover.run_words, "--%s%s%s", known->name,
				       known->has_arg ? "=" : "", known->has_arg ? optarg : "");
}

/* Returns -1 to go on, or else the exit status. */
static int take_option(int option, char **argv)
{
	if (option >= REPORTING_FIRST_OPTION)
		return reporting_option(&command_cover, &cover.reporting, option, argv);
	if (instrumenting_option(&cover.wrapper_flags, option))
		return -1;
	if (option == OPTION_PARTIAL) {
		cover.allows_gap = true;
		return -1;
	}
	keep_for_agent(option);
	return running_option(&command_cover, &cover.running, option, argv);
}

/* A wrong --diff or --base should not cost a run of the tests. Returns -1, or the exit status. */
static int check_changes(void)
{
	struct error error;

	/* git must not run as root with another user's settings. */
	if ((geteuid() == 0 && getenv("SUDO_UID")) ||
	    report_check(&cover.reporting.options, cover.running.collecting.options.directory,
			 &error) == 0)
		return -1;
	return command_fail(error.text);
}

static int run(int argc, char **argv)
{
	struct agent_options *options = &cover.running.collecting.options;
	int option, status = -1;

	running_init(&cover.running);
	cover.running.collecting.labels_tests = true;
	options->is_for_cover = true;
	while (status < 0 &&
	       (option = getopt_long(argc, argv, COLLECTING_SHORT_OPTIONS, OPTIONS, NULL)) != -1)
		status = take_option(option, argv);
	if (status < 0)
		status = running_finish(&command_cover, &cover.running, argv + optind);
	if (status < 0)
		status = reporting_finish(&command_cover, &cover.reporting);
	if (status < 0)
		status = check_changes();
	if (status >= 0)
		return status;
	/* The run fails an incomplete --strict run, and the report is still made. */
	options->strict = cover.reporting.strict |= options->strict;
	cover.reporting.allows_incomplete = true;
	if (options->strict)
		keep_for_agent(OPTION_STRICT);
	subprocess_add(&cover.run_words, "--label-tests");
	subprocess_add(&cover.run_words, "--" RUNNING_FOR_COVER_OPTION);
	subprocess_add(&cover.run_words, "--");
	for (char **word = argv + optind; *word; word++)
		subprocess_add(&cover.run_words, "%s", *word);
	return cover.run_words.failed ? command_fail("out of memory")
				      : run_and_report(argv + optind);
}

/* clang-format off */
static const char help[] =
	"Usage: profkeep cover [OPTION...] -- COMMAND [ARG...]\n"
"\n"
"Runs COMMAND, which builds and tests a project, and prints its coverage. The\n"
"project needs no coverage flags, and profkeep no root: wrappers for gcc, clang\n"
"and rustc add what is needed. Code that was built and never ran counts too.\n"
"Exits with the command's status if that failed; with 1 when coverage is under a\n"
"threshold; and with 125 if part of the project was built without the wrappers,\n"
"or for a failure of profkeep's own.\n"
"\n"
"Options for the build:\n"
INSTRUMENTING_HELP
"  --partial            only warn of code that was built without the wrappers\n"
"\n"
"Options for the run:\n"
RUNNING_HELP
"\n"
"Options for the report:\n"
REPORT_OWN_OPTIONS(REPORTING_HELP)
REPORT_PLACE_OPTIONS(REPORTING_HELP)
"\n"
"Examples:\n"
"  profkeep cover -- make test\n"
"  profkeep cover --html coverage --fail-under 80 -- cargo test\n"
"  profkeep cover -- sh -c './configure && make check'\n";

const struct command command_cover = {
	.name = "cover",
	.summary = "build and test a project with coverage, and print the report",
	.help = help,
	.run = run,
};
/* clang-format on */
