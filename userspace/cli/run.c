/* `profkeep run` */
#include "cli/running.h"
#include "launch/split_run.h"

extern const struct command command_run;

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		RUNNING_LONG_OPTIONS,
		{"label-tests", no_argument, NULL, OPTION_LABEL_TESTS},
		{SPLIT_RUN_AGENT_OPTION, required_argument, NULL, OPTION_FOR_LAUNCHER},
		{RUNNING_FOR_COVER_OPTION, no_argument, NULL, OPTION_FOR_COVER},
		{0}};
	static const char *const elders[] = {"label-env", "linger", NULL};
	struct running running;
	int option, status = -1;

	running_init(&running);
	while (status < 0 && (option = command_next_option(argc, argv, COLLECTING_SHORT_OPTIONS,
							   options, elders)) != -1)
		status = running_option(&command_run, &running, option, argv);
	if (status < 0)
		status = running_finish(&command_run, &running, argv + optind);
	return status < 0 ? running_run(&running, argv + optind, argv + 1) : status;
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
	"Options:\n" RUNNING_HELP
	"  --label-tests      label the tests of CTest, Meson, Automake, Cargo and nextest\n"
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
