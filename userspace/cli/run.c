/* `profkeep run` */
#include "launch/run.h"
#include "base/clock.h"
#include "cli/collecting.h"
#include "launch/split_run.h"

#define DEFAULT_LINGER_NS (5 * NS_PER_S)
#define MAX_LINGER_S 1e9

extern const struct command command_run;

enum {
	OPTION_EVENTS = OPTION_FIRST_FREE,
	OPTION_LABEL_TESTS,
	OPTION_LINGER,
	OPTION_NO_BPF,
	OPTION_NO_COPY,
	OPTION_SUDO,
	OPTION_FOR_LAUNCHER,
};

struct run_arguments {
	struct collecting collecting;
	bool uses_sudo;
	const char *launcher_socket; /* set only in the agent that --sudo starts */
};

/* This function and the next two return -1 to go on, or else the exit status. */
static int parse_linger(const char *text, uint64_t *linger_ns)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds <= MAX_LINGER_S))
		return command_misuse(&command_run, "--linger takes a number of seconds, not '%s'",
				      text);
	*linger_ns = seconds * NS_PER_S;
	return -1;
}

static int take_option(struct run_arguments *arguments, int option, char **argv)
{
	struct collecting *collecting = &arguments->collecting;
	struct agent_options *options = &collecting->options;
	struct error error;

	switch (option) {
	case OPTION_EVENTS:
		if (events_parse(&options->events, optarg, &error) < 0)
			return command_misuse(&command_run, "%s", error.text);
		return -1;
	case OPTION_LABEL_TESTS:
		collecting->labels_tests = true;
		return -1;
	case OPTION_LINGER:
		return parse_linger(optarg, &options->linger_ns);
	case OPTION_NO_BPF:
		options->no_bpf = true;
		return -1;
	case OPTION_NO_COPY:
		options->no_copy = true;
		return -1;
	case OPTION_SUDO:
		arguments->uses_sudo = true;
		return -1;
	case OPTION_FOR_LAUNCHER:
		arguments->launcher_socket = optarg;
		return -1;
	default:
		return collecting_option(&command_run, collecting, option, argv);
	}
}

static int check_sudo(const struct run_arguments *arguments)
{
	if (!arguments->uses_sudo && !arguments->launcher_socket)
		return -1;
	if (arguments->collecting.user_name)
		return command_misuse(&command_run, "--sudo runs the command as you; for --user, "
						    "run profkeep itself under sudo");
	if (arguments->collecting.options.no_bpf)
		return command_misuse(&command_run,
				      "--sudo is for BPF, and cannot go with --no-bpf");
	return -1;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		COLLECTING_LONG_OPTIONS,
		{"events", required_argument, NULL, OPTION_EVENTS},
		{"label-tests", no_argument, NULL, OPTION_LABEL_TESTS},
		{"linger", required_argument, NULL, OPTION_LINGER},
		{"no-bpf", no_argument, NULL, OPTION_NO_BPF},
		{"no-copy", no_argument, NULL, OPTION_NO_COPY},
		{"sudo", no_argument, NULL, OPTION_SUDO},
		{SPLIT_RUN_AGENT_OPTION, required_argument, NULL, OPTION_FOR_LAUNCHER},
		{0}};
	struct run_arguments arguments = {.collecting.options.linger_ns = DEFAULT_LINGER_NS};
	struct agent_options *chosen = &arguments.collecting.options;
	int option, status = -1;

	while (status < 0 &&
	       (option = getopt_long(argc, argv, COLLECTING_SHORT_OPTIONS, options, NULL)) != -1)
		status = take_option(&arguments, option, argv);
	if (status < 0 && optind == argc)
		status = command_misuse(&command_run, "there is no command to run");
	if (status < 0)
		status = check_sudo(&arguments);
	if (status < 0)
		status = collecting_finish(&command_run, &arguments.collecting);
	if (status >= 0)
		return status;
	chosen->command = argv + optind;
	if (arguments.launcher_socket)
		return split_run_serve(chosen, arguments.launcher_socket);
	if (arguments.uses_sudo && geteuid() != 0)
		return split_run_command(chosen, argv + 1);
	return run_command(chosen);
}

static const char help[] =
	"Usage: profkeep run [OPTION...] -- COMMAND [ARG...]\n"
	"\n"
	"Runs COMMAND and collects the coverage and PGO counters of it and all its\n"
	"descendants, however they end. With --sudo, or as root, it takes programs as the\n"
	"compiler left them; otherwise they must be linked with 'profkeep flags'. It\n"
	"returns when the output is written, with the command's status: 128+N for signal\n"
	"N, 126 or 127 if it cannot be run, and 125 for a failure of profkeep's own.\n"
	"\n"
	"Options:\n" COLLECTING_HELP
	"  --sudo             use sudo for the collecting process alone, not for COMMAND\n"
	"  --label-tests      label the tests of CTest, Meson, Automake, Cargo and nextest\n"
	"  --linger SECS      wait this long for what the command leaves running (default: 5)\n"
	"  --events LIST      count these perf events for each process\n"
	"  --no-copy          use BPF only to follow processes, not to copy counters\n"
	"  --no-bpf           do not use BPF, even as root\n"
	"\n"
	"Examples:\n"
	"  profkeep run --sudo -- make test\n"
	"  profkeep run -o cov --strict -- ctest -j8\n"
	"  sudo profkeep run --events task-clock,page-faults -- ./server\n";

const struct command command_run = {
	.name = "run",
	.summary = "run a command, and keep the counters of all that it starts",
	.help = help,
	.run = run,
};
