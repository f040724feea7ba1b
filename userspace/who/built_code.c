#include "who/built_code.h"

#include "report/never_run.h"
#include "who/function_names.h"

static int measure(const struct run_dirs *dirs, const struct word_list *maps,
		   struct coverage *coverage, struct error *error)
{
	const struct path_options options = {
		.maps = *maps, .no_markers = true, .cargo_tests = true};
	const unsigned kinds = COVERAGE_BIT(COVERAGE_LINE) | COVERAGE_BIT(COVERAGE_FUNCTION);
	const struct found_files no_files = {0};
	_cleanup_(path_rules_deinit) struct path_rules rules = {0};
	_cleanup_(key_set_deinit) struct key_set known = {0};
	_cleanup_(source_filter_deinit) struct source_filter filter = {0};
	_cleanup_(never_run_deinit) struct never_run objects = {dirs, &no_files, &filter,
								.known = &known};

	if (path_rules_init(&rules, &options) < 0)
		return error_no_memory(error);

	int r = source_filter_init(&filter, dirs, &rules, kinds, coverage, error);

	if (r == 0)
		r = never_run_start(&objects, error);
	return r < 0 ? r : never_run_finish(&objects, error);
}

/* has_function() and has_lines() return 1, 0 or -ENOMEM. */
static int has_function(const struct coverage_list *functions, const char *wanted)
{
	_cleanup_free_ char *identifier = function_names_identifier(wanted);
	int r = identifier ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < functions->count; i++)
		r = function_names_match(functions->entries[i].item.name, wanted, identifier);
	return r;
}

static int has_lines(const struct coverage_file *source, struct question *question)
{
	_cleanup_(source_display_deinit) struct source_display display = {
		.path = strdup(source->path), .recorded = strdup(source->path)};
	const struct coverage_list *lines = &source->lists[COVERAGE_LINE];
	bool is_found = false;

	if (!display.path || !display.recorded)
		return -ENOMEM;

	struct question_file *file = question_find_file(question, &display);

	for (size_t i = 0; file && i < file->spots.count; i++) {
		struct spot *spot = &file->spots.items[i];

		for (size_t j = 0; j < lines->count; j++)
			if (line_range_has(spot->scope, lines->entries[j].item.line))
				is_found = spot->has_code = true;
	}
	return is_found;
}

static bool lacks_code(const struct question *question)
{
	for (size_t i = 0; i < question->file_count; i++)
		for (size_t j = 0; j < question->files[i].spots.count; j++)
			if (question->files[i].spots.items[j].is_needed &&
			    !question->files[i].spots.items[j].has_code)
				return true;
	return false;
}

int built_code_find(struct question *question, const struct run_dirs *dirs,
		    const struct word_list *maps, struct error *error)
{
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	bool is_found = false;

	if ((question->is_cautious && !lacks_code(question)) || !never_run_is_stored(dirs))
		return 0;

	int r = measure(dirs, maps, &coverage, error);

	if (r < 0)
		return r;
	for (const struct coverage_file *file = coverage.files; file; file = file->hh.next) {
		r = has_lines(file, question);
		if (r == 0 && question->function)
			r = has_function(&file->lists[COVERAGE_FUNCTION], question->function);
		if (r < 0)
			return error_no_memory(error);
		is_found |= r;
	}
	return is_found;
}
