/* `profkeep who`. */
#include "base/log.h"
#include "base/text.h"
#include "cli/reporting.h"
#include "who/answer.h"

#define EXIT_NOT_WHOLE 1

extern const struct command command_who;

/*
 * Options of `report` have some of these names, but the options file must not set these: a source
 * that a report leaves out, such as a test's, still matters to `who`.
 */
enum {
	DIFF = 256,
	RUN_OF,
	SKIP,
	JSON,
	STRICT
};

struct who {
	struct reporting reporting;
	struct who_request request;
	const char *diff;
	struct word_list skipped;
	bool json;
	bool strict;
};

static void who_deinit(struct who *who)
{
	reporting_deinit(&who->reporting);
	free(who->skipped.items);
}

/* Returns -1 to go on, or else the exit status. */
static int take_option(struct who *who, int option, char **argv)
{
	if (option < DIFF || option > STRICT)
		return reporting_option(&command_who, &who->reporting, option, argv);
	if ((option == DIFF || option == SKIP) && !*optarg)
		return command_misuse(&command_who, "--%s needs a value",
				      option == DIFF ? "diff" : "skip");
	if (option == RUN_OF && strcmp(optarg, "base") != 0 && strcmp(optarg, "new") != 0)
		return command_misuse(&command_who, "--run-of takes 'base' or 'new'");
	if (option == RUN_OF)
		who->request.told_sides = 1U << (strcmp(optarg, "new") == 0 ? SIDE_NEW : SIDE_OLD);
	if (option == SKIP && word_list_add(&who->skipped, optarg) < 0)
		return command_fail("out of memory");
	if (option == DIFF)
		who->diff = optarg;
	who->json |= option == JSON;
	who->strict |= option == STRICT;
	return -1;
}

static int answer(struct who *who, char *const *names, size_t count)
{
	static char *const default_names[] = {"profkeep.out"};
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	struct report_options options = who->reporting.options;
	struct who_request request = who->request;
	struct error error;

	options.diff = who->diff;
	options.json = who->json;
	options.paths.excludes = who->skipped;
	request.options = &options;
	if (run_dirs_init(&dirs, count ? names : default_names, MAX(count, 1), &error) < 0)
		return command_fail(error.text);

	int is_whole = answer_print(&request, &dirs, &error);

	if (is_whole < 0)
		return command_fail(error.text);
	if (is_whole || !who->strict)
		return 0;
	log_message("the answer is not whole; run all the tests");
	return EXIT_NOT_WHOLE;
}

static bool is_output_directory(const char *word)
{
	_cleanup_free_ char *path = text_format("%s/run.json", word);

	return path && access(path, F_OK) == 0;
}

static int take_operands(struct who *who, char *const *words, size_t count)
{
	if (who->diff)
		return answer(who, words, count);
	if (who->request.told_sides || who->skipped.count)
		return command_misuse(&command_who, "--run-of and --skip go with --diff");
	if (!count || !*words[count - 1] || (count == 1 && is_output_directory(*words)))
		return command_misuse(&command_who,
				      "give a function, FILE, FILE:LINE or --diff REV");
	who->request.place = words[count - 1];
	return answer(who, words, count - 1);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{"diff", required_argument, NULL, DIFF},
		{"run-of", required_argument, NULL, RUN_OF},
		{"skip", required_argument, NULL, SKIP},
		{"json", no_argument, NULL, JSON},
		{"strict", no_argument, NULL, STRICT},
		REPORT_PLACE_OPTIONS(REPORTING_LONG_OPTION){"help", no_argument, NULL, 'h'},
		{0},
	};
	_cleanup_(who_deinit) struct who who = {.reporting.takes_only_places = true};
	int option, status = -1;

	while (status < 0 && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1)
		status = take_option(&who, option, argv);
	if (status < 0)
		status = reporting_finish(&command_who, &who.reporting);
	if (status >= 0)
		return status;
	return take_operands(&who, argv + optind, argc - optind);
}

/* clang-format off */
static const char help[] =
	"Usage: profkeep who [DIR...] FUNCTION|FILE[:LINE[-LINE]]|--diff REV [OPTION...]\n"
"\n"
"Prints each label under which the code ran, one a line. DIR is an output\n"
"directory (default profkeep.out). FUNCTION is a linker's name or a demangled\n"
"one, and may leave out scopes, template arguments and parameters. FILE is a\n"
"source's path or its last components. Labels come from 'profkeep cover',\n"
"'profkeep label', 'profkeep mark' and 'profkeep run --label-env'.\n"
"\n"
"With --diff it prints the tests that a change can affect, from a run of the code\n"
"before or after the change. It says on stderr which changes it cannot judge.\n"
"\n"
"Options:\n"
"  --diff REV            ask about what changed since REV, or in a diff file\n"
"  --run-of SIDE         base or new: what the run is of, if it cannot tell\n"
"  --skip PATTERN        pass over changed files that match; can be repeated\n"
"  --json                print the labels and what was not judged as JSON\n"
"  --strict              exit with 1 if a test may be missing from the answer\n"
REPORT_PLACE_OPTIONS(REPORTING_HELP)
"\n"
"Examples:\n"
"  profkeep who Parser::next\n"
"  profkeep who shard-* src/parser.c:120-135\n"
"  profkeep who main.out --diff origin/main --skip '*.md' --strict\n";

const struct command command_who = {
	.name = "who",
	.summary = "list the tests that reach a function, some lines or a change",
	.help = help,
	.run = run,
};
/* clang-format on */
