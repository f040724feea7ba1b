#include "report/html/html_report.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "report/html/assets.h"
#include "report/html/changes_page.h"
#include "report/html/front_page.h"
#include "report/html/old_pages.h"
#include "report/html/source_pages.h"

/* What the pages show beside the coverage. */
struct extras {
	struct processes *runs;
	size_t run_count;
	struct death_list deaths;
	struct source_names names;
	struct run_sources versions;
	struct line_labels tests;
	struct error why_no_tests;
};

static void extras_deinit(struct extras *extras)
{
	line_labels_deinit(&extras->tests);
	run_sources_deinit(&extras->versions);
	source_names_deinit(&extras->names);
	death_list_deinit(&extras->deaths);
	for (size_t i = 0; i < extras->run_count; i++)
		processes_deinit(&extras->runs[i]);
	free(extras->runs);
}

static int read_processes(struct extras *extras, const struct report_options *options,
			  const struct report_input *input, struct error *error)
{
	const struct run_dirs *dirs = input->dirs;

	extras->runs = calloc(dirs->count, sizeof(*extras->runs));
	if (!extras->runs)
		return error_no_memory(error);
	extras->run_count = dirs->count;
	for (size_t i = 0; i < dirs->count; i++) {
		int r = processes_init(&extras->runs[i], &dirs->items[i], error);

		if (r < 0)
			return r;
	}

	struct death_sources sources = {dirs, extras->runs, input->rules, &options->labels};

	return death_list_init(&extras->deaths, &sources, error);
}

static int read_sources(struct extras *extras, const struct report_input *input,
			struct error *error)
{
	int r = source_names_init(&extras->names, input->dirs, input->rules, error);

	if (r < 0 || !extras->names.is_stored)
		return r;
	return run_sources_add_runs(&extras->versions, &extras->names, input->modules, error);
}

/*
 * The totals may be readable where the labels are not, as when an old directory needs its binaries
 * for them. The report then shows no tests at all, because a short list would pass for a whole one.
 */
static int read_tests(struct extras *extras, const struct report_options *options,
		      const struct report_input *input, const struct coverage *coverage,
		      struct error *error)
{
	int r = line_labels_init(&extras->tests, input, &extras->names, &options->labels, coverage,
				 error);

	if (r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0) {
		line_labels_deinit(&extras->tests);
		extras->why_no_tests = *error;
		log_message("the HTML report shows no tests: %s", error->text);
	} else if (extras->tests.count && !input->by_label) {
		run_dirs_warn_of_labels(input->dirs);
	}
	return 0;
}

/* The sources' pages come before those that link to them. */
static int write_site(struct site *site, struct coverage *coverage, struct error *error)
{
	int r = file_make_directories(AT_FDCWD, site->folder);

	if (r < 0)
		return error_system(error, r, "cannot create %s", site->folder);
	r = old_pages_remove(site->folder, error);
	if (r == 0)
		r = assets_write(site, error);
	if (r == 0)
		r = source_pages_write(site, coverage, error);
	if (r == 0 && site_has_changes(site))
		r = site_write(site, SITE_CHANGES_PAGE, changes_page_print, site, error);
	return r < 0 ? r : site_write(site, SITE_FRONT_PAGE, front_page_print, site, error);
}

int html_report_write(const struct report_options *options, const struct report_input *input,
		      struct coverage *coverage, const struct changes *changes, struct error *error)
{
	_cleanup_(extras_deinit) struct extras extras = {0};
	const char *project = path_base_name(options->root);
	int r = read_processes(&extras, options, input, error);

	if (r == 0)
		r = read_sources(&extras, input, error);
	if (r == 0)
		r = read_tests(&extras, options, input, coverage, error);
	if (r < 0)
		return r;

	struct site site = {
		.folder = options->html,
		.project = *project ? project : "Coverage",
		.coverage = coverage,
		.prefix = coverage_common_prefix(coverage),
		.changes = changes,
		.dirs = input->dirs,
		.runs = extras.runs,
		.deaths = &extras.deaths,
		.versions = &extras.versions,
		.chosen_labels = &options->labels,
		.tests = &extras.tests,
		.why_no_tests = *extras.why_no_tests.text ? extras.why_no_tests.text : NULL,
	};

	return write_site(&site, coverage, error);
}
