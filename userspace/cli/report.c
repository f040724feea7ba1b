/* `profkeep report`. */
#include <errno.h>
#include <getopt.h>

#include "base/log.h"
#include "cli/command.h"
#include "report/file_table.h"
#include "report/report.h"

#define EXIT_UNDER_THRESHOLD 1

extern const struct command command_report;

struct report_request {
	struct report_options options;
	double threshold; /* from --fail-under; negative when that was not given */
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

/* take_option() indexes this table by the values above, so both must keep the same order. */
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

static void request_deinit(struct report_request *request)
{
	free(request->options.paths.includes.items);
	free(request->options.paths.excludes.items);
	free(request->options.paths.maps.items);
	free(request->options.binary_folders.items);
	free(request->options.labels.items);
	free(request->options.objects.items);
}

/* The list that an option adds to, or NULL for an option that is not repeated. */
static struct word_list *list_for(struct report_options *options, int option)
{
	switch (option) {
	case LABEL:
		return &options->labels;
	case INCLUDE:
		return &options->paths.includes;
	case EXCLUDE:
		return &options->paths.excludes;
	case OBJECT:
		return &options->objects;
	case BINARIES:
		return &options->binary_folders;
	case PATH_MAP:
		return &options->paths.maps;
	default:
		return NULL;
	}
}

static bool parse_threshold(const char *text, double *threshold)
{
	char *end;

	*threshold = strtod(text, &end);
	return end != text && !end[*end == '%'] && *threshold >= 0 && *threshold <= 100;
}

/* Applies one option. Returns 0 to go on, or else the exit status. */
static int take_option(struct report_request *request, int option, const char *value)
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
	if (option == LCOV)
		options->lcov = value;
	if (option == HTML)
		options->html = value;
	if (option == PROFDATA)
		options->profdata = value;
	options->ignore_missing |= option == IGNORE_MISSING;
	options->json |= option == JSON;
	request->strict |= option == STRICT;
	return 0;
}

static bool is_stdout(const char *path)
{
	return path && !strcmp(path, "-");
}

/* Prints the summary, and returns the exit status. */
static int conclude(const struct report_request *request, const struct coverage *coverage,
		    bool complete)
{
	const struct report_options *options = &request->options;
	struct coverage_ratio lines = coverage->ratios[COVERAGE_LINE];
	FILE *out = is_stdout(options->lcov) || is_stdout(options->profdata) ? stderr : stdout;
	bool is_printed;

	if (options->json)
		is_printed = file_table_print_json(coverage, complete, out);
	else
		is_printed = file_table_print(coverage, out);
	if (!is_printed)
		return command_fail("out of memory");
	fflush(out);
	if (options->html)
		log_message("wrote %s/index.html", options->html);
	/* The margin covers rounding in a double, and is far less than the share of one line. */
	if (100.0 * lines.hit / lines.total + 1e-11 >= request->threshold)
		return 0;
	log_message("line coverage is %.2f%%, which is under %g%%",
		    (unsigned)(10000.0 * lines.hit / lines.total) / 100.0, request->threshold);
	return EXIT_UNDER_THRESHOLD;
}

static int report(struct report_request *request, char *const *names, size_t count)
{
	struct report_options *options = &request->options;
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	struct error error;

	options->needs_coverage = !options->profdata || options->lcov || options->html ||
				  options->json || request->threshold >= 0;
	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);

	bool complete = run_dirs_warn(&dirs);

	if (options->labels.count)
		run_dirs_warn_of_labels(&dirs);
	if (!complete && request->strict)
		return command_fail("--strict allows no report of an incomplete run");
	if (report_make(options, &dirs, &coverage, &error) < 0)
		return command_fail(error.text);
	return coverage.files ? conclude(request, &coverage, complete) : 0;
}

static int run(int argc, char **argv)
{
	_cleanup_(request_deinit) struct report_request request = {.threshold = -1};

	for (int option; (option = getopt_long(argc, argv, ":h", OPTIONS, NULL)) != -1;) {
		if (option < LCOV)
			return command_other_option(&command_report, option, argv);

		int status = take_option(&request, option, optarg ? optarg : "");

		if (status)
			return status;
	}
	if (optind == argc)
		return report(&request, (char *[]){"profkeep.out"}, 1);
	return report(&request, argv + optind, argc - optind);
}

/* clang-format off */
static const char help[] =
	"Usage: profkeep report [DIR...] [OPTION...]\n"
"\n"
"Prints the coverage of each source file, summed over the output directories\n"
"(default profkeep.out) and over clang, rustc and GCC. It needs no binary and no\n"
"compiler. Only --profdata runs a tool: the llvm-profdata that matches, or the\n"
"one that the variable LLVM_PROFDATA names. Exits with 1 when coverage is under\n"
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
"  --binaries DIR        look under DIR for binaries and .gcno files\n"
"  --path-map OLD=NEW    find sources and binaries of OLD under NEW\n"
"  --ignore-missing      leave out modules that need a binary that is gone\n"
"\n"
"Examples:\n"
"  profkeep report profkeep.out --html coverage --exclude tests\n"
"  profkeep report shard-* --lcov all.info --fail-under 80\n"
"  profkeep report profkeep.out --profdata app.profdata\n";

const struct command command_report = {
	.name = "report",
	.summary = "summarise coverage; write lcov, HTML or a profile for PGO",
	.help = help,
	.run = run,
};
/* clang-format on */
