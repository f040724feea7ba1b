#include "report/change/change_work.h"

#include "base/log.h"
#include "report/change/base_root.h"
#include "report/change/comparison.h"
#include "report/change/diff_coverage.h"
#include "report/selection.h"

/* The base, as a report of its own. */
struct base_run {
	struct report_options options;
	char *map; /* from where it had the project to where that is now; or NULL */
	struct selection selection;
	struct run_sources sources;
	struct coverage coverage;
};

void change_work_deinit(struct change_work *work)
{
	diff_input_deinit(&work->diff);
	run_dirs_deinit(&work->base_dirs);
	run_sources_deinit(&work->sources);
}

int change_work_start(struct change_work *work, struct error *error)
{
	const struct report_options *options = work->options;
	struct changes *changes = work->changes;
	int r = 0;

	if ((options->diff && !(changes->diff = calloc(1, sizeof(*changes->diff)))) ||
	    (options->base && !(changes->base = calloc(1, sizeof(*changes->base)))))
		return error_no_memory(error);
	if (options->base) {
		changes->base->name = options->base;
		r = run_dirs_init(&work->base_dirs, (char *const *)&options->base, 1, error);
	}
	if (r < 0 || !options->diff)
		return r;
	changes->diff->name = options->diff;
	return diff_input_read(&work->diff, options->diff, options->root, &changes->diff->patch,
			       error);
}

static int list_sources(const struct report_input *input, struct run_sources *sources,
			struct error *error)
{
	_cleanup_(source_names_deinit) struct source_names names = {0};
	int r = source_names_init(&names, input->dirs, input->rules, error);

	if (r < 0)
		return r;
	return run_sources_add_runs(sources, &names, input->modules, error);
}

static void base_run_deinit(struct base_run *base)
{
	coverage_deinit(&base->coverage);
	run_sources_deinit(&base->sources);
	selection_deinit(&base->selection);
	free(base->options.paths.maps.items);
	free(base->map);
}

/* Opens the base with the report's options, and with `map` after the user's own maps. */
static int base_run_init(struct base_run *base, const struct change_work *work, struct error *error)
{
	const struct word_list *maps = &work->options->paths.maps;

	base->options = *work->options;
	/* Those are of the new code. */
	base->options.objects = base->options.paths.maps = (struct word_list){0};
	for (size_t i = 0; i < maps->count; i++)
		if (word_list_add(&base->options.paths.maps, maps->items[i]) < 0)
			return error_no_memory(error);
	if (base->map && word_list_add(&base->options.paths.maps, base->map) < 0)
		return error_no_memory(error);

	int r = selection_init(&base->selection, &base->options, &work->base_dirs, error);

	base->selection.input.is_base = true;
	return r < 0 ? r : list_sources(&base->selection.input, &base->sources, error);
}

/*
 * The base's sources get their present paths before it is measured, so that --include and --exclude
 * mean the same in both runs.
 */
static int find_base_root(const struct change_work *work, char **map, struct error *error)
{
	_cleanup_(base_run_deinit) struct base_run unmoved = {0};
	int r = base_run_init(&unmoved, work, error);

	if (r < 0)
		return r;
	r = base_root_find(&unmoved.sources, &work->sources, map);
	if (r == -ENOENT)
		log_message("%s has no source of the same name as one of this run; is it of this "
			    "project?",
			    work->options->base);
	return r == -ENOMEM ? error_no_memory(error) : 0;
}

static void warn_of_unmatched(const struct base_comparison *base)
{
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < base->file_count; i++)
		if (base->files[i].is_unmatched && !count++)
			first = base->files[i].path;
	if (count)
		log_message("cannot tell the gained and lost lines of %s%s: the source has "
			    "changed, and "
			    "a run kept no digests of it; --diff can say how it changed",
			    first, count > 1 ? " and others" : "");
}

static int compare_with_base(struct change_work *work, const struct coverage *coverage,
			     struct error *error)
{
	_cleanup_(base_run_deinit) struct base_run base = {0};
	struct changes *changes = work->changes;
	int r = find_base_root(work, &base.map, error);

	changes->base->is_complete = run_dirs_warn(&work->base_dirs);
	if (r == 0)
		r = base_run_init(&base, work, error);
	if (r == 0)
		r = measure_coverage(&base.selection.input, COVERAGE_ALL_BITS, &base.coverage,
				     error);
	if (r < 0)
		return error_set(error, r, "--base: %s", error->text);

	struct comparison_input input = {
		{&base.coverage, coverage}, {&base.sources, &work->sources}, changes->diff};

	if (comparison_make(changes->base, &input) < 0)
		return error_no_memory(error);
	warn_of_unmatched(changes->base);
	return 0;
}

int change_work_finish(struct change_work *work, const struct report_input *input,
		       const struct coverage *coverage, struct error *error)
{
	struct changes *changes = work->changes;
	struct diff_coverage_input diff = {&work->diff, coverage, &work->sources, input->rules,
					   input->dirs};

	if (!changes->diff && !changes->base)
		return 0;

	int r = list_sources(input, &work->sources, error);

	if (r == 0 && run_sources_add_coverage(&work->sources, coverage) < 0)
		return error_no_memory(error);
	if (r == 0 && changes->diff)
		r = diff_input_place(&work->diff, &work->sources, &changes->diff->patch, error);
	if (r == 0 && changes->diff)
		r = diff_coverage_measure(changes->diff, &diff, error);
	if (r == 0 && changes->base)
		r = compare_with_base(work, coverage, error);
	return r;
}
