/* `profkeep report`. */
#include "base/log.h"
#include "cli/reporting.h"
#include "report/change/summary.h"
#include "report/export/export.h"

#define EXIT_UNDER_THRESHOLD 1

extern const struct command command_report;

static bool print_summary(const struct reporting *reporting, const struct summary *summary)
{
	FILE *out = reporting_count_stdout(reporting) ? stderr : stdout;
	bool is_printed;

	if (reporting->options.json)
		is_printed = summary_print_json(summary, out);
	else
		is_printed = summary_print_text(summary, out);
	fflush(out);
	return is_printed;
}

static void judge(const struct reporting *reporting, const struct summary *summary,
		  struct verdict *verdict)
{
	const struct diff_coverage *diff = summary->changes->diff;
	const struct coverage *counted = diff ? &diff->covered : summary->whole;

	thresholds_judge(reporting->thresholds, counted->ratios, summary->whole->ratios, verdict);
	/* Otherwise code that no test is even linked with would pass as no code at all. */
	if (diff && diff->unmeasured_count && !counted->files &&
	    thresholds_any(reporting->thresholds)) {
		strcpy(verdict->failures[verdict->failure_count++],
		       "cannot check the threshold: none of the change's code was measured; add it "
		       "with --object, or leave it out with --exclude");
		verdict->lacks_kind = true;
	}
}

/* What --strict does not allow of --diff and --base, or NULL. */
static const char *find_gap(const struct changes *changes)
{
	if (changes->diff && (changes->diff->unmeasured_count || changes->diff->is_unverified))
		return "--strict allows no changed code that was not measured as it is";
	if (changes->base && !changes->base->is_complete)
		return "--strict allows no comparison with an incomplete run";
	return NULL;
}

/* Writes the files for other tools, prints the summary, and returns the exit status. */
static int conclude(const struct reporting *reporting, const struct run_dirs *dirs,
		    const struct summary *summary)
{
	const struct report_options *options = &reporting->options;
	struct verdict verdict = {0};
	struct export_input input = {options, dirs, summary->whole, summary->changes, &verdict};
	struct error error;

	if (reporting->strict && find_gap(summary->changes))
		return command_fail(find_gap(summary->changes));
	judge(reporting, summary, &verdict);
	if (export_write_all(&input, &error) < 0)
		return command_fail(error.text);
	if (!print_summary(reporting, summary))
		return command_fail("out of memory");
	if (options->html)
		log_message("wrote %s/index.html", options->html);
	for (size_t i = 0; i < verdict.failure_count; i++)
		log_message("%s", verdict.failures[i]);
	if (verdict.lacks_kind)
		return EXIT_OWN_FAILURE;
	return verdict.failure_count ? EXIT_UNDER_THRESHOLD : 0;
}

int reporting_run(struct reporting *reporting, char *const *names, size_t count)
{
	static char *const default_names[] = {"profkeep.out"};
	struct report_options *options = &reporting->options;
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	_cleanup_(changes_deinit) struct changes changes = {0};
	struct error error;

	options->needs_coverage = !options->profdata || options->lcov || options->html ||
				  options->cobertura || options->sonar || options->markdown ||
				  options->diff || options->base || options->json ||
				  thresholds_any(reporting->thresholds);
	if (!count) {
		names = default_names;
		count = ARRAY_SIZE(default_names);
	}
	if (run_dirs_init(&dirs, names, count, &error) < 0)
		return command_fail(error.text);

	bool complete = run_dirs_warn(&dirs);

	if (options->labels.count)
		run_dirs_warn_of_labels(&dirs);
	if (!complete && reporting->strict && !reporting->allows_incomplete)
		return command_fail("--strict allows no report of an incomplete run");
	if (report_make(options, &dirs, &coverage, &changes, &error) < 0)
		return command_fail(error.text);

	struct summary summary = {&coverage, &changes, options->root, complete};

	return coverage.files ? conclude(reporting, &dirs, &summary) : 0;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		REPORT_ALL_OPTIONS(REPORTING_LONG_OPTION){"help", no_argument, NULL, 'h'},
		{0},
	};
	static const char *const elders[] = {"lcov",	 "label",  "fail-under", "exclude",
					     "binaries", "strict", NULL};
	_cleanup_(reporting_deinit) struct reporting reporting = {0};
	int option, status = -1;

	while (status < 0 &&
	       (option = command_next_option(argc, argv, ":h", options, elders)) != -1)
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
"a threshold, and with 125 when there is no report, or nothing for a threshold\n"
"to measure.\n"
"\n"
"Options can also stand in a file profkeep.conf, here or in a folder above, as\n"
"lines of NAME = VALUE. The command line wins.\n"
"\n"
"Options:\n"
REPORT_ALL_OPTIONS(REPORTING_HELP)
"\n"
"Examples:\n"
"  profkeep report profkeep.out --html coverage --exclude tests\n"
"  profkeep report shard-* --lcov all.info --fail-under 80\n"
"  profkeep report --cobertura coverage.xml --fail-under-branches 60\n"
"  profkeep report --diff origin/main --fail-under 90\n"
"  profkeep report profkeep.out --profdata app.profdata\n";

const struct command command_report = {
	.name = "report",
	.summary = "summarise coverage; write HTML, lcov, XML or a profile for PGO",
	.help = help,
	.run = run,
};
/* clang-format on */
