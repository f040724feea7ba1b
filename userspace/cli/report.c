/* `profkeep report`. */
#include "base/log.h"
#include "cli/reporting.h"
#include "report/file_table.h"

#define EXIT_UNDER_THRESHOLD 1

extern const struct command command_report;

static bool is_stdout(const char *path)
{
	return path && !strcmp(path, "-");
}

/* Prints the summary, and returns the exit status. */
static int conclude(const struct reporting *reporting, const struct coverage *coverage,
		    bool complete)
{
	const struct report_options *options = &reporting->options;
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
	if (100.0 * lines.hit / lines.total + 1e-11 >= reporting->thresholds[COVERAGE_LINE].percent)
		return 0;
	log_message("line coverage is %.2f%%, which is under %g%%",
		    (unsigned)(10000.0 * lines.hit / lines.total) / 100.0,
		    reporting->thresholds[COVERAGE_LINE].percent);
	return EXIT_UNDER_THRESHOLD;
}

int reporting_run(struct reporting *reporting, char *const *names, size_t count)
{
	static char *const default_names[] = {"profkeep.out"};
	struct report_options *options = &reporting->options;
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	struct error error;

	options->needs_coverage = !options->profdata || options->lcov || options->html ||
				  options->json || reporting->thresholds[COVERAGE_LINE].is_set;
	if (!count) {
		names = default_names;
		count = ARRAY_SIZE(default_names);
	}
	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);

	bool complete = run_dirs_warn(&dirs);

	if (options->labels.count)
		run_dirs_warn_of_labels(&dirs);
	if (!complete && reporting->strict)
		return command_fail("--strict allows no report of an incomplete run");
	if (report_make(options, &dirs, &coverage, &error) < 0)
		return command_fail(error.text);
	return coverage.files ? conclude(reporting, &coverage, complete) : 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		REPORT_ALL_OPTIONS(REPORTING_LONG_OPTION){"help", no_argument, NULL, 'h'},
		{0},
	};
	_cleanup_(reporting_deinit) struct reporting reporting = {0};
	int option, status = -1;

	while (status < 0 && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1)
		status = reporting_option(&command_report, &reporting, option, argv);
	if (status < 0)
		status = reporting_finish(&command_report, &reporting);
	if (status >= 0)
		return status;
	return reporting_run(&reporting, argv + optind, argc - optind);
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
REPORT_ALL_OPTIONS(REPORTING_HELP)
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
