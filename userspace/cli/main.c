/* The program's entry point, and the table of its subcommands. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "cli/command.h"
#include "harness/shim.h"

/* clang-format off */
#define COMMANDS(X) \
	X(cover) \
	X(env) \
	X(run) \
	X(flags) \
	X(report) \
	X(who) \
	X(tree) \
	X(merge) \
	X(agent) \
	X(snapshot) \
	X(stop) \
	X(label) \
	X(mark) \
	X(perf) \
	X(pack) \
	X(flamegraph) \
	X(jit) \
	X(doctor) \
	/* in the order of the help text */
/* clang-format on */

#define DECLARE(name) extern const struct command command_##name;
#define ADDRESS(name) &command_##name,
COMMANDS(DECLARE)
static const struct command *const commands[] = {COMMANDS(ADDRESS) NULL};

static void print_help(FILE *out)
{
	fputs("Usage: profkeep COMMAND [OPTION...]\n\n"
	      "Keeps the coverage and PGO counters of a whole process tree, however it ends.\n\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
	fputs("\nExample:\n"
	      "  profkeep cover -- make test\n\n"
	      "'profkeep COMMAND --help' has each command's options and examples.\n",
	      out);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_OWN_FAILURE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help(stdout);
		return 0;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("profkeep " PROFKEEP_VERSION);
		return 0;
	}
	for (const struct command *const *command = commands; *command; command++)
		if (!strcmp(argv[1], (*command)->name))
			return (*command)->run(argc - 1, argv + 1);
	log_message("unknown command '%s'; see 'profkeep --help'", argv[1]);
	return EXIT_OWN_FAILURE;
}

int main(int argc, char **argv)
{
	int status = shim_main(argv);

	if (status < 0)
		status = dispatch(argc, argv);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		log_message("cannot write to standard output: %s", strerror(errno));
		return EXIT_OWN_FAILURE;
	}
	return status;
}
