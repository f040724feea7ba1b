#include "report/change/diff_coverage.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "diff/line_endings.h"
#include "report/project_root.h"
#include "syntax/definitions.h"
#include "toolchain/cargo_layout.h"

#define MAX_NAMED 10

static bool adds_lines(const struct patch_file *file)
{
	for (size_t i = 0; i < file->line_count; i++)
		if (file->lines[i].kind == PATCH_ADDED)
			return true;
	return false;
}

static int compare_with_line(const void *key, const void *item)
{
	const struct patch_line *line = item;
	uint32_t number = *(const uint32_t *)key;

	/* A removed line has the number of the line after it. */
	if (number == line->numbers[SIDE_NEW])
		return line->kind == PATCH_REMOVED;
	return COMPARE(number, line->numbers[SIDE_NEW]);
}

static bool is_added(const struct patch_file *file, uint32_t number)
{
	const struct patch_line *line =
		bsearch(&number, file->lines, file->line_count, sizeof(*line), compare_with_line);

	return line && line->kind == PATCH_ADDED;
}

static int add_items(struct coverage *covered, const struct coverage_file *whole,
		     const struct patch_file *change)
{
	struct coverage_file *file = coverage_get_file(covered, whole->path);

	if (!file)
		return -ENOMEM;
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		for (size_t i = 0; i < whole->lists[kind].count; i++) {
			const struct coverage_entry *entry = &whole->lists[kind].entries[i];

			if (is_added(change, entry->item.line) &&
			    coverage_add(file, kind, &entry->item, entry->toolchain) < 0)
				return -ENOMEM;
		}
	}
	for (size_t i = 0; i < whole->regions.count; i++)
		if (is_added(change, whole->regions.items[i].line) &&
		    region_list_add(&file->regions, &whole->regions.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static int explain_mismatch(const struct patch_file *file, const struct digests *version,
			    const char *name, struct error *error)
{
	if (patch_file_sides(file, version, false))
		return error_set(
			error, -ESTALE,
			"the run is of %s as it was before the change; build and run the "
			"tests again. To choose tests from this run, use 'profkeep who --diff'",
			patch_file_path(file));
	return error_set(
		error, -ESTALE,
		"%s does not match the source that ran, at %s:%u; the diff must end at the "
		"version that was tested. If the source was edited since, run the tests again",
		name, patch_file_path(file),
		patch_file_fit(file, SIDE_NEW, version, false).first_difference);
}

static bool is_saved_since_run(const char *path, const struct run_dirs *dirs)
{
	struct stat status;

	for (size_t i = 0; i < dirs->count && stat(path, &status) == 0; i++)
		if (clock_to_ns(status.st_mtim) > json_get_u64(dirs->items[i].json, "started_ns"))
			return true;
	return false;
}

/* Fails unless the run is of the file's new side, as far as that can be known. */
static int check_version(struct diff_coverage *diff, const struct diff_coverage_input *input,
			 const struct patch_file *file, struct error *error)
{
	const struct source_facts *source = source_facts_find(input->sources->table, file->source);
	_cleanup_(digests_deinit) struct digests version = {0};
	int is_known = run_source_version(source, true, &version);
	const char *path = patch_file_path(file);

	if (is_known < 0)
		return error_no_memory(error);
	if (file->is_opaque)
		return error_set(error, -EINVAL,
				 "%s does not show the lines of %s; make it with --text, and for "
				 "'diff' with --new-file",
				 input->diff->name, path);
	if (line_endings_are_ambiguous(file))
		return error_set(error, -EINVAL,
				 "%s has lines that end in a CR alone, so a diff and a compiler "
				 "number them differently; convert them to LF",
				 path);
	if (source->is_mixed)
		return error_set(error, -ESTALE, "the runs are of different versions of %s", path);
	if (is_known && patch_file_fit(file, SIDE_NEW, &version, false).first_difference)
		return explain_mismatch(file, &version, input->diff->name, error);

	/* For want of stored digests, the source has been checked as it is now. */
	bool is_newer =
		source->digests ? source->is_newer : is_saved_since_run(source->path, input->dirs);

	if (!is_known)
		log_message("cannot check that the run is of the new %s, which is not at hand",
			    path);
	else if (is_newer)
		log_message(
			"%s was saved after its program was built; unless only its time changed, "
			"build and run the tests again",
			path);
	diff->is_unverified |= !is_known || is_newer;
	return 0;
}

/* 1 if a line that the change adds may be one that can run, 0 if none is, or -ENOMEM. */
static int adds_code(const struct patch_file *file)
{
	_cleanup_(definitions_deinit) struct definitions source = {0};

	if (!file->is_whole)
		return file->is_opaque || adds_lines(file);
	if (definitions_init(&source, file, SIDE_NEW) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < source.tokens.count; i++)
		if (file->lines[source.tokens.items[i].row].kind == PATCH_ADDED &&
		    (source.tokens.is_unbalanced ||
		     definition_is_function(definitions_at(&source, i))))
			return 1;
	return 0;
}

static bool has_line_in(const struct coverage_list *lines, struct line_range range)
{
	for (size_t i = 0; i < lines->count; i++)
		if (line_range_has(range, lines->entries[i].item.line))
			return true;
	return false;
}

/* Tells the user of the first new function for which the compiler made no code. 0 or -ENOMEM. */
static int warn_of_unused(const struct patch_file *file, const struct coverage_file *whole)
{
	_cleanup_(definitions_deinit) struct definitions source = {0};

	if (file->is_whole && definitions_init(&source, file, SIDE_NEW) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < source.count; i++) {
		const struct definition *function = &source.items[i];
		const struct token *tokens = source.tokens.items;
		struct line_range lines = {tokens[function->first].line,
					   tokens[function->last].line};

		if (!definition_is_function(function) ||
		    !is_added(file, tokens[function->name].line) ||
		    has_line_in(&whole->lists[COVERAGE_LINE], lines))
			continue;
		log_message("the new function at %s:%u is not counted: the compiler made no code "
			    "for it",
			    patch_file_path(file), lines.first);
		break;
	}
	return 0;
}

/* Whether the report has sources under a folder that the diff only names. */
static bool has_sources_under(const struct coverage *whole, const char *folder)
{
	for (const struct coverage_file *file = whole->files; file; file = file->hh.next)
		if (*file->path == '/' && project_root_relative(folder, file->path))
			return true;
	return false;
}

/* 1 if a file that no module has would count if one had it, 0 if not, or -ENOMEM. */
static int is_unmeasured(const struct diff_coverage_input *input, const struct patch_file *file)
{
	_cleanup_free_ char *path = path_join(input->diff->tree, file->paths[SIDE_NEW]);

	if (!path)
		return -ENOMEM;
	if (file->is_submodule || file->is_opaque)
		if (has_sources_under(input->whole, path))
			return 1;
	if (!language_of(path) || !path_rules_want(input->rules, path, path))
		return 0;

	int r = path_rules_want_auxiliary(input->rules, path)
			? 0
			: cargo_layout_is_auxiliary(path, NULL);

	return r == 0 ? adds_code(file) : MIN(r, 0);
}

static int add_file(struct diff_coverage *diff, const struct diff_coverage_input *input,
		    const struct patch_file *file, struct error *error)
{
	struct coverage_file *whole = NULL;

	if (!file->source) {
		int r = is_unmeasured(input, file);

		if (r < 0 || ARRAY_RESERVE(diff->unmeasured, diff->unmeasured_capacity,
					   diff->unmeasured_count + 1) < 0)
			return error_no_memory(error);
		if (r > 0)
			diff->unmeasured[diff->unmeasured_count++] = file;
		return 0;
	}
	HASH_FIND_STR(input->whole->files, file->source, whole);
	if (!whole || (!file->is_opaque && !adds_lines(file)))
		return 0;

	int r = check_version(diff, input, file, error);

	if (r < 0)
		return r;
	/* Markers leave functions without lines too. */
	if (!source_facts_find(input->sources->table, file->source)->markers.count &&
	    warn_of_unused(file, whole) < 0)
		return error_no_memory(error);
	if (file->is_untracked)
		log_message("counted all of %s, which git does not track", patch_file_path(file));
	return add_items(&diff->covered, whole, file) < 0 ? error_no_memory(error) : 0;
}

/* Whether any file of the change is a source of the run, or a file here. */
static bool is_of_project(const struct patch *patch, const char *tree)
{
	for (size_t i = 0; i < patch->file_count; i++) {
		_cleanup_free_ char *path = path_join(tree, patch_file_path(&patch->files[i]));

		if (patch->files[i].source || (path && access(path, F_OK) == 0))
			return true;
	}
	return false;
}

int diff_coverage_measure(struct diff_coverage *diff, const struct diff_coverage_input *input,
			  struct error *error)
{
	const struct patch *patch = &diff->patch;

	for (size_t i = 0; i < patch->file_count; i++) {
		int r = patch->files[i].paths[SIDE_NEW]
				? add_file(diff, input, &patch->files[i], error)
				: 0;

		if (r < 0)
			return r;
	}
	coverage_finish(&diff->covered);
	if (diff->unmeasured_count && !is_of_project(patch, input->diff->tree))
		return error_set(
			error, -ENOENT,
			"no file of %s, such as %s, is a source of the run or a file under "
			"%s; see --root and --path-map",
			input->diff->name, patch_file_path(diff->unmeasured[0]), input->diff->tree);
	for (size_t i = 0; i < MIN(diff->unmeasured_count, MAX_NAMED); i++)
		log_message("the new code in %s is not counted: no program of the run has it",
			    patch_file_path(diff->unmeasured[i]));
	if (diff->unmeasured_count > MAX_NAMED)
		log_message("nor is that in %zu more files; --json lists them",
			    diff->unmeasured_count - MAX_NAMED);
	if (!patch->file_count)
		log_message("%s: nothing has changed", input->diff->name);
	return 0;
}
