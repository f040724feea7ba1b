/* The options that `profkeep run` and `profkeep cover` share, and the run itself. */
#pragma once

#include "cli/collecting.h"

enum running_option {
	OPTION_EVENTS = OPTION_FIRST_FREE,
	OPTION_LABEL_TESTS,
	OPTION_LINGER,
	OPTION_NO_BPF,
	OPTION_NO_COPY,
	OPTION_SUDO,
	/* These two are only for the `profkeep run` that --sudo starts as the agent. */
	OPTION_FOR_LAUNCHER,
	OPTION_FOR_COVER,
	OPTION_FIRST_AFTER_RUN,
};

#define RUNNING_FOR_COVER_OPTION "for-cover"

/* clang-format off */
#define RUNNING_LONG_OPTIONS \
	COLLECTING_LONG_OPTIONS, \
	{"events", required_argument, NULL, OPTION_EVENTS}, \
	{"linger", required_argument, NULL, OPTION_LINGER}, \
	{"no-bpf", no_argument, NULL, OPTION_NO_BPF}, \
	{"no-copy", no_argument, NULL, OPTION_NO_COPY}, \
	{"sudo", no_argument, NULL, OPTION_SUDO}
#define RUNNING_HELP \
	COLLECTING_HELP \
	"  --sudo             use sudo for the collecting process alone, not for COMMAND\n" \
	"  --linger SECS      wait this long for what the command leaves running (default: 5)\n" \
	"  --events LIST      count these perf events for each process\n" \
	"  --no-copy          use BPF only to follow processes, not to copy counters\n" \
	"  --no-bpf           do not use BPF, even as root\n"
/* clang-format on */

struct running {
	struct collecting collecting;
	bool uses_sudo;
	const char *launcher_socket; /* set only in the agent that --sudo starts */
};

void running_init(struct running *running);

/* These two return -1 to go on, or else the exit status. The first takes a result of getopt_long().
 */
int running_option(const struct command *command, struct running *running, int option, char **argv);
int running_finish(const struct command *command, struct running *running, char **operands);

/* Returns the exit status. `run_words` are the arguments with which `profkeep run` does the same.
 */
int running_run(struct running *running, char **command, char **run_words);
