/* `profkeep who`. */
#include "base/log.h"
#include "cli/reporting.h"
#include "report/query.h"

extern const struct command command_who;

static int answer(const struct report_options *options, char *const *names, size_t count,
		  const char *place)
{
	_cleanup_(path_rules_deinit) struct path_rules rules = {0};
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(module_set_deinit) struct module_set modules = {0};
	struct error error;

	if (path_rules_init(&rules, &options->paths) < 0)
		return command_fail("out of memory");
	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);
	run_dirs_warn(&dirs);
	run_dirs_warn_of_labels(&dirs);
	module_set_init(&modules, &rules, &options->binary_folders, options->ignore_missing);
	if (module_set_add_runs(&modules, &dirs, &error) < 0)
		return command_fail(error.text);

	int found = query_print_labels(&dirs, &modules, place, stdout, &error);

	if (!found)
		log_message("no label reached %s", place);
	return found < 0 ? command_fail(error.text) : 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		REPORT_PLACE_OPTIONS(REPORTING_LONG_OPTION){"help", no_argument, NULL, 'h'},
		{0},
	};
	_cleanup_(reporting_deinit) struct reporting reporting = {0};
	int option, status = -1;

	while (status < 0 && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1)
		status = reporting_option(&command_who, &reporting, option, argv);
	if (status < 0)
		status = reporting_finish(&command_who, &reporting);
	if (status >= 0)
		return status;
	if (argc - optind < 2 || !*argv[argc - 1])
		return command_misuse(&command_who,
				      "give a directory, and a function or FILE:LINE");
	return answer(&reporting.options, argv + optind, argc - optind - 1, argv[argc - 1]);
}

/* clang-format off */
static const char help[] =
	"Usage: profkeep who DIR... FUNCTION|FILE:LINE [OPTION...]\n"
"\n"
"Prints each label under which the code ran, one a line. FUNCTION is a linker's\n"
"name or a demangled one, and may leave out scopes, template arguments and\n"
"parameters. FILE is a source's path or its last components. Labels come from\n"
"'profkeep label', 'profkeep mark' and 'profkeep run --label-env'.\n"
"\n"
"Options:\n"
REPORT_PLACE_OPTIONS(REPORTING_HELP)
"\n"
"Examples:\n"
"  profkeep who profkeep.out parse_header\n"
"  profkeep who profkeep.out Parser::next\n"
"  profkeep who shard-* src/parser.c:120\n";

const struct command command_who = {
	.name = "who",
	.summary = "list the tests that reach a function or a line",
	.help = help,
	.run = run,
};
/* clang-format on */
