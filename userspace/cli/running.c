#include "cli/running.h"

#include "base/clock.h"
#include "launch/run.h"
#include "launch/split_run.h"

#define DEFAULT_LINGER_NS (5 * NS_PER_S)
#define MAX_LINGER_S 1e9

void running_init(struct running *running)
{
	*running = (struct running){.collecting.options.linger_ns = DEFAULT_LINGER_NS};
}

static int parse_linger(const struct command *command, const char *text, uint64_t *linger_ns)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds <= MAX_LINGER_S))
		return command_misuse(command, "--linger takes a number of seconds, not '%s'",
				      text);
	*linger_ns = seconds * NS_PER_S;
	return -1;
}

int running_option(const struct command *command, struct running *running, int option, char **argv)
{
	struct collecting *collecting = &running->collecting;
	struct agent_options *options = &collecting->options;
	struct error error;

	switch (option) {
	case OPTION_EVENTS:
		if (events_parse(&options->events, optarg, &error) < 0)
			return command_misuse(command, "%s", error.text);
		return -1;
	case OPTION_LABEL_TESTS:
		collecting->labels_tests = true;
		return -1;
	case OPTION_LINGER:
		return parse_linger(command, optarg, &options->linger_ns);
	case OPTION_NO_BPF:
		options->no_bpf = true;
		return -1;
	case OPTION_NO_COPY:
		options->no_copy = true;
		return -1;
	case OPTION_SUDO:
		running->uses_sudo = true;
		return -1;
	case OPTION_FOR_LAUNCHER:
		running->launcher_socket = optarg;
		return -1;
	case OPTION_FOR_COVER:
		options->is_for_cover = true;
		return -1;
	default:
		return collecting_option(command, collecting, option, argv);
	}
}

static int check_sudo(const struct command *command, const struct running *running)
{
	if (!running->uses_sudo && !running->launcher_socket)
		return -1;
	if (running->collecting.user_name)
		return command_misuse(command, "--sudo runs the command as you; for --user, "
					       "run profkeep itself under sudo");
	if (running->collecting.options.no_bpf)
		return command_misuse(command, "--sudo is for BPF, and cannot go with --no-bpf");
	return -1;
}

int running_finish(const struct command *command, struct running *running, char **operands)
{
	if (!*operands)
		return command_misuse(command, "there is no command to run");

	int status = check_sudo(command, running);

	return status < 0 ? collecting_finish(command, &running->collecting) : status;
}

int running_run(struct running *running, char **command, char **run_words)
{
	struct agent_options *options = &running->collecting.options;

	options->command = command;
	if (running->launcher_socket)
		return split_run_serve(options, running->launcher_socket);
	if (running->uses_sudo && geteuid() != 0)
		return split_run_command(options, run_words);
	return run_command(options);
}
