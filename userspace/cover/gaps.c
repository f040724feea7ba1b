#include "cover/gaps.h"

#include <fnmatch.h>
#include <libgen.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cover/wording.h"

/* Whether the source's folder has the name of one on the way to `file`. */
static bool is_near(const struct source *source, const struct built_file *file)
{
	const char *name = path_base_name(source->path);
	const char *folder = memrchr(source->path, '/', name - 1 - source->path);

	return folder && memmem(file->path, strlen(file->path), folder, name - folder);
}

/* If the command has neither built nor run anything, earlier builds say nothing about it. */
static bool is_counted(const struct survey *survey, const struct source *source)
{
	return source->is_counted && (survey->has_run_any || survey->has_built_any);
}

static bool is_name_counted(const struct survey *survey, const char *name)
{
	const struct source *source = survey_find_named(survey, name);

	while (source && !is_counted(survey, source))
		source = source->next_of_name;
	return source;
}

/* The source with this name that the report lacks because `file` is plain; or NULL. */
static struct source *find_missed(const struct survey *survey, const struct built_file *file,
				  const char *name, const struct path_rules *rules)
{
	struct source *found = NULL;

	for (struct source *source = survey_find_named(survey, name); source;
	     source = source->next_of_name) {
		/* The command would have rebuilt a file that it needs and that is out of date. */
		if (!source->modified_ns || source->modified_ns > file->modified_ns ||
		    is_counted(survey, source))
			continue;
		if (source->left_alone || !path_rules_want(rules, source->path, source->path)) {
			if (is_near(source, file))
				return NULL;
		} else if (is_near(source, file)) {
			return source;
		} else if (!found) {
			found = source;
		}
	}
	return is_name_counted(survey, name) ? NULL : found;
}

static void find_plain_alternatives(struct survey *survey)
{
	for (struct built_file *file = survey->files; file; file = file->hh.next)
		if (file->tree && file->modified_ns > survey->start_ns)
			file->tree->is_active = true;
	for (struct built_file *file = survey->files; file; file = file->hh.next)
		BUFFER_FOR_EACH_STRING(name, &file->plain_names)
			if (file->tree && !file->tree->is_active && is_name_counted(survey, name))
				file->tree->is_alternative = true;
}

static bool may_matter(const struct built_file *file)
{
	if (!file->tree)
		return true;
	/* Cargo's folder also has what a plain `cargo build` made. */
	if (file->tree->system == SYSTEM_CARGO)
		return file->is_of_build_script && file->tree->is_active;
	return file->tree->is_active || !file->tree->is_alternative;
}

/* `folder` as a word for a shell, to free(); or NULL. */
static char *quote(const char *folder)
{
	return text_shell_quote(wording_short_path(folder));
}

/* False if the tree does not call a compiler that is no wrapper. */
static bool advise_to_configure(struct gap *gap, const struct build_tree *tree)
{
	_cleanup_free_ char *compiler = build_tree_find_plain_compiler(tree);
	_cleanup_free_ char *root = quote(tree->root);
	_cleanup_free_ char *remove = NULL;

	if (!compiler || !root)
		return false;
	if (tree->system == SYSTEM_CMAKE)
		remove = text_format("rm -r %s/CMakeCache.txt %s/CMakeFiles", root, root);
	else if (tree->system == SYSTEM_AUTOCONF)
		remove = text_format("make -C %s distclean", root);
	else
		remove = text_format("rm -r %s", root);
	if (!remove)
		return false;
	error_write(
		&gap->fix, 0,
		"%s was configured to call %s itself; to clean it, run '%s'. Then "
		"configure it again under 'profkeep cover', or after 'eval \"$(profkeep env)\"'",
		root, compiler, remove);
	return true;
}

/*
 * A folder of the project that holds `file` and has a makefile, to free(); or NULL. After a plain
 * build, that is the outermost. If the rest of the tree has been built anew, the file is one that
 * the outermost does not clean, as a bundled library often is.
 */
static char *find_makefile_folder(const struct survey *survey, const char *file)
{
	_cleanup_free_ char *path = strdup(file);
	char *found = NULL;

	for (char *at = path ? dirname(path) : NULL; at && strcmp(at, "/") != 0; at = dirname(at)) {
		if (file_exists_in(at, "Makefile") || file_exists_in(at, "makefile") ||
		    file_exists_in(at, "GNUmakefile")) {
			free(found);
			found = strdup(at);
		}
		if (!strcmp(at, survey->place->project) || (found && survey->has_built_any))
			break;
	}
	return found;
}

static void advise_to_clean(struct gap *gap, const struct survey *survey,
			    const struct built_file *file)
{
	const struct build_tree *tree = file->tree;
	_cleanup_free_ char *folder =
		tree ? strdup(tree->root) : find_makefile_folder(survey, file->path);
	_cleanup_free_ char *word = folder ? quote(folder) : NULL;
	struct error *fix = &gap->fix;

	if (!word)
		error_write(fix, 0, "clean the tree of what was built");
	else if (tree && tree->system == SYSTEM_CMAKE)
		error_write(fix, 0, "run 'cmake --build %s --target clean'", word);
	else if (tree && tree->system == SYSTEM_MESON)
		error_write(fix, 0, "run 'ninja -C %s clean'", word);
	else if (tree && tree->system == SYSTEM_CARGO)
		error_write(fix, 0, "run 'cargo clean'");
	else if (!strcmp(word, "."))
		error_write(fix, 0, "run 'make clean'");
	else
		error_write(fix, 0, "run 'make -C %s clean'", word);
	error_write(fix, 0, "%s, and build again under 'profkeep cover'", fix->text);
}

static void advise(struct gap *gap, const struct survey *survey, const struct built_file *file)
{
	if (file->tree && advise_to_configure(gap, file->tree))
		return;
	advise_to_clean(gap, survey, file);
	if (file->modified_ns > survey->start_ns || file->is_of_build_script)
		error_write(
			&gap->fix, 0,
			"the build calls its compiler by an absolute path, or sets its own PATH. "
			"Name the compiler in the command, as in 'make CC=gcc'; %s",
			gap->fix.text);
}

void gap_find(struct gap *gap, struct survey *survey, const struct path_rules *rules)
{
	const struct built_file *shown = NULL;
	struct example missed = {0};

	find_plain_alternatives(survey);
	for (const struct built_file *file = survey->files; file; file = file->hh.next) {
		BUFFER_FOR_EACH_STRING(name, &file->plain_names) {
			struct source *source =
				may_matter(file) ? find_missed(survey, file, name, rules) : NULL;

			if (!source)
				continue;
			if (!source->is_missed)
				example_add(&missed, source->path);
			if (missed.path == source->path &&
			    (!source->is_missed || !shown || file->shape < shown->shape))
				shown = file;
			source->is_missed = true;
		}
	}
	gap->count = missed.count;
	if (!shown)
		return;
	error_write(&gap->what, 0, "%s is not counted, because %s was built without profkeep cover",
		    example_text(&missed), wording_short_path(shown->path));
	advise(gap, survey, shown);
}

void gap_foresee(struct gap *gap, const struct workplace *place, char *const *command)
{
	_cleanup_(build_trees_deinit) struct build_trees trees = {0};
	const struct build_tree *tree = build_trees_find(&trees, place->work);

	/* Any other command may begin by configuring the tree anew. */
	bool keeps_tree =
		fnmatch("@(make|gmake|ninja|ctest)", path_base_name(*command), FNM_EXTMATCH) == 0 ||
		(command[1] && fnmatch("@(--build|test|compile)", command[1], FNM_EXTMATCH) == 0);

	/* `make CC=gcc` overrides what Autoconf found, which is enough without libtool. */
	gap->count = keeps_tree && tree && tree->system != SYSTEM_AUTOCONF &&
		     advise_to_configure(gap, tree);
	if (gap->count)
		error_write(
			&gap->what, 0,
			"the build directory was set up without profkeep cover, so nothing in it "
			"would be counted");
}

void gaps_warn_of_left_alone(const struct survey *survey, const struct path_rules *rules)
{
	static const struct {
		enum build_kind kind;
		const char *why;
	} reasons[] = {
		{BUILD_FOREIGN, "was built for another machine or word size"},
		{BUILD_FREESTANDING, "was built without the C library"},
		{BUILD_UNKNOWN, "was built by a compiler that did not answer as gcc or clang"},
		{BUILD_TEXT, "was not compiled straight to an object"},
		{BUILD_OWN_PROFILE, "has profile flags of its own, which exclude coverage"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		struct example example = {0};

		for (const struct source *source = survey->sources; source;
		     source = source->hh.next)
			if (source->left_alone && source->left_alone->kind == reasons[i].kind &&
			    !source->is_counted && source->modified_ns &&
			    path_rules_want(rules, source->path, source->path))
				example_add(&example, source->path);
		if (example.count)
			log_message("%s is not counted: it %s", example_text(&example),
				    reasons[i].why);
	}
}
