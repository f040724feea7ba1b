#include "cover/survey.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cover/walk.h"
#include "wrapper/cc_line.h"

uint64_t survey_modified_ns(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	/* Some archives and stores give every file the time 0. */
	return MAX(clock_to_ns(status.st_mtim), 1);
}

struct source *survey_find_source(const struct survey *survey, const char *path)
{
	struct source *source;

	HASH_FIND_STR(survey->sources, path, source);
	return source;
}

struct source *survey_find_named(const struct survey *survey, const char *name)
{
	struct source *source;

	HASH_FIND(by_name, survey->sources_by_name, name, strlen(name), source);
	return source;
}

static int add_source(struct survey *survey, const char *path)
{
	if (survey_find_source(survey, path))
		return 0;

	struct source *source = calloc(1, sizeof(*source) + strlen(path) + 1);

	if (!source)
		return -ENOMEM;
	memcpy(source->path, path, strlen(path) + 1);
	source->modified_ns = survey_modified_ns(path);
	HASH_ADD_KEYPTR(hh, survey->sources, source->path, strlen(path), source);
	if (HASH_ADD_FAILED(source)) {
		free(source);
		return -ENOMEM;
	}

	const char *name = path_base_name(source->path);
	struct source *first = survey_find_named(survey, name);

	if (first) {
		source->next_of_name = first->next_of_name;
		first->next_of_name = source;
		return 0;
	}
	HASH_ADD_KEYPTR(by_name, survey->sources_by_name, name, strlen(name), source);
	return source->by_name.tbl ? 0 : -ENOMEM;
}

static struct built_file *find_file(const struct survey *survey, const char *path)
{
	struct built_file *file;

	HASH_FIND_STR(survey->files, path, file);
	return file;
}

/* Does nothing unless the file is machine code. */
static int add_file(struct survey *survey, const char *path)
{
	if (find_file(survey, path))
		return 0;

	_cleanup_(built_file_destroy_p) struct built_file *file = NULL;
	int r = built_file_create(path, &file);

	if (r < 0 || !file)
		return r;
	file->modified_ns = survey_modified_ns(path);
	file->tree = build_trees_find(&survey->trees, path);
	file->record = build_log_find(&survey->log, path);
	HASH_ADD_KEYPTR(hh, survey->files, file->path, strlen(path), file);
	if (HASH_ADD_FAILED(file))
		return -ENOMEM;
	file = NULL;
	return 0;
}

static int visit_source(void *survey, const char *path)
{
	return cc_is_source_name(path) || text_ends_with(path, ".rs") ? add_source(survey, path)
								      : 0;
}

static int visit_code(void *survey, const char *path)
{
	static const char *const suffixes[] = {".o", ".lo", ".os", ".obj", ".a", ".rlib", ".so"};
	bool may_be_code = access(path, X_OK) == 0;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		may_be_code |= text_ends_with(path, suffixes[i]);
	return may_be_code ? add_file(survey, path) : 0;
}

static int visit_any(void *survey, const char *path)
{
	int r = visit_source(survey, path);

	return r < 0 ? r : visit_code(survey, path);
}

bool survey_is_new(const struct survey *survey, const struct build_record *record)
{
	return record->time_ns >= survey->start_ns && !strcmp(record->place, survey->place->work);
}

static void activate(struct survey *survey, const char *path)
{
	struct build_tree *tree = build_trees_find(&survey->trees, path);

	if (tree)
		tree->is_active = true;
}

static void find_active_trees(struct survey *survey, const struct buffer *programs)
{
	activate(survey, survey->place->work);
	BUFFER_FOR_EACH_STRING(program, programs)
		activate(survey, program);
	for (struct build_record *record = survey->log.records; record; record = record->hh.next) {
		if (!survey_is_new(survey, record))
			continue;
		survey->has_built_any = true;
		activate(survey, record->file);
	}
}

static bool is_searched(const struct survey *survey, const char *path)
{
	return path_is_within(path, survey->place->project) ||
	       path_is_within(path, survey->place->work);
}

/* Whether `path` lies in another checkout, below the project's folder. */
static bool is_in_worktree(const struct survey *survey, const char *path)
{
	const char *project = survey->place->project;

	if (!path_is_within(path, project) || !path[strlen(project)])
		return false;
	for (const char *slash = path + strlen(project); (slash = strchr(slash + 1, '/'));) {
		_cleanup_free_ char *folder = strndup(path, slash - path);

		if (folder && walk_is_worktree(folder))
			return !path_is_within(survey->place->work, folder);
	}
	return false;
}

/* The log has the records of all the user's projects. */
static bool belongs(const struct survey *survey, const struct build_record *record)
{
	const struct build_tree *tree;

	if (!survey_is_new(survey, record) && is_in_worktree(survey, record->file))
		return false;
	LL_FOREACH(survey->trees.list, tree)
		if (tree->is_active && path_is_within(record->file, tree->root))
			return true;
	return !strcmp(record->place, survey->place->work) || is_searched(survey, record->file) ||
	       (record->sources.size && is_searched(survey, (char *)record->sources.data));
}

/* Adds the files of machine code that lie in the folder of `path`. */
static int search_beside(struct survey *survey, const char *path)
{
	_cleanup_free_ char *folder = strndup(path, path_base_name(path) - 1 - path);
	int r = folder ? key_set_add(&survey->searched, key_of_text(folder)) : -ENOMEM;

	return r <= 0 || !*folder ? MIN(r, 0) : walk_project(folder, 1, visit_code, survey);
}

/*
 * A makefile may build in a hidden folder or outside the project, where no walk goes. What the
 * wrappers linked there shows where the objects are, those without counters too. A library that
 * lies far from the program is not the project's.
 */
static int search_around_link(struct survey *survey, const struct build_record *record)
{
	_cleanup_free_ char *near = path_join(record->file, "../..");
	int r = near ? 0 : -ENOMEM;

	BUFFER_FOR_EACH_STRING(input, &record->inputs)
		if (r == 0 && !text_starts_with(input, "/usr/lib") &&
		    (is_searched(survey, input) ||
		     (strcmp(near, "/") != 0 && path_is_within(input, near))))
			r = search_beside(survey, input);
	return r;
}

static int visit_script_object(void *survey, const char *path)
{
	int r = text_ends_with(path, ".o") ? add_file(survey, path) : 0;
	struct built_file *file = find_file(survey, path);

	if (file)
		file->is_of_build_script = true;
	return r;
}

/* A build script can call a C compiler that has no wrapper. Its folder is among a crate's inputs.
 */
static int search_build_script(struct survey *survey, const struct build_record *record)
{
	BUFFER_FOR_EACH_STRING(input, &record->inputs) {
		int r = file_exists_in(input, ".")
				? key_set_add(&survey->searched, key_of_text(input))
				: 0;

		if (r > 0)
			r = walk_project(input, INT_MAX, visit_script_object, survey);
		if (r < 0)
			return r;
	}
	return 0;
}

static int add_record(struct survey *survey, const struct build_record *record)
{
	bool exists = survey_modified_ns(record->file);

	BUFFER_FOR_EACH_STRING(path, &record->sources) {
		int r = add_source(survey, path);
		struct source *source = survey_find_source(survey, path);

		if (r < 0 || !source)
			return -ENOMEM;
		if (!build_kind_has_counters(record->kind) && exists)
			source->left_alone = record;
		else if (record->kind == BUILD_OBJECT && !exists)
			source->moved = record;
	}
	if (!exists)
		return 0;

	int r = 0;

	if (record->kind == BUILD_PROGRAM)
		r = search_around_link(survey, record);
	else if (record->variant)
		r = search_build_script(survey, record);
	return r == 0 && record->sources.size ? add_file(survey, record->file) : r;
}

static int search_tree(struct survey *survey, const struct build_tree *tree)
{
	_cleanup_free_ char *sources = build_tree_find_sources(tree);
	int r = 0;

	if (tree->system == SYSTEM_CARGO)
		return 0;
	if (!is_searched(survey, tree->root))
		r = walk_project(tree->root, INT_MAX, visit_any, survey);
	if (r == 0 && sources && !is_searched(survey, sources))
		r = walk_project(sources, INT_MAX, visit_source, survey);
	return r;
}

static int search(struct survey *survey)
{
	const struct workplace *place = survey->place;
	int r = walk_project(place->project, INT_MAX, visit_any, survey);

	if (r == 0 && !path_is_within(place->work, place->project))
		r = walk_project(place->work, INT_MAX, visit_any, survey);
	/* The walks put more trees at the list's head, but those are not active. */
	for (const struct build_tree *tree = survey->trees.list; r == 0 && tree; tree = tree->next)
		if (tree->is_active)
			r = search_tree(survey, tree);
	return r;
}

int survey_init(struct survey *survey, const struct workplace *place, const char *state,
		uint64_t start_ns, const struct buffer *programs)
{
	*survey = (struct survey){
		.place = place, .start_ns = start_ns, .has_run_any = programs->size > 0};

	int r = build_log_init(&survey->log, state);

	if (r < 0)
		return r;
	find_active_trees(survey, programs);
	r = search(survey);
	for (struct build_record *record = survey->log.records; r == 0 && record;
	     record = record->hh.next)
		if (belongs(survey, record))
			r = add_record(survey, record);
	BUFFER_FOR_EACH_STRING(program, programs) {
		struct built_file *file = find_file(survey, program);

		if (file)
			file->has_run = true;
	}
	return r;
}

void survey_deinit(struct survey *survey)
{
	HASH_CLEAR(by_name, survey->sources_by_name);
	HASH_DESTROY(survey->sources, free);
	HASH_DESTROY(survey->files, built_file_destroy);
	key_set_deinit(&survey->searched);
	build_trees_deinit(&survey->trees);
	build_log_deinit(&survey->log);
}
