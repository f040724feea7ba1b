/* `profkeep report`. */
#include <errno.h>
#include <getopt.h>

#include "base/log.h"
#include "cli/command.h"
#include "report/file_table.h"
#include "report/report.h"

#define EXIT_UNDER_THRESHOLD 1

extern const struct command command_report;

struct request {
	struct report_options options;
	double threshold; /* negative for none */
	bool json;
	bool strict;
};

enum {
	LCOV = 256,
	HTML,
	PROFDATA,
	FAIL_UNDER,
	LABEL,
	INCLUDE,
	EXCLUDE,
	OBJECT,
	BINARIES,
	PATH_MAP,
	IGNORE_MISSING,
	JSON,
	STRICT
};

static const struct option OPTIONS[] = {
	{"lcov", required_argument, NULL, LCOV},
	{"html", required_argument, NULL, HTML},
	{"profdata", required_argument, NULL, PROFDATA},
	{"fail-under", required_argument, NULL, FAIL_UNDER},
	{"label", required_argument, NULL, LABEL},
	{"include", required_argument, NULL, INCLUDE},
	{"exclude", required_argument, NULL, EXCLUDE},
	{"object", required_argument, NULL, OBJECT},
	{"binaries", required_argument, NULL, BINARIES},
	{"path-map", required_argument, NULL, PATH_MAP},
	{"ignore-missing", no_argument, NULL, IGNORE_MISSING},
	{"json", no_argument, NULL, JSON},
	{"strict", no_argument, NULL, STRICT},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static void request_deinit(struct request *request)
{
	free(request->options.sources.includes.items);
	free(request->options.sources.excludes.items);
	free(request->options.sources.path_maps.items);
	free(request->options.binaries.folders.items);
	free(request->options.labels.items);
	free(request->options.objects.items);
}

static struct word_list *list_for(struct report_options *options, int option)
{
	struct word_list *lists[STRICT - LCOV + 1] = {
		[LABEL - LCOV] = &options->labels,
		[INCLUDE - LCOV] = &options->sources.includes,
		[EXCLUDE - LCOV] = &options->sources.excludes,
		[OBJECT - LCOV] = &options->objects,
		[BINARIES - LCOV] = &options->binaries.folders,
		[PATH_MAP - LCOV] = &options->sources.path_maps,
	};

	return lists[option - LCOV];
}

static bool parse_threshold(const char *text, double *threshold)
{
	char *end;

	*threshold = strtod(text, &end);
	return end != text && !end[*end == '%'] && *threshold >= 0 && *threshold <= 100;
}

/* Returns 0, or the exit status. */
static int take_option(struct request *request, int option, const char *value)
{
	struct report_options *options = &request->options;
	struct word_list *list = list_for(options, option);

	if (OPTIONS[option - LCOV].has_arg && !*value)
		return command_misuse(&command_report, "--%s needs a value",
				      OPTIONS[option - LCOV].name);
	if (option == FAIL_UNDER && !parse_threshold(value, &request->threshold))
		return command_misuse(&command_report, "--fail-under takes a number from 0 to 100");
	if (option == PATH_MAP && !strchr(value, '='))
		return command_misuse(&command_report, "--path-map takes OLD=NEW");
	if (list && word_list_add(list, value) < 0)
		return command_fail("out of memory");
	options->lcov = option == LCOV ? value : options->lcov;
	options->html = option == HTML ? value : options->html;
	options->profdata = option == PROFDATA ? value : options->profdata;
	options->binaries.ignore_missing |= option == IGNORE_MISSING;
	request->json |= option == JSON;
	request->strict |= option == STRICT;
	return 0;
}

static int conclude(const struct request *request, const struct coverage *coverage, bool complete)
{
	const struct report_options *options = &request->options;
	struct coverage_ratio lines = coverage->ratios[COVERAGE_LINE];
	bool stdout_taken =
		!strcmp(options->lcov ?: "", "-") || !strcmp(options->profdata ?: "", "-");
	FILE *out = stdout_taken ? stderr : stdout;

	if (!(request->json ? file_table_print_json(coverage, complete, out)
			    : file_table_print(coverage, out)))
		return command_fail("out of memory");
	fflush(out);
	if (options->html)
		log_message("wrote %s/index.html", options->html);
	/* The margin is for decimals that a double cannot hold, and is far below one line. */
	if (100.0 * lines.hit / lines.total + 1e-11 >= request->threshold)
		return 0;
	log_message("line coverage is %.2f%%, which is under %g%%",
		    (unsigned)(10000.0 * lines.hit / lines.total) / 100.0, request->threshold);
	return EXIT_UNDER_THRESHOLD;
}

static int report(struct request *request, char *const *names, size_t count)
{
	struct report_options *options = &request->options;
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(coverage_deinit) struct coverage coverage = {.rules = &options->sources};
	struct error error;

	options->binaries.sources = &options->sources;
	options->needs_coverage = !options->profdata || options->lcov || options->html ||
				  request->json || request->threshold >= 0;
	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);

	bool complete = run_dirs_warn(&dirs);

	if (!complete && request->strict)
		return command_fail("--strict allows no report of an incomplete run");
	if (report_make(options, &dirs, &coverage, &error) < 0)
		return command_fail(error.text);
	return coverage.files ? conclude(request, &coverage, complete) : 0;
}

static int run(int argc, char **argv)
{
	_cleanup_(request_deinit) struct request request = {.threshold = -1};

	for (int option; (option = getopt_long(argc, argv, ":h", OPTIONS, NULL)) != -1;) {
		if (option < LCOV)
			return command_other_option(&command_report, option, argv);

		int status = take_option(&request, option, optarg ?: "");

		if (status)
			return status;
	}
	if (optind == argc)
		return report(&request, (char *[]){"profkeep.out"}, 1);
	return report(&request, argv + optind, argc - optind);
}

/* clang-format off */
const struct command command_report = {
	.name = "report",
	.summary = "summarise coverage; write lcov, HTML or a profile for PGO",
	.help =
"Usage: profkeep report [DIR...] [OPTION...]\n"
"\n"
"Prints the coverage of each source file, summed over the output directories\n"
"(default profkeep.out) and over clang, rustc and GCC. It finds the\n"
"llvm-profdata, llvm-cov or gcov that matches each module, unless the variables\n"
"LLVM_PROFDATA, LLVM_COV or GCOV name them. Exits with 1 when coverage is under\n"
"--fail-under, and with 125 when there is no report.\n"
"\n"
"Options:\n"
"  --lcov FILE           write one lcov tracefile; - is standard output\n"
"  --html DIR            write an HTML report that works offline\n"
"  --profdata FILE       write an indexed LLVM profile, for -fprofile-use\n"
"  --json                print the summary as JSON\n"
"  --fail-under PERCENT  fail if fewer of the lines ran\n"
"  --strict              fail if a run is incomplete\n"
"  --label NAME          count only this label; can be repeated\n"
"  --include PATTERN     report only sources that match; can be repeated\n"
"  --exclude PATTERN     leave out sources that match; can be repeated\n"
"  --object FILE         include this binary even if it never ran\n"
"  --binaries DIR        look under DIR for binaries that have moved\n"
"  --path-map OLD=NEW    find sources and binaries of OLD under NEW\n"
"  --ignore-missing      leave out binaries that are gone or have been rebuilt\n"
"\n"
"Examples:\n"
"  profkeep report profkeep.out --html coverage --exclude tests\n"
"  profkeep report shard-* --lcov all.info --fail-under 80\n"
"  profkeep report profkeep.out --profdata app.profdata\n",
	.run = run,
};
/* clang-format on */
