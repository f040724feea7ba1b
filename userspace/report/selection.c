#include "report/selection.h"

#include "report/label_log.h"

int selection_init(struct selection *selection, const struct report_options *options,
		   const struct run_dirs *dirs, struct error *error)
{
	struct module_set *modules = &selection->modules;

	selection->input =
		(struct report_input){dirs, &selection->rules, modules, &selection->stock_files,
				      .by_label = options->labels.count};
	if (path_rules_init(&selection->rules, &options->paths) < 0)
		return error_no_memory(error);
	module_set_init(modules, &selection->rules, &options->binary_folders,
			options->ignore_missing);

	int r = module_set_add_runs(modules, dirs, error);

	for (size_t i = 0; r == 0 && i < options->objects.count; i++)
		r = module_set_add_object(modules, options->objects.items[i], error);
	if (r < 0)
		return r;
	if (selection->input.by_label)
		return label_log_select(dirs, &options->labels, modules, error);
	stock_files_add_programs(dirs, modules);
	return stock_files_init(&selection->stock_files, dirs, error);
}

void selection_deinit(struct selection *selection)
{
	stock_files_deinit(&selection->stock_files);
	module_set_deinit(&selection->modules);
	path_rules_deinit(&selection->rules);
}
