/* The options that `profkeep run` and `profkeep agent` share. */
#pragma once

#include <getopt.h>

#include "agent/agent.h"
#include "cli/command.h"

/*
 * What getopt_long() returns for the options that have no letter. They start above every character.
 * A command numbers its own options from OPTION_FIRST_FREE.
 */
enum collecting_option {
	OPTION_APPEND = 256,
	OPTION_LABEL_ENV,
	OPTION_RAW,
	OPTION_RING_SIZE,
	OPTION_STRICT,
	OPTION_USER,
	OPTION_FIRST_FREE,
};

/* clang-format off */
#define COLLECTING_SHORT_OPTIONS "+:ho:q"
#define COLLECTING_LONG_OPTIONS \
	{"output", required_argument, NULL, 'o'}, \
	{"append", no_argument, NULL, OPTION_APPEND}, \
	{"label-env", required_argument, NULL, OPTION_LABEL_ENV}, \
	{"raw", no_argument, NULL, OPTION_RAW}, \
	{"ring-size", required_argument, NULL, OPTION_RING_SIZE}, \
	{"strict", no_argument, NULL, OPTION_STRICT}, \
	{"user", required_argument, NULL, OPTION_USER}, \
	{"quiet", no_argument, NULL, 'q'}, \
	{"help", no_argument, NULL, 'h'}
#define COLLECTING_HELP \
	"  -o, --output DIR   where to write (default: profkeep.out)\n" \
	"  --append           add to an earlier run in DIR, instead of replacing it\n" \
	"  --strict           exit with 125 if anything was lost\n" \
	"  --user USER        whose run it is (default: whoever ran sudo)\n" \
	"  --label-env VAR    label each process with the value of this variable\n" \
	"  --raw              do not mend the counts around forks and kills\n" \
	"  --ring-size SIZE   of the BPF ring: a power of two, such as 64M\n" \
	"  -q, --quiet        print nothing unless something was lost\n"
/* clang-format on */

struct collecting {
	struct agent_options options;
	/* From --user, or NULL. collecting_finish() turns it into `options.user`. */
	const char *user_name;
	/* Whether tests get labels from their harness. It sets `options.hooks` in the same way. */
	bool labels_tests;
};

/* Takes one result of getopt_long(). Returns -1 to go on, or else the exit status. */
int collecting_option(const struct command *command, struct collecting *collecting, int option,
		      char **argv);
/* Fills in the defaults and finds the user. Returns -1 to go on, or else the exit status. */
int collecting_finish(const struct command *command, struct collecting *collecting);
