/* `profkeep who`. */
#include <getopt.h>

#include "base/log.h"
#include "cli/command.h"
#include "report/query.h"

extern const struct command command_who;

struct who_request {
	struct word_list binary_folders;
	struct path_options paths;
	bool ignore_missing;
};

static void request_deinit(struct who_request *request)
{
	free(request->binary_folders.items);
	free(request->paths.maps.items);
}

static int answer(const struct who_request *request, char *const *names, size_t count,
		  const char *place)
{
	_cleanup_(path_rules_deinit) struct path_rules rules = {0};
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(module_set_deinit) struct module_set modules = {0};
	struct error error;

	if (path_rules_init(&rules, &request->paths) < 0)
		return command_fail("out of memory");
	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);
	run_dirs_warn(&dirs);
	run_dirs_warn_of_labels(&dirs);
	module_set_init(&modules, &rules, &request->binary_folders, request->ignore_missing);
	if (module_set_add_runs(&modules, &dirs, &error) < 0)
		return command_fail(error.text);

	int found = query_print_labels(&dirs, &modules, place, stdout, &error);

	if (!found)
		log_message("no label reached %s", place);
	return found < 0 ? command_fail(error.text) : 0;
}

static int run(int argc, char **argv)
{
	enum {
		BINARIES = 256,
		PATH_MAP,
		IGNORE_MISSING
	};
	static const struct option options[] = {
		{"binaries", required_argument, NULL, BINARIES},
		{"path-map", required_argument, NULL, PATH_MAP},
		{"ignore-missing", no_argument, NULL, IGNORE_MISSING},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	_cleanup_(request_deinit) struct who_request request = {0};

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option < BINARIES)
			return command_other_option(&command_who, option, argv);
		if (option == BINARIES && word_list_add(&request.binary_folders, optarg) < 0)
			return command_fail("out of memory");
		if (option == PATH_MAP && !strchr(optarg, '='))
			return command_misuse(&command_who, "--path-map takes OLD=NEW");
		if (option == PATH_MAP && word_list_add(&request.paths.maps, optarg) < 0)
			return command_fail("out of memory");
		request.ignore_missing |= option == IGNORE_MISSING;
	}
	if (argc - optind < 2 || !*argv[argc - 1])
		return command_misuse(&command_who,
				      "give a directory, and a function or FILE:LINE");
	return answer(&request, argv + optind, argc - optind - 1, argv[argc - 1]);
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
"  --binaries DIR      look under DIR for binaries and .gcno files\n"
"  --path-map OLD=NEW  find sources and binaries of OLD under NEW\n"
"  --ignore-missing    leave out modules that need a binary that is gone\n"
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
