#include "who/change_question.h"

#include <fnmatch.h>

#include "base/log.h"
#include "base/path.h"
#include "diff/line_endings.h"
#include "diff/line_map.h"
#include "report/change/placement.h"
#include "syntax/tokens.h"
#include "who/impact.h"

#define BOTH_SIDES (1U << SIDE_OLD | 1U << SIDE_NEW)

static const char *const BUILD_FILES[] = {
	"*[Mm]akefile*", "*.mk",
	"*.mak",	 "CMakeLists.txt",
	"*.cmake",	 "CMake*Presets.json",
	"meson*",	 "*.ninja",
	"configure*",	 "*.am",
	"*.m4",		 "Cargo.*",
	"BUILD*",	 "*.bzl",
	"*.ld",		 "rust-toolchain*",
};

struct asking {
	const struct change_question *change;
	struct digests version;	 /* of the source at hand, as it ran */
	unsigned proven_sides;	 /* those that some source is of, and not of the other */
	const char *unsure_path; /* the first file that had to be asked about on both sides */
	const struct patch_file *example; /* any file that has a source */
	struct error *error;
};

static void asking_deinit(struct asking *asking)
{
	digests_deinit(&asking->version);
}

static int doubt(const struct asking *asking, enum doubt_kind kind, const struct patch_file *file)
{
	return doubts_add(asking->change->doubts, kind, patch_file_path(file), 0);
}

static bool is_build_file(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(BUILD_FILES); i++)
		if (fnmatch(BUILD_FILES[i], path_base_name(path), 0) == 0)
			return true;
	return false;
}

static bool has_edits(const struct patch_file *file)
{
	return file->hunk_count || file->is_opaque;
}

/* For a file that is no source of the run. */
static int add_other_file(const struct asking *asking, const struct patch_file *file)
{
	const char *path = patch_file_path(file);

	if (file->is_submodule)
		return doubt(asking, DOUBT_SUBMODULE, file);
	if (!language_of(path))
		return doubt(asking, is_build_file(path) ? DOUBT_BUILD_FILE : DOUBT_OTHER_FILE,
			     file);
	if (!file->paths[SIDE_OLD] || file->is_copy)
		return doubt(asking, DOUBT_NEW_FILE, file);
	if (!file->paths[SIDE_NEW])
		return doubt(asking, DOUBT_DELETED_FILE, file);

	int r = file->is_whole ? impact_changes_code(file) : has_edits(file);

	return r > 0 ? doubt(asking, DOUBT_NOT_IN_RUN, file) : r;
}

/* The lines of another version that hold `range`: up to the nearest lines that both have. */
static struct line_range map_outwards(const struct line_map *map, struct line_range range)
{
	struct line_range mapped = ALL_LINES;

	for (uint32_t line = MIN(range.first, map->count); line && mapped.first == 1; line--)
		mapped.first = MAX(line_map_get(map, line), 1);
	for (size_t line = range.last; line <= map->count && mapped.last == ALL_LINES.last; line++)
		if (line_map_get(map, line))
			mapped.last = line_map_get(map, line);
	return mapped;
}

/* For a run of a third version: the functions of the side that is more like it, as wholes. */
static int add_by_likeness(const struct asking *asking, const struct patch_file *file,
			   struct spots *spots)
{
	_cleanup_(line_map_deinit) struct line_map best = {0};
	enum patch_side side = SIDE_OLD;
	size_t least_edits = SIZE_MAX, first = spots->count;

	for (int trial = 0; trial < SIDES; trial++) {
		_cleanup_(digests_deinit) struct digests lines = {0};
		_cleanup_(line_map_deinit) struct line_map map = {0};

		if (patch_file_digest(file, trial, &lines) < 0 ||
		    line_map_match(&map, &lines, &asking->version) < 0)
			return -ENOMEM;

		size_t edits = lines.count + asking->version.count - 2 * map.matched;

		if (edits >= least_edits)
			continue;
		least_edits = edits;
		side = trial;
		map = TAKE(best, map);
	}
	if (impact_find(file, side, spots, asking->change->doubts) < 0)
		return -ENOMEM;
	for (struct spot *spot = spots->items + first; spot < spots->items + spots->count; spot++) {
		spot->scope = spot->choices[0] = map_outwards(&best, spot->scope);
		spot->choice_count = 1;
	}
	return spots->count > first ? doubt(asking, DOUBT_OTHER_VERSION, file) : 0;
}

static int add_whole_file(const struct asking *asking, const struct patch_file *file,
			  enum doubt_kind kind, struct spots *spots)
{
	if (spots_add(spots, (struct spot){{ALL_LINES}, 1, .scope = ALL_LINES}) < 0)
		return -ENOMEM;
	return doubt(asking, kind, file);
}

/* Sets *sides to those that the run may be of, which are none for a third version. */
static int find_sides(struct asking *asking, const struct patch_file *file,
		      const struct source_facts *source, unsigned *sides)
{
	unsigned told = asking->change->told_sides;
	int is_known = run_source_version(source, false, &asking->version);

	if (is_known < 0)
		return error_no_memory(asking->error);
	*sides = is_known ? patch_file_sides(file, &asking->version, true) : BOTH_SIDES;
	if (is_known && !source->is_newer) {
		if (told && *sides && !(told & *sides))
			return error_set(asking->error, -EINVAL,
					 "--run-of is wrong: the run is of the %s %s",
					 *sides & 1 << SIDE_OLD ? "base's" : "new",
					 patch_file_path(file));
		if (*sides != BOTH_SIDES && !file->is_untracked)
			asking->proven_sides |= *sides;
		return 0;
	}
	/* A source that is newer than its program shows nothing of what was compiled. */
	if (*sides)
		*sides = told ? told : BOTH_SIDES;
	if (*sides == BOTH_SIDES && !asking->unsure_path)
		asking->unsure_path = patch_file_path(file);
	return 0;
}

static int add_spots(struct asking *asking, const struct patch_file *file,
		     const struct source_facts *source, unsigned sides)
{
	struct question_file *asked = question_add_file(asking->change->question, source->path);
	int r = 0;

	if (!asked)
		return -ENOMEM;
	if (!strcmp(source->path, file->source))
		asking->example = file;
	asked->shown = patch_file_path(file);
	if (!file->is_whole || line_endings_are_ambiguous(file))
		return add_whole_file(asking, file, DOUBT_NO_TEXT, &asked->spots);
	if (source->is_mixed)
		return add_whole_file(asking, file, DOUBT_OTHER_VERSION, &asked->spots);
	if (!sides)
		return add_by_likeness(asking, file, &asked->spots);
	for (int side = 0; r == 0 && side < SIDES; side++)
		if (sides & 1 << side && file->paths[side])
			r = impact_find(file, side, &asked->spots, asking->change->doubts);
	return r;
}

static int add_source(struct asking *asking, const struct patch_file *file,
		      const struct source_facts *source)
{
	unsigned sides;
	int r = find_sides(asking, file, source, &sides);

	if (r < 0)
		return r;
	/* A run of the base has this very text, so it is no change: the build generates it. */
	if (file->is_untracked && sides == 1 << SIDE_NEW && asking->proven_sides == 1 << SIDE_OLD)
		return 0;
	return add_spots(asking, file, source, sides) < 0 ? error_no_memory(asking->error) : 0;
}

/* The runs can have a source twice: as shards from two folders do, or a build that copies it. */
static int add_copies(struct asking *asking, const struct patch_file *file,
		      const struct source_facts *source)
{
	const char *name = path_base_name(source->path);
	int r = 0;

	for (const struct source_facts *other = asking->change->sources->table; r == 0 && other;
	     other = other->hh.next)
		if (other != source && source->digests && other->digests &&
		    path_has_tail(other->path, name) && !strcmp(other->digests, source->digests))
			r = add_source(asking, file, other);
	return r;
}

static int add_file(struct asking *asking, const struct patch_file *file)
{
	const struct change_question *change = asking->change;
	_cleanup_free_ char *path = path_join(change->tree, patch_file_path(file));

	if (!path)
		return error_no_memory(asking->error);
	if (path_rules_exclude(change->rules, path))
		return 0;
	if (language_of(path) == LANGUAGE_RUST && impact_changes_doctest(file) &&
	    doubt(asking, DOUBT_DOCTEST, file) < 0)
		return error_no_memory(asking->error);
	if (!file->source)
		return add_other_file(asking, file) < 0 ? error_no_memory(asking->error) : 0;
	if (!has_edits(file))
		return 0;

	const struct source_facts *source = source_facts_find(change->sources->table, file->source);
	int r = add_source(asking, file, source);

	return r < 0 ? r : add_copies(asking, file, source);
}

static bool is_in_patch(const struct patch *patch, const char *source)
{
	for (size_t i = 0; i < patch->file_count; i++)
		if (patch->files[i].source && !strcmp(patch->files[i].source, source))
			return true;
	return false;
}

/*
 * A stored run can be behind in a source that the change leaves alone, and other tests may come to
 * the edits by now. One doubt is enough to say so. 0 or -ENOMEM.
 */
static int check_other_sources(const struct change_question *change,
			       const struct patch_file *example)
{
	for (const struct source_facts *source = change->sources->table; source;
	     source = source->hh.next) {
		const char *relative = placement_relative(example, source->path);

		if (!relative || !source->digests || is_in_patch(change->patch, source->path))
			continue;

		_cleanup_(digests_deinit) struct digests digests = {0};
		_cleanup_free_ char *path = path_join(change->tree, relative);
		int r = path ? digests_add_file(&digests, path) : -ENOMEM;
		_cleanup_free_ char *now = r == 0 ? digests_encode(&digests) : NULL;

		if (r == -ENOMEM || (r == 0 && !now))
			return -ENOMEM;
		if (now && strcmp(now, source->digests) != 0 &&
		    !path_rules_exclude(change->rules, path))
			return doubts_add(change->doubts, DOUBT_OTHER_VERSION, relative, 0);
	}
	return 0;
}

int change_question_ask(const struct change_question *change, struct error *error)
{
	_cleanup_(asking_deinit) struct asking asking = {.change = change, .error = error};
	const struct patch *patch = change->patch;
	int r = 0;

	change->question->is_cautious = true;
	for (int is_untracked = 0; is_untracked < 2; is_untracked++)
		for (size_t i = 0; r == 0 && i < patch->file_count; i++)
			if (patch->files[i].is_untracked == is_untracked)
				r = add_file(&asking, &patch->files[i]);
	if (r == 0 && asking.example && check_other_sources(change, asking.example) < 0)
		return error_no_memory(error);
	if (r == 0 && asking.unsure_path)
		log_message(
			"cannot tell whether the run is of %s before or after the change, so the "
			"answer holds for both; --run-of makes it shorter",
			asking.unsure_path);
	return r;
}

int change_question_conclude(const struct question *question, struct doubts *doubts)
{
	int r = 0;

	for (size_t i = 0; i < question->file_count; i++) {
		const struct question_file *file = &question->files[i];

		for (size_t j = 0; r == 0 && j < file->spots.count; j++) {
			const struct spot *spot = &file->spots.items[j];

			if (spot->is_needed && !spot->has_code)
				r = doubts_add(doubts, DOUBT_NO_CODE, file->shown,
					       spot->changed_line);
			else if (spot->ran_unlabelled)
				r = doubts_add(doubts, DOUBT_UNLABELLED, file->shown,
					       spot->changed_line);
			else if (spot->is_inlined)
				r = doubts_add(doubts, DOUBT_INLINED, file->shown,
					       spot->changed_line);
		}
	}
	return r;
}
