#include "report/report.h"

#include <sys/stat.h>

#include "report/change/change_work.h"
#include "report/html/html_report.h"
#include "report/profdata.h"
#include "report/selection.h"

static int write_coverage(const struct report_options *options, const struct report_input *input,
			  struct coverage *coverage, struct change_work *work, struct error *error)
{
	int r = measure_coverage(input, COVERAGE_ALL_BITS, coverage, error);

	if (!options->needs_coverage && (r == -ENODATA || r == -ESTALE)) {
		coverage_deinit(coverage);
		return 0;
	}
	if (r < 0)
		return r;
	if (!coverage->files)
		return error_set(error, -ENODATA,
				 "every source file is left out of the report; see --include");
	r = change_work_finish(work, input, coverage, error);
	if (r == 0 && options->html)
		r = html_report_write(options, input, coverage, work->changes, error);
	return r;
}

int report_check(const struct report_options *options, const char *directory, struct error *error)
{
	struct report_options trial = *options;
	_cleanup_(changes_deinit) struct changes changes = {0};
	_cleanup_(change_work_deinit) struct change_work work = {.options = &trial,
								 .changes = &changes};
	_cleanup_free_ char *path = realpath(directory, NULL);
	struct stat status;

	if (options->diff && !strcmp(options->diff, "-"))
		return error_set(error, -EINVAL,
				 "standard input is the command's; give --diff a file instead");
	/* A pipe can be read only once. */
	if (options->diff && stat(options->diff, &status) == 0 && S_ISFIFO(status.st_mode))
		trial.diff = NULL;

	int r = change_work_start(&work, error);

	if (r == 0 && options->base && path && !strcmp(path, work.base_dirs.items->path))
		return error_set(error, -EINVAL,
				 "this run would replace its base, %s; move that away, or give -o",
				 options->base);
	return r;
}

int report_make(const struct report_options *options, const struct run_dirs *dirs,
		struct coverage *coverage, struct changes *changes, struct error *error)
{
	_cleanup_(change_work_deinit) struct change_work work = {.options = options,
								 .changes = changes};
	_cleanup_(selection_deinit) struct selection selection = {0};
	int r = change_work_start(&work, error);

	if (r == 0)
		r = selection_init(&selection, options, dirs, error);
	if (r == 0 && options->profdata)
		r = profdata_write(&selection.input, options->profdata, error);
	if (r < 0)
		return r;
	return write_coverage(options, &selection.input, coverage, &work, error);
}
