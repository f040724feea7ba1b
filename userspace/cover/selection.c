#include "cover/selection.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cover/freshness.h"
#include "cover/wording.h"

#define FOR_EACH_BUILT(file, survey)                                                               \
	for (struct built_file * (file) = (survey)->files; (file); (file) = (file)->hh.next)

static bool is_in_idle_tree(const struct built_file *file)
{
	return file->tree && !file->tree->is_active;
}

/* Whether the command built or ran Cargo's package only with other features than the file has. */
static bool has_other_features(const struct survey *survey, const struct built_file *file)
{
	const char *variant = file->record->variant;
	bool is_package_used = false;

	if (!variant)
		return false;
	FOR_EACH_BUILT(other, survey) {
		const struct build_record *record = other->record;

		if (!record || !record->variant ||
		    !(other->has_run || survey_is_new(survey, record)))
			continue;
		if (!strcmp(record->variant, variant))
			return false;
		is_package_used |= !strncmp(record->variant, variant, strcspn(variant, " ") + 1);
	}
	return is_package_used;
}

/* Whether the wrappers built the file, and its sources are still there. */
static bool is_candidate(const struct survey *survey, const struct built_file *file)
{
	if (!file->record || !file->is_instrumented || !file->record->sources.size ||
	    !build_kind_has_counters(file->record->kind))
		return false;
	BUFFER_FOR_EACH_STRING(path, &file->record->sources) {
		const struct source *source = survey_find_source(survey, path);

		if (!source || !source->modified_ns)
			return false;
	}
	return !(file->tree && file->tree->is_alternative) && !has_other_features(survey, file);
}

/* This function and the next are for a candidate. */
static bool has_counted_source(const struct survey *survey, const struct built_file *file)
{
	BUFFER_FOR_EACH_STRING(path, &file->record->sources)
		if (survey_find_source(survey, path)->is_counted)
			return true;
	return false;
}

static void count(struct survey *survey, struct built_file *file)
{
	file->is_counted = true;
	BUFFER_FOR_EACH_STRING(path, &file->record->sources)
		survey_find_source(survey, path)->is_counted = true;
}

/* Whether `other`, which is built from the same Rust source, makes `file` needless. */
static bool replaces(const struct built_file *other, const struct built_file *file)
{
	/* A library's unit tests have all of its code, and llvm-cov reads only programs. */
	if (other->record->kind != file->record->kind)
		return file->record->kind == BUILD_RUST_LIBRARY &&
		       other->record->kind == BUILD_RUST_TEST;
	return other->has_run || other->modified_ns > file->modified_ns;
}

static bool is_replaced(const struct survey *survey, const struct built_file *file)
{
	if (!build_kind_is_rust(file->record->kind) || file->has_run)
		return false;
	FOR_EACH_BUILT(other, survey)
		if (other != file && other->is_counted && other->tree == file->tree &&
		    !strcmp((char *)other->record->sources.data,
			    (char *)file->record->sources.data) &&
		    replaces(other, file))
			return true;
	return false;
}

/* The `counter_kinds` of what the command built or ran. */
static unsigned find_used_counters(const struct survey *survey)
{
	unsigned counters = 0;

	FOR_EACH_BUILT(file, survey)
		if (file->has_run || (file->record && survey_is_new(survey, file->record)))
			counters |= file->counters;
	return counters;
}

/*
 * gcc and clang disagree on which lines have code. So an earlier build by the other compiler would
 * add lines that this run cannot reach, and it counts only for sources that nothing else has.
 */
static void count_fresh(struct survey *survey, bool in_idle_trees)
{
	unsigned used = find_used_counters(survey);

	for (int of_other = 0; of_other < 2; of_other++)
		FOR_EACH_BUILT(file, survey)
			if (is_in_idle_tree(file) == in_idle_trees &&
			    (used && !(file->counters & used)) == of_other &&
			    is_candidate(survey, file) &&
			    !(of_other && has_counted_source(survey, file)) &&
			    (file->has_run || record_is_fresh(&survey->log, file->record)))
				count(survey, file);
}

static void find_alternative_trees(struct survey *survey)
{
	FOR_EACH_BUILT(file, survey)
		if (is_in_idle_tree(file) && is_candidate(survey, file) &&
		    has_counted_source(survey, file))
			file->tree->is_alternative = true;
}

/* Leaving an object out would raise the total, so it counts with the lines that it had. */
static void count_stale_objects(struct survey *survey)
{
	struct example kept = {0};

	FOR_EACH_BUILT(file, survey) {
		if (file->is_counted || !is_candidate(survey, file) ||
		    has_counted_source(survey, file) || file->record->kind != BUILD_OBJECT)
			continue;
		count(survey, file);
		example_add(&kept, (char *)file->record->sources.data);
	}
	if (kept.count)
		log_message("%s changed and was not built again, so its lines are those of the "
			    "earlier build",
			    example_text(&kept));
}

/* What is left uncounted of the candidates is programs that are out of date. */
static void warn_of_stale_programs(struct survey *survey)
{
	struct example dropped = {0};

	FOR_EACH_BUILT(file, survey) {
		if (file->is_counted || !is_candidate(survey, file))
			continue;
		BUFFER_FOR_EACH_STRING(path, &file->record->sources) {
			struct source *source = survey_find_source(survey, path);

			if (!source->is_counted && !source->is_dropped)
				example_add(&dropped, source->path);
			source->is_dropped = !source->is_counted;
		}
	}
	if (dropped.count)
		log_message("leaving out %s, which was not built again after a change",
			    example_text(&dropped));
}

/* Whether `file` has old line tables of a source with this name: one that is gone, or newer. */
static bool is_outdated_for(const struct survey *survey, const struct built_file *file,
			    const char *name)
{
	const struct source *source = survey_find_named(survey, name);

	if (!source)
		return false;
	for (; source; source = source->next_of_name)
		if (source->modified_ns && source->modified_ns <= file->modified_ns)
			return false;
	return true;
}

static bool is_outdated(const struct survey *survey, const struct built_file *file)
{
	BUFFER_FOR_EACH_STRING(name, &file->names)
		if (is_outdated_for(survey, file, name))
			return true;
	return false;
}

static void note_plain_objects(struct survey *survey)
{
	FOR_EACH_BUILT(file, survey) {
		if (file->shape == SHAPE_LINKED || is_in_idle_tree(file))
			continue;
		BUFFER_FOR_EACH_STRING(name, &file->plain_names)
			for (struct source *source = survey_find_named(survey, name); source;
			     source = source->next_of_name)
				source->plain_ns = MAX(source->plain_ns, file->modified_ns);
	}
}

/*
 * A program's symbols name its sources, but do not say which of them have counters. After a plain
 * build and an edit, only the edited one has.
 */
static bool may_be_plain_in(const struct built_file *file, const struct source *source)
{
	return file->shape == SHAPE_LINKED && source->plain_ns >= source->modified_ns &&
	       !(source->moved && source->moved->time_ns > source->plain_ns);
}

/*
 * The source with this name that `file` may be the only trace of; or NULL. Among several of one
 * name, only a record can tell.
 */
static struct source *find_unclaimed(const struct survey *survey, const struct built_file *file,
				     const char *name)
{
	struct source *found = NULL;
	bool is_name_counted = false;

	for (struct source *source = survey_find_named(survey, name); source;
	     source = source->next_of_name) {
		is_name_counted |= source->is_counted;
		if (source->is_counted || !source->modified_ns ||
		    source->modified_ns > file->modified_ns || may_be_plain_in(file, source))
			continue;
		if (source->moved && source->moved->time_ns <= file->modified_ns)
			return source;
		found = source;
	}
	return is_name_counted ? NULL : found;
}

/* Appends GCC's notes of a moved object, which stay where they were written. False if they are
 * gone. */
static bool add_notes(const struct build_record *moved, struct buffer *paths)
{
	_cleanup_free_ char *notes = path_with_suffix(moved->file, ".gcno");

	if (!notes || survey_modified_ns(notes) < moved->time_ns)
		return false;
	buffer_string(paths, notes);
	return true;
}

/*
 * For a file without a record of its sources: the build has renamed an object, or has put it in an
 * archive or a program and deleted it; or the tree was built on another machine.
 */
static void adopt(struct survey *survey, struct built_file *file, struct buffer *paths)
{
	bool is_usable = !is_outdated(survey, file);

	BUFFER_FOR_EACH_STRING(name, &file->names) {
		struct source *source = find_unclaimed(survey, file, name);

		if (!source)
			continue;
		if (source->moved && add_notes(source->moved, paths)) {
			source->is_counted = true;
		} else if (is_usable) {
			file->is_counted = true;
			source->is_counted = true;
		}
	}
}

static bool may_be_adopted(const struct built_file *file)
{
	if (!file->is_instrumented || file->is_counted)
		return false;
	/* With a record, a program can still hold the objects that were deleted. */
	if (file->record && file->shape == SHAPE_OBJECT && file->record->kind == BUILD_OBJECT)
		return false;
	return !is_in_idle_tree(file);
}

void selection_make(struct survey *survey, struct buffer *paths)
{
	count_fresh(survey, false);
	find_alternative_trees(survey);
	count_fresh(survey, true);
	FOR_EACH_BUILT(file, survey)
		if (file->is_counted && is_replaced(survey, file))
			file->is_counted = false;
	count_stale_objects(survey);
	warn_of_stale_programs(survey);
	note_plain_objects(survey);
	/* The smallest file that has a source brings the least of others with it. */
	for (enum built_shape shape = 0; shape < SHAPES; shape++)
		FOR_EACH_BUILT(file, survey)
			if (file->shape == shape && may_be_adopted(file))
				adopt(survey, file, paths);
	FOR_EACH_BUILT(file, survey)
		if (file->is_counted)
			buffer_string(paths, file->path);
}
