#include "diff/git.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "diff/unified.h"

/* All of each file is wanted as context: what a line means depends on the text before it. */
#define ALL_CONTEXT "--unified=100000000"
#define SHALLOW_ADVICE                                                                             \
	"this is a shallow clone. Run 'git fetch --unshallow', or on GitHub check out with "       \
	"'fetch-depth: 0'"

/* Two commits of one repository. */
struct comparison {
	const char *top;    /* of the outermost repository */
	const char *prefix; /* the way from there to this one: "" or "vendor/zlib/" */
	const char *older;
	const char *newer; /* NULL for the working tree */
};

struct range {
	char *names[SIDES]; /* the new one is NULL for the working tree */
	bool starts_at_fork;
};

/* Runs git in `folder`. The words end at the first NULL. */
static int run_git(struct subprocess *git, const char *folder, const char *const *words,
		   struct error *error)
{
	_cleanup_free_ char *program = subprocess_find_program("git");

	if (!program)
		return error_set(error, -ENOENT, "git is not installed");
	/* This variable would win over the command line's length of context. */
	unsetenv("GIT_DIFF_OPTS");
	subprocess_add(git, "%s", program);
	subprocess_add(git, "-C");
	subprocess_add(git, "%s", folder);
	for (; *words; words++)
		subprocess_add(git, "%s", *words);
	return subprocess_run(git, NULL, error);
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sets *answer to the one line that git prints, to free(). */
static int ask(const char *folder, const char *const *words, char **answer, struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess git = {0};
	int r = run_git(&git, folder, words, error);

	if (r < 0)
		return r;
	*answer = strndup((char *)git.output.data, git.output.size - (git.output.size != 0));
	return *answer ? 0 : error_no_memory(error);
}

static bool is_shallow(const char *folder)
{
	_cleanup_free_ char *answer = NULL;
	struct error ignored;

	return ask(folder, WORDS("rev-parse", "--is-shallow-repository"), &answer, &ignored) == 0 &&
	       !strcmp(answer, "true");
}

/* Sets *id to the name of the object, which git cannot take for an option or a file. */
static int resolve(const char *folder, const char *name, char **id, struct error *error)
{
	_cleanup_free_ char *any = NULL, *existing = NULL;
	int r = -EPROTO;

	if (*name != '-' && *name != '^')
		r = ask(folder, WORDS("rev-parse", "--verify", "--quiet", name), &any, error);
	if (r == 0) {
		/* git passes a full id on without looking it up. */
		existing = text_format("%s^{object}", any);
		if (!existing)
			return error_no_memory(error);
		r = ask(folder, WORDS("rev-parse", "--verify", "--quiet", existing), id, error);
	}
	if (r != -EPROTO)
		return r;
	return error_set(error, -ENOENT, "'%s' is neither a file nor a revision that git knows; %s",
			 name,
			 is_shallow(folder) ? SHALLOW_ADVICE : "a branch may need 'git fetch'");
}

static void range_deinit(struct range *range)
{
	free(range->names[SIDE_OLD]);
	free(range->names[SIDE_NEW]);
}

static int range_init(struct range *range, const char *text)
{
	const char *dots = strstr(text, "..");

	range->starts_at_fork = !dots || dots[2] == '.';
	if (!dots) {
		range->names[SIDE_OLD] = strdup(text);
		return range->names[SIDE_OLD] ? 0 : -ENOMEM;
	}

	const char *newer = dots + strlen(range->starts_at_fork ? "..." : "..");

	range->names[SIDE_OLD] = dots == text ? strdup("HEAD") : strndup(text, dots - text);
	range->names[SIDE_NEW] = strdup(*newer ? newer : "HEAD");
	return range->names[SIDE_OLD] && range->names[SIDE_NEW] ? 0 : -ENOMEM;
}

/* Sets the names of `ids` to the ids of the revisions in `range`. */
static int resolve_range(const char *folder, const struct range *range, struct range *ids,
			 struct error *error)
{
	int r = 0;

	for (int side = 0; r == 0 && side < SIDES && range->names[side]; side++)
		r = resolve(folder, range->names[side], &ids->names[side], error);
	return r;
}

bool git_knows(const char *folder, const char *text)
{
	_cleanup_(range_deinit) struct range range = {0};
	_cleanup_(range_deinit) struct range ids = {0};
	struct error ignored;

	return range_init(&range, text) == 0 && resolve_range(folder, &range, &ids, &ignored) == 0;
}

/* Replaces the old id with that of the last commit that both sides have. */
static int go_to_fork(const char *folder, const struct range *range, struct range *ids,
		      struct error *error)
{
	_cleanup_free_ char *older = TAKE_PTR(ids->names[SIDE_OLD]);
	bool has_new = range->names[SIDE_NEW];
	const char *old_name = range->names[SIDE_OLD];
	const char *new_name = has_new ? range->names[SIDE_NEW] : "HEAD";
	int r = ask(folder, WORDS("merge-base", older, has_new ? ids->names[SIDE_NEW] : "HEAD"),
		    &ids->names[SIDE_OLD], error);

	if (r != -EPROTO)
		return r;
	return error_set(error, -ENOENT,
			 "git finds no commit that %s and %s have in common; %s%s'--diff %s..%s' "
			 "compares them directly",
			 old_name, new_name, is_shallow(folder) ? SHALLOW_ADVICE : "",
			 is_shallow(folder) ? ". " : "", old_name, new_name);
}

static int add_untracked(struct patch *patch, const char *folder, const char *prefix,
			 struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess git = {0};
	int r = run_git(&git, folder, WORDS("ls-files", "--others", "--exclude-standard", "-z"),
			error);

	for (size_t at = 0; r == 0 && at < git.output.size;) {
		_cleanup_(patch_file_deinit) struct patch_file file = {.is_untracked = true};
		const char *name = (char *)git.output.data + at;

		file.paths[SIDE_NEW] = text_format("%s%s", prefix, name);
		if (!file.paths[SIDE_NEW] || patch_add_file(patch, &file) < 0)
			return error_no_memory(error);
		at += strlen(name) + 1;
	}
	return r;
}

/* git puts a prefix before each path, except those of a rename. So it is added here. */
static int add_prefix(struct patch_file *file, const char *prefix)
{
	for (int side = 0; side < SIDES; side++) {
		if (!file->paths[side])
			continue;

		char *path = text_format("%s%s", prefix, file->paths[side]);

		if (!path)
			return -ENOMEM;
		free(TAKE(file->paths[side], path));
	}
	return 0;
}

static int add_tracked(struct patch *patch, const char *folder, const struct comparison *comparison,
		       struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess git = {0};
	size_t first = patch->file_count;
	/* Without --text, an attribute could hide a source's lines. The parser knows binary files.
	 */
	int r = run_git(&git, folder,
			WORDS(comparison->newer ? "diff-tree" : "diff-index", "--patch", "-r",
			      ALL_CONTEXT, "--text", "--find-renames", "-l0", "--indent-heuristic",
			      "--ignore-submodules=none", comparison->older,
			      comparison->newer ? comparison->newer : "--",
			      comparison->newer ? "--" : NULL),
			error);

	if (r == 0)
		r = unified_parse(patch, &git.output, "git's diff", error);
	for (size_t i = first; r == 0 && i < patch->file_count; i++) {
		patch->files[i].is_whole |= patch->files[i].line_count != 0;
		if (add_prefix(&patch->files[i], comparison->prefix) < 0)
			return error_no_memory(error);
	}
	return r;
}

static int compare(struct patch *patch, const struct comparison *comparison, struct error *error);

/* The commit that a submodule's line names, to free(); or NULL. */
static char *read_commit(const struct patch_line *line)
{
	if (!text_starts_with(line->text, SUBMODULE_LINE))
		return NULL;

	const char *id = line->text + strlen(SUBMODULE_LINE);

	return strndup(id, strspn(id, "0123456789abcdef"));
}

/* Adds the change inside the submodule at `index`. Returns whether git could give that. */
static bool enter_submodule(struct patch *patch, size_t index, const struct comparison *outer)
{
	const struct patch_file *file = &patch->files[index];
	size_t count = patch->file_count;
	struct error ignored;

	if (!file->paths[SIDE_OLD] || !file->paths[SIDE_NEW] || file->line_count != SIDES)
		return false;

	_cleanup_free_ char *older = read_commit(&file->lines[SIDE_OLD]);
	_cleanup_free_ char *newer = read_commit(&file->lines[SIDE_NEW]);
	_cleanup_free_ char *prefix = text_format("%s/", file->paths[SIDE_NEW]);
	_cleanup_free_ char *link = text_format("%s/%s/.git", outer->top, file->paths[SIDE_NEW]);
	struct comparison inner = {outer->top, prefix, older, outer->newer ? newer : NULL};

	if (older && newer && prefix && link && access(link, F_OK) == 0 &&
	    compare(patch, &inner, &ignored) == 0)
		return true;
	while (patch->file_count > count)
		patch_remove_file(patch, patch->file_count - 1);
	return false;
}

static int compare(struct patch *patch, const struct comparison *comparison, struct error *error)
{
	_cleanup_free_ char *folder = text_format("%s/%s", comparison->top, comparison->prefix);
	size_t first = patch->file_count;

	if (!folder)
		return error_no_memory(error);

	int r = add_tracked(patch, folder, comparison, error);

	for (size_t i = patch->file_count; r == 0 && i-- > first;)
		if (patch->files[i].is_submodule && enter_submodule(patch, i, comparison))
			patch_remove_file(patch, i);
	if (r < 0 || comparison->newer)
		return r;
	return add_untracked(patch, folder, comparison->prefix, error);
}

int git_read_change(struct patch *patch, const char *folder, const char *text, char **top,
		    struct error *error)
{
	_cleanup_(range_deinit) struct range range = {0};
	_cleanup_(range_deinit) struct range ids = {0};
	int r = ask(folder, WORDS("rev-parse", "--show-toplevel"), top, error);

	if (r < 0)
		return error_set(error, r, "'%s' is not a file, and cannot be a revision: %s", text,
				 error->text);
	if (range_init(&range, text) < 0)
		return error_no_memory(error);
	r = resolve_range(folder, &range, &ids, error);
	if (r == 0 && range.starts_at_fork)
		r = go_to_fork(folder, &range, &ids, error);
	if (r < 0)
		return r;
	return compare(patch,
		       &(struct comparison){*top, "", ids.names[SIDE_OLD], ids.names[SIDE_NEW]},
		       error);
}
