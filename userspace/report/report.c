#include "report/report.h"

#include "report/html/html_report.h"
#include "report/label_log.h"
#include "report/profdata.h"

static int choose_modules(const struct report_options *options, const struct report_input *input,
			  struct error *error)
{
	int r = module_set_add_runs(input->modules, input->dirs, error);

	for (size_t i = 0; r == 0 && i < options->objects.count; i++)
		r = module_set_add_object(input->modules, options->objects.items[i], error);
	if (r < 0)
		return r;
	if (input->by_label)
		return label_log_select(input->dirs, &options->labels, input->modules, error);
	stock_files_add_programs(input->dirs, input->modules);
	return stock_files_init(input->stock_files, input->dirs, error);
}

static int write_coverage(const struct report_options *options, const struct report_input *input,
			  struct coverage *coverage, struct error *error)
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
	if (options->html)
		r = html_report_write(options, input, coverage, &(struct changes){0}, error);
	return r;
}

int report_make(const struct report_options *options, const struct run_dirs *dirs,
		struct coverage *coverage, struct error *error)
{
	_cleanup_(path_rules_deinit) struct path_rules rules = {0};
	_cleanup_(module_set_deinit) struct module_set modules = {0};
	_cleanup_(stock_files_deinit) struct stock_files stock_files = {0};
	struct report_input input = {dirs, &rules, &modules, &stock_files, options->labels.count};

	if (path_rules_init(&rules, &options->paths) < 0)
		return error_no_memory(error);
	module_set_init(&modules, &rules, &options->binary_folders, options->ignore_missing);

	int r = choose_modules(options, &input, error);

	if (r == 0 && options->profdata)
		r = profdata_write(&input, options->profdata, error);
	if (r < 0)
		return r;
	return write_coverage(options, &input, coverage, error);
}
