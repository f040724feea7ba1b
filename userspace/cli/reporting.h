/*
 * What `profkeep report`, `cover` and `who` share: the options of report_options.h, and the making
 * of a report. A command starts with a zeroed `struct reporting`, hands each option to
 * reporting_option(), calls reporting_finish(), and then, unless it is `who`, reporting_run().
 */
#pragma once

#include <getopt.h>

#include "cli/command.h"
#include "cli/report_options.h"
#include "report/report.h"
#include "report/thresholds.h"

struct reporting {
	struct report_options options;
	struct threshold thresholds[COVERAGE_KINDS];
	bool strict;
	bool allows_incomplete; /* in spite of `strict`, since the run has failed for it */
	const char *config;
	bool no_config;
	bool takes_only_places; /* from the options file; set by `who` */
	uint64_t given;		/* a bit for each row of the table that the command line has */
	struct word_list owned; /* the strings above that are not from the command line */
};

/*
 * For an option of the table, getopt_long() returns this plus the offset of its member. A command's
 * other options must stay below it.
 */
#define REPORTING_FIRST_OPTION 4096

/*
 * Give these to a list of report_options.h. REPORT_PLACE_OPTIONS(REPORTING_LONG_OPTION) is rows for
 * getopt_long(), each with its comma, and REPORT_PLACE_OPTIONS(REPORTING_HELP) is one string.
 */
#define REPORTING_LONG_OPTION(name, kind, member, help)                                            \
	{name, (kind) == REPORT_FLAG ? no_argument : required_argument, NULL,                      \
	 REPORTING_FIRST_OPTION + offsetof(struct reporting, member)},
#define REPORTING_HELP(name, kind, member, help) help

void reporting_deinit(struct reporting *reporting);

/*
 * Takes one result of getopt_long(). One that is not of the table goes to command_other_option().
 * Returns -1 to go on, or else the exit status.
 */
int reporting_option(const struct command *command, struct reporting *reporting, int option,
		     char **argv);
/*
 * Fills in what the command line left open, from the options file. Afterwards `options.root` is a
 * real, absolute path. Returns -1 to go on, or else the exit status.
 */
int reporting_finish(const struct command *command, struct reporting *reporting);

/* How many of the files that the options ask for go to standard output. */
unsigned reporting_count_stdout(const struct reporting *reporting);

/*
 * Makes the report of the output directories `names`, or of profkeep.out if `count` is 0. Writes
 * its files, prints its summary, and returns the exit status.
 */
int reporting_run(struct reporting *reporting, char *const *names, size_t count);
