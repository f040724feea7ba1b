/* `profkeep snapshot`, `profkeep stop` and `profkeep mark`: one request to a running agent. */
#include "agent/control.h"

#include <errno.h>
#include <getopt.h>

#include "base/log.h"
#include "cli/command.h"

extern const struct command command_snapshot, command_stop, command_mark;

static int ask(const struct command *command, enum control_verb verb, int argc, char **argv)
{
	static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
	int option = getopt_long(argc, argv, "+:h", options, NULL);
	bool is_mark = verb == CONTROL_MARK;
	struct error error;

	if (option != -1)
		return command_other_option(command, option, argv);
	if (argc - optind != 1 + is_mark)
		return command_misuse(command, "give a directory%s", is_mark ? " and a name" : "");

	const char *name = is_mark ? argv[optind + 1] : NULL;

	if (name && strlen(name) > LABEL_MAX_BYTES)
		return command_misuse(command, "a label has at most %d bytes", LABEL_MAX_BYTES);

	int r = control_ask(argv[optind], verb, name, &error);

	if (r < 0)
		log_message("%s", error.text);
	/* If the agent has finished already, the directory is as up to date as it can be. */
	if (r == -ESRCH && !is_mark)
		return 0;
	return r < 0 ? EXIT_OWN_FAILURE : 0;
}

static int run_snapshot(int argc, char **argv)
{
	return ask(&command_snapshot, CONTROL_SNAPSHOT, argc, argv);
}

static int run_stop(int argc, char **argv)
{
	return ask(&command_stop, CONTROL_STOP, argc, argv);
}

static int run_mark(int argc, char **argv)
{
	return ask(&command_mark, CONTROL_MARK, argc, argv);
}

const struct command command_snapshot = {
	.name = "snapshot",
	.summary = "bring a running agent's output up to date",
	.help = "Usage: profkeep snapshot DIR\n"
		"\n"
		"Has the agent or run that writes to DIR bring it up to date, live processes\n"
		"included, without pausing them. Repeating it counts nothing twice.\n"
		"\n"
		"Examples:\n"
		"  profkeep snapshot cov && profkeep report cov\n",
	.run = run_snapshot,
};

const struct command command_stop = {
	.name = "stop",
	.summary = "have a running agent finish its output",
	.help = "Usage: profkeep stop DIR\n"
		"\n"
		"Has the agent or run that writes to DIR take a last snapshot and finish. It\n"
		"returns when DIR is written. The processes go on running.\n"
		"\n"
		"Examples:\n"
		"  profkeep stop cov && profkeep report cov\n",
	.run = run_stop,
};

const struct command command_mark = {
	.name = "mark",
	.summary = "start a new label for long-lived processes",
	.help = "Usage: profkeep mark DIR NAME\n"
		"\n"
		"From now until the next mark, what is counted by processes that have no label of\n"
		"their own goes to the label NAME. An empty NAME ends the last mark.\n"
		"\n"
		"Examples:\n"
		"  profkeep mark cov login && ./test-login.sh\n",
	.run = run_mark,
};
