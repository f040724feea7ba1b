#include "report/report.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "report/front_page.h"
#include "report/label_log.h"
#include "report/lcov.h"
#include "report/outfile.h"
#include "report/profdata.h"
#include "report/source_pages.h"
#include "report/stock.h"

static int choose_subjects(const struct report_options *options, const struct run_dirs *dirs,
			   struct subjects *subjects, struct error *error)
{
	int r = subjects_add_runs(subjects, dirs, error);

	for (size_t i = 0; r == 0 && i < options->objects.count; i++)
		r = subjects_add_binary(subjects, options->objects.items[i], true, error);
	if (r == 0 && options->labels.count)
		return label_log_select(dirs, &options->labels, subjects, error);
	stock_add_programs(dirs, subjects);
	return r;
}

static bool any_coverage(const struct subjects *subjects)
{
	for (const struct subject *subject = subjects->all; subject; subject = subject->hh.next)
		if (subject->has_coverage)
			return true;
	return false;
}

static int write_html(const struct report_options *options, const struct measurement *measurement,
		      const struct coverage *coverage, struct error *error)
{
	struct front_page page = {options->html, measurement->dirs, coverage, &options->labels,
				  false};
	int r = file_make_directories(AT_FDCWD, options->html);

	if (r < 0)
		return error_system(error, r, "cannot create %s", options->html);
	r = source_pages_write(coverage, measurement->scratch, options->html, error);
	page.has_sources = r > 0;
	return r < 0 ? r : front_page_write(&page, error);
}

int report_make(const struct report_options *options, const struct run_dirs *dirs,
		struct coverage *coverage, struct error *error)
{
	_cleanup_(subjects_deinit) struct subjects subjects = {.rules = &options->binaries};
	_cleanup_(tools_deinit) struct tools tools = {0};
	_cleanup_(temp_dir_deinit) struct temp_dir scratch = {0};
	struct measurement measurement = {dirs, &subjects, &scratch, &tools, options->labels.count};
	int r = choose_subjects(options, dirs, &subjects, error) ?: temp_dir_init(&scratch, error);

	if (r == 0 && options->profdata)
		r = profdata_write(&measurement, options->profdata, error);
	if (r < 0 || !(options->needs_coverage || any_coverage(&subjects)))
		return r;
	r = measure_coverage(&measurement, coverage, error);
	if (r == 0 && !coverage->files)
		return error_set(error, -ENODATA,
				 "every source file is left out of the report; see --include");
	if (r == 0 && options->lcov)
		r = outfile_print(options->lcov, lcov_write, coverage, error);
	if (r == 0 && options->html)
		r = write_html(options, &measurement, coverage, error);
	return r;
}
