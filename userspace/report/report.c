#include "report/report.h"

#include <fcntl.h>

#include "base/file.h"
#include "report/front_page.h"
#include "report/label_log.h"
#include "report/profdata.h"
#include "report/source_pages.h"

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

static int write_pages(const struct report_options *options, const struct report_input *input,
		       const struct processes *runs, struct coverage *coverage, struct error *error)
{
	_cleanup_(death_list_deinit) struct death_list deaths = {0};
	struct death_sources sources = {input->dirs, runs, input->rules, &options->labels};
	struct front_page page = {options->html,    input->dirs, coverage,
				  &options->labels, runs,	 &deaths};
	int r = death_list_init(&deaths, &sources, error);

	if (r < 0)
		return r;
	r = file_make_directories(AT_FDCWD, options->html);
	if (r < 0)
		return error_system(error, r, "cannot create %s", options->html);
	r = source_pages_write(coverage, &deaths, options->html, error);
	if (r < 0)
		return r;
	return front_page_write(&page, error);
}

static int write_html(const struct report_options *options, const struct report_input *input,
		      struct coverage *coverage, struct error *error)
{
	const struct run_dirs *dirs = input->dirs;
	_cleanup_free_ struct processes *runs = calloc(dirs->count, sizeof(*runs));
	int r = 0;

	if (!runs)
		return error_no_memory(error);
	for (size_t i = 0; r == 0 && i < dirs->count; i++)
		r = processes_init(&runs[i], &dirs->items[i], error);
	if (r == 0)
		r = write_pages(options, input, runs, coverage, error);
	for (size_t i = 0; i < dirs->count; i++)
		processes_deinit(&runs[i]);
	return r;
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
		r = write_html(options, input, coverage, error);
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
