/*
 * The subcommands. Each has a line in the table in main.c, and lives in the file of its name,
 * except that `snapshot`, `stop` and `mark` share control.c.
 */
#pragma once

#include <getopt.h>

#include "base/macros.h"
#include "launch/exit_status.h"

struct command {
	const char *name;
	const char *summary; /* one line, for `profkeep --help` */
	const char *help;    /* usage, options and examples, for `profkeep NAME --help` */
	/* argv[0] is the subcommand's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Prints the message and where to find help. Returns EXIT_OWN_FAILURE. */
int command_misuse(const struct command *command, const char *format, ...) _printf_(2);
/* Prints the message. Returns EXIT_OWN_FAILURE. */
int command_fail(const char *message);

/*
 * getopt_long(), for a command that has gained options since its first release. A new option must
 * not break a script that abbreviates an old one. So an abbreviation that fits several options
 * means the one among them that is in `elders`, a list of names that ends with NULL.
 */
int command_next_option(int argc, char **argv, const char *letters, const struct option *options,
			const char *const *elders);

/*
 * Handles the results of getopt_long() that all commands share: 'h', and an unknown or incomplete
 * option. The option string must start with ':' or "+:". Returns the exit status.
 */
int command_other_option(const struct command *command, int option, char **argv);
