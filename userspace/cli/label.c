/* `profkeep label`: puts the label in the environment, so it also works when no agent runs. */
#include <errno.h>
#include <getopt.h>

#include "base/log.h"
#include "cli/command.h"
#include "collect/label_file.h"
#include "launch/child.h"
#include "runtime/counters/protocol.h"

/* A label and its variable's name together have to fit in what BPF and the runtime send. */
#define MAX_NAME_BYTES 4000

extern const struct command command_label;

/*
 * Writes `pattern` to `name`, with each "{}" replaced by the command line. The program's directory
 * is left out, and the result is cut to MAX_NAME_BYTES.
 */
static void expand(struct buffer *name, const char *pattern, char **command)
{
	for (const char *hole; (hole = strstr(pattern, "{}")); pattern = hole + 2) {
		buffer_bytes(name, pattern, hole - pattern);
		for (char **word = command; *word; word++) {
			const char *text = word == command ? basename(*word) : *word;

			if (word != command)
				buffer_bytes(name, " ", 1);
			buffer_bytes(name, text, strlen(text));
		}
	}
	buffer_bytes(name, pattern, strlen(pattern));
	name->size = MIN(name->size, MAX_NAME_BYTES);
	buffer_zeros(name, 1);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
	_cleanup_(buffer_deinit) struct buffer name = {0};
	int option = getopt_long(argc, argv, "+:h", options, NULL);

	if (option != -1)
		return command_other_option(&command_label, option, argv);

	const char *pattern = argv[optind];
	char **command = argv + optind + !!pattern;

	if (*command && !strcmp(*command, "--"))
		command++;
	if (!pattern || !*pattern || !*command)
		return command_misuse(&command_label, "give a name and a command");
	if (strlen(pattern) > MAX_NAME_BYTES)
		return command_misuse(&command_label, "a label has at most %d bytes",
				      MAX_NAME_BYTES);
	expand(&name, pattern, command);
	if (name.failed || setenv(PROTOCOL_LABEL_VARIABLE, (char *)name.data, 1) < 0) {
		log_message("out of memory");
		return EXIT_OWN_FAILURE;
	}
	return child_exec(command);
}

static const char help[] =
	"Usage: profkeep label NAME -- COMMAND [ARG...]\n"
	"\n"
	"Runs COMMAND, and under 'profkeep run' attributes what it and its descendants\n"
	"count to NAME. In NAME, {} stands for the command line, for test runners that put\n"
	"one launcher before every test. Without an agent it just runs COMMAND.\n"
	"\n"
	"Examples:\n"
	"  profkeep label parser -- ./test-parser\n"
	"  profkeep run --sudo -- meson test --wrapper 'profkeep label {} --'\n";

const struct command command_label = {
	.name = "label",
	.summary = "run a test, and attribute its counts to a name",
	.help = help,
	.run = run,
};
