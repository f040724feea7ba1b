/* `profkeep who`. */
#include <getopt.h>

#include "base/log.h"
#include "cli/command.h"
#include "report/query.h"

extern const struct command command_who;

static void rules_deinit(struct binary_rules *rules)
{
	free(rules->folders.items);
}

static int answer(const struct binary_rules *rules, char *const *names, size_t count,
		  const char *place)
{
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(subjects_deinit) struct subjects subjects = {.rules = rules};
	struct error error;

	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);
	run_dirs_warn(&dirs);

	int found = subjects_add_runs(&subjects, &dirs, &error)
			    ?: query_print_labels(&dirs, &subjects, place, stdout, &error);

	if (!found)
		log_message("no label reached %s", place);
	return found < 0 ? command_fail(error.text) : 0;
}

static int run(int argc, char **argv)
{
	enum {
		BINARIES = 256,
		IGNORE_MISSING
	};
	static const struct option options[] = {
		{"binaries", required_argument, NULL, BINARIES},
		{"ignore-missing", no_argument, NULL, IGNORE_MISSING},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	static const struct source_rules no_maps;
	_cleanup_(rules_deinit) struct binary_rules rules = {.sources = &no_maps};

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option < BINARIES)
			return command_other_option(&command_who, option, argv);
		if (option == BINARIES && word_list_add(&rules.folders, optarg) < 0)
			return command_fail("out of memory");
		rules.ignore_missing |= option == IGNORE_MISSING;
	}
	if (argc - optind < 2 || !*argv[argc - 1])
		return command_misuse(&command_who,
				      "give a directory, and a function or FILE:LINE");
	return answer(&rules, argv + optind, argc - optind - 1, argv[argc - 1]);
}

/* clang-format off */
const struct command command_who = {
	.name = "who",
	.summary = "list the tests that reach a function or a line",
	.help =
"Usage: profkeep who DIR... FUNCTION|FILE:LINE [OPTION...]\n"
"\n"
"Prints each label under which the code ran, one a line. FUNCTION is a linker's\n"
"name or a demangled one, and may leave out scopes, template arguments and\n"
"parameters. FILE is a source's path or its last components. Labels come from\n"
"'profkeep label', 'profkeep mark' and 'profkeep run --label-env'.\n"
"\n"
"Options:\n"
"  --binaries DIR    look under DIR for binaries that have moved\n"
"  --ignore-missing  leave out binaries that are gone or have been rebuilt\n"
"\n"
"Examples:\n"
"  profkeep who profkeep.out parse_header\n"
"  profkeep who profkeep.out Parser::next\n"
"  profkeep who shard-* src/parser.c:120\n",
	.run = run,
};
/* clang-format on */
