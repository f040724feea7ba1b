#include "report/measure.h"

#include "base/build_check.h"
#include "base/log.h"
#include "base/progress.h"
#include "objects/reader.h"
#include "report/never_run.h"
#include "report/source_versions.h"
#include "toolchain/registry.h"
#include "toolchain/tally_files.h"

/* The state of measure_coverage(). */
struct measurement {
	const struct report_input *input;
	struct source_filter filter;
	struct never_run never_run;
	struct key_set known; /* see toolchain/objects.h */
	bool has_objects;     /* the report is of all that was built, and not only of what ran */
	/* The remaining fields are for the messages at the end. */
	size_t evaluated;
	size_t without_lines; /* modules that have only counters */
	const struct report_module *first_without_lines;
};

static void measurement_deinit(struct measurement *measurement)
{
	never_run_deinit(&measurement->never_run);
	source_filter_deinit(&measurement->filter);
	key_set_deinit(&measurement->known);
}

/* Prepares the sink for a module's items. */
static int begin_module(struct measurement *measurement, const struct report_module *module,
			struct error *error)
{
	measurement->evaluated++;
	source_filter_begin(&measurement->filter, module->loaded->path, module->toolchain);
	if (!measurement->input->is_base)
		report_module_warn_if_rebuilt(module);
	return source_names_add_module(&measurement->filter.names, module->loaded, error);
}

static int evaluate_labels(struct measurement *measurement, struct report_module *module,
			   struct error *error)
{
	struct label_counts label = {.counts = &module->counts};
	int r = begin_module(measurement, module, error);

	if (r < 0)
		return r;
	return module->toolchain->reporting->evaluate_label(module->loaded, &label,
							    &measurement->filter.sink, error);
}

static int evaluate_runs(struct measurement *measurement, struct report_module *module,
			 struct error *error)
{
	_cleanup_(tally_destroy_p) struct tally *tally = NULL;
	int r = module->toolchain->tally_create(module->loaded, false, &tally, error);

	if (r < 0)
		return r;
	r = report_module_load_counts(module, tally, error);
	if (r < 0)
		return r;

	int own_files = stock_files_add_to(measurement->input->stock_files, tally, error);

	if (own_files < 0)
		return own_files;
	/* This module is an unlinked program that was seen to run but left no counts. */
	if (!module->run_count && !own_files && !module->is_required)
		return 0;
	r = begin_module(measurement, module, error);
	if (r < 0)
		return r;
	return module->toolchain->reporting->evaluate_tally(tally, &measurement->filter.sink,
							    error);
}

/* Whether the report leaves out a module, as far as that shows before the module is loaded. */
static bool is_left_out(const struct measurement *measurement, const struct report_module *module)
{
	if (module->is_required)
		return false;
	if (measurement->input->by_label && !module->counts.count && !measurement->has_objects)
		return true;
	return build_check_owns_path(report_module_path(module));
}

/* The search among a module's sources for those with the name that `configure` uses. */
struct check_search {
	struct source_names *names;
	const char *binary;
	struct build_check_sources sources;
};

static int visit_source(void *context, const struct source_name *name)
{
	struct check_search *search = context;
	_cleanup_(source_display_deinit) struct source_display display = {0};

	if (source_names_look_up(search->names, search->binary, name, &display) < 0)
		return -ENOMEM;
	build_check_add_source(&search->sources, name->path,
			       display.found || access(display.path, F_OK) == 0);
	return 0;
}

/* Whether a loaded module is one of Autoconf's checks. 1, 0 or a negative errno. */
static int is_autoconf_check(struct measurement *measurement, const struct report_module *module,
			     struct error *error)
{
	const struct toolchain_reporting *reporting = module->toolchain->reporting;
	struct check_search search = {&measurement->filter.names, module->loaded->path, {0}};

	if (module->is_required || !build_check_has_name(search.binary))
		return 0;

	int r = reporting->list_sources(module->loaded, visit_source, &search, error);

	bool was_removed =
		module->run_count && json_get(module->runs->entry, "removed", json_type_boolean);

	return r < 0 ? r : build_check_is_autoconfs(&search.sources, was_removed);
}

static int measure_module(struct measurement *measurement, struct report_module *module,
			  struct error *error)
{
	const struct report_input *input = measurement->input;

	if (is_left_out(measurement, module))
		return 0;

	int r = module_set_load_or_skip(input->modules, module, input->by_label, error);

	if (r < 0 || !module->loaded)
		return r;
	r = is_autoconf_check(measurement, module, error);
	if (r != 0)
		return MIN(r, 0);
	if (!module->toolchain->reporting->has_lines(module->loaded)) {
		if (!measurement->without_lines++)
			measurement->first_without_lines = module;
		return 0;
	}
	module->is_reported = true;
	if (input->by_label)
		r = evaluate_labels(measurement, module, error);
	else
		r = evaluate_runs(measurement, module, error);
	return r == -ENOMEM ? error_no_memory(error) : r;
}

/* Fills in the known code. A module that cannot be read is named when it is evaluated. */
static int learn_modules(struct measurement *measurement, struct error *error)
{
	const struct report_module *all = measurement->input->modules->all;

	if (!measurement->has_objects && HASH_COUNT(all) < 2)
		return 0;
	for (const struct report_module *module = all; module; module = module->hh.next) {
		const struct toolchain_objects *objects = module->toolchain->reporting->objects;

		if (!module->run_count || is_left_out(measurement, module) ||
		    build_check_has_name(report_module_path(module)))
			continue;
		if (objects->add_known(module->runs, measurement->has_objects, &measurement->known,
				       error) == -ENOMEM)
			return -ENOMEM;
	}
	measurement->filter.sink.known = &measurement->known;
	return 0;
}

/* A program in a folder may have run unlinked and written a file itself, which only it explains. */
static void add_found_programs(const struct report_input *input)
{
	const struct found_files *files = &input->modules->objects;
	struct error ignored; /* the file is read again as an object */

	for (size_t i = 0; input->stock_files->count && i < files->count; i++)
		if (object_reader_is_linked(files->items[i].path))
			module_set_add_binary(input->modules, files->items[i].path, false,
					      &ignored);
}

static int measure_modules(struct measurement *measurement, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	struct report_module *all = measurement->input->modules->all;
	size_t done = 0;

	for (struct report_module *module = all; module; module = module->hh.next) {
		progress_show_share(&progress, "reading coverage", done++, HASH_COUNT(all));

		int r = measure_module(measurement, module, error);

		report_module_unload(module);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Sets `error` to the reason that no module was evaluated, with the compiler flags to use. */
static int explain_nothing(const struct measurement *measurement, struct error *error)
{
	const struct report_module *module = measurement->first_without_lines;

	if (module)
		return error_set(error, -ENODATA,
				 "%s has counters but no source lines; build with %s, and keep the "
				 "build tree until the run ends. For PGO, use --profdata",
				 report_module_path(module),
				 module->toolchain->reporting->coverage_flags);
	error_write(error, 0, "%s has no module to report on; build",
		    measurement->input->dirs->items->name);
	/* Toolchains that share their reporting are neighbours, and take the same flags. */
	for (size_t i = 0; toolchains[i]; i++)
		if (!i || toolchains[i]->reporting != toolchains[i - 1]->reporting)
			error_write(error, 0, "%s%s with %s", error->text, i ? "; or" : "",
				    toolchains[i]->reporting->coverage_flags);
	return -ENODATA;
}

static void list_what_was_left_out(const struct measurement *measurement)
{
	size_t unclaimed = stock_files_count_unclaimed(measurement->input->stock_files);

	if (unclaimed)
		log_message(
			"left out %zu of the stock-* files; name the builds that wrote them "
			"with --object, or read those of unsupported builds with their own tools",
			unclaimed);
	if (measurement->evaluated && measurement->without_lines)
		log_message("left out %zu modules that have no source lines, such as %s",
			    measurement->without_lines,
			    report_module_path(measurement->first_without_lines));
}

int measure_coverage(const struct report_input *input, unsigned kinds, struct coverage *coverage,
		     struct error *error)
{
	_cleanup_(measurement_deinit) struct measurement measurement = {
		.input = input,
		.never_run = {input->dirs, &input->modules->objects, &measurement.filter,
			      .known = &measurement.known},
		.has_objects = input->modules->objects.count || never_run_is_stored(input->dirs),
	};
	int r = source_filter_init(&measurement.filter, input->dirs, input->rules, kinds, coverage,
				   error);

	found_files_sort(&input->modules->objects);
	add_found_programs(input);
	if (r == 0)
		r = learn_modules(&measurement, error);
	if (r == 0)
		r = never_run_start(&measurement.never_run, error);
	if (r == 0)
		r = measure_modules(&measurement, error);
	if (r == 0)
		r = never_run_finish(&measurement.never_run, error);
	if (r < 0)
		return r;
	measurement.evaluated += measurement.never_run.evaluated;
	list_what_was_left_out(&measurement);
	if (!measurement.evaluated)
		return explain_nothing(&measurement, error);
	if (source_filter_finish(&measurement.filter) < 0 ||
	    source_versions_warn(coverage, measurement.filter.stored, input->dirs) < 0)
		return error_no_memory(error);
	return 0;
}
