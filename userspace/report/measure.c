#include "report/measure.h"

#include "base/log.h"
#include "base/progress.h"
#include "report/source_names.h"
#include "toolchain/registry.h"
#include "toolchain/tally_files.h"

#define MAX_WARNINGS 10

/* The state of measure_coverage(). Toolchains hand their results to `sink`. */
struct measurement {
	struct coverage_sink sink;
	const struct report_input *input;
	struct coverage *coverage;
	struct source_names names;
	/* The module being evaluated, and the index of its toolchain in `toolchains`. */
	const struct module *module;
	uint32_t toolchain;
	/* The remaining fields are for the messages at the end. */
	size_t evaluated;
	size_t without_lines; /* modules that have only counters */
	const struct report_module *first_without_lines;
	size_t build_checks;
	size_t warnings;
};

static void measurement_deinit(struct measurement *measurement)
{
	source_names_deinit(&measurement->names);
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	struct measurement *measurement = CONTAINER_OF(sink, struct measurement, sink);
	_cleanup_(source_display_deinit) struct source_display display = {0};

	*file = NULL;
	if (source_names_get(&measurement->names, measurement->module, name, &display) < 0)
		return -ENOMEM;
	if (!path_rules_want(measurement->input->rules, display.path, display.recorded))
		return 0;
	*file = coverage_get_file(measurement->coverage, display.path);
	return *file ? 0 : -ENOMEM;
}

static int add_item(struct coverage_sink *sink, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	const struct measurement *measurement = CONTAINER_OF(sink, struct measurement, sink);

	return coverage_add(file, kind, item, measurement->toolchain);
}

static void warn(struct coverage_sink *sink, const char *text)
{
	struct measurement *measurement = CONTAINER_OF(sink, struct measurement, sink);

	if (measurement->warnings++ < MAX_WARNINGS)
		log_message("%s", text);
}

/* Prepares the sink for a module's items. */
static int begin_module(struct measurement *measurement, const struct report_module *module,
			struct error *error)
{
	measurement->evaluated++;
	measurement->module = module->loaded;
	measurement->toolchain = 0;
	while (toolchains[measurement->toolchain] != module->toolchain)
		measurement->toolchain++;
	report_module_warn_if_rebuilt(module);
	return source_names_add_module(&measurement->names, module->loaded, error);
}

static int evaluate_labels(struct measurement *measurement, struct report_module *module,
			   struct error *error)
{
	struct label_counts label = {.counts = &module->counts};
	int r = begin_module(measurement, module, error);

	if (r < 0)
		return r;
	return module->toolchain->reporting->evaluate_label(module->loaded, &label,
							    &measurement->sink, error);
}

static int load_runs(const struct report_module *module, struct tally *tally, struct error *error)
{
	for (size_t i = 0; i < module->run_count; i++) {
		const struct stored_module *run = &module->runs[i];
		int r = tally_load(tally, run->dir_fd, run->entry, error);

		if (r < 0)
			return error_set(error, r, "%s is half-written or damaged: %s",
					 run->dir_path, error->text);
	}
	return 0;
}

static int evaluate_runs(struct measurement *measurement, struct report_module *module,
			 struct error *error)
{
	_cleanup_(tally_destroy_p) struct tally *tally = NULL;
	int r = module->toolchain->tally_create(module->loaded, false, &tally, error);

	if (r < 0)
		return r;
	r = load_runs(module, tally, error);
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
	return module->toolchain->reporting->evaluate_tally(tally, &measurement->sink, error);
}

static int measure_module(struct measurement *measurement, struct report_module *module,
			  struct error *error)
{
	const struct report_input *input = measurement->input;

	if (input->by_label && !module->counts.count && !module->is_required)
		return 0;
	if (report_module_is_build_check(module)) {
		measurement->build_checks++;
		return 0;
	}

	int r = module_set_load_or_skip(input->modules, module, input->by_label, error);

	if (r < 0 || !module->loaded)
		return r;
	if (!module->toolchain->reporting->has_lines(module->loaded)) {
		if (!measurement->without_lines++)
			measurement->first_without_lines = module;
		return 0;
	}
	if (input->by_label)
		r = evaluate_labels(measurement, module, error);
	else
		r = evaluate_runs(measurement, module, error);
	return r == -ENOMEM ? error_no_memory(error) : r;
}

static int measure_all(struct measurement *measurement, struct error *error)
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

	if (measurement->warnings > MAX_WARNINGS)
		log_message("there are %zu more such warnings",
			    measurement->warnings - MAX_WARNINGS);
	if (unclaimed)
		log_message(
			"left out %zu of the stock-* files; name the builds that wrote them "
			"with --object, or read those of unsupported builds with their own tools",
			unclaimed);
	if (measurement->build_checks)
		log_message("left out %zu programs with which a build system tried the compiler",
			    measurement->build_checks);
	if (measurement->evaluated && measurement->without_lines)
		log_message("left out %zu modules that have no source lines, such as %s",
			    measurement->without_lines,
			    report_module_path(measurement->first_without_lines));
}

int measure_coverage(const struct report_input *input, unsigned kinds, struct coverage *coverage,
		     struct error *error)
{
	_cleanup_(measurement_deinit) struct measurement measurement = {
		.sink = {kinds, open_file, add_item, warn},
		.input = input,
		.coverage = coverage,
	};
	int r = source_names_init(&measurement.names, input->dirs, input->rules, error);

	if (r < 0)
		return r;
	source_names_warn(&measurement.names);
	r = measure_all(&measurement, error);
	if (r < 0)
		return r;
	list_what_was_left_out(&measurement);
	if (!measurement.evaluated)
		return explain_nothing(&measurement, error);
	coverage_finish(coverage);
	return 0;
}
