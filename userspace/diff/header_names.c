#include "diff/header_names.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

#define NO_FILE "/dev/null"
#define DATE_PATTERN " [12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9] [0-2][0-9]:*"

static bool is_octal(char character)
{
	return character >= '0' && character <= '7';
}

/* Undoes C's quoting in place, as git and GNU diff use it. `text` starts with the quote. */
static void unquote(char *text)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	char *out = text;

	for (const char *at = text + 1; *at && *at != '"'; at++) {
		if (*at != '\\' || !at[1]) {
			*out++ = *at;
		} else if (is_octal(at[1]) && is_octal(at[2]) && is_octal(at[3])) {
			*out++ = (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0');
			at += 3;
		} else {
			const char *letter = strchr(letters, *++at);

			*out++ = letter ? meanings[letter - letters] : *at;
		}
	}
	*out = 0;
}

/* The path that some bytes of a header stand for, to free(); or NULL. */
static char *read_path(const char *text, size_t length)
{
	_cleanup_free_ char *path = strndup(text, length);

	if (!path)
		return NULL;
	if (*path == '"')
		unquote(path);
	return path_join(NULL, path);
}

/* A time or a revision can follow the name, after a tab or the spaces that the tab has become. */
static size_t length_of_name(const char *text)
{
	size_t length = strcspn(text, "\t");

	for (const char *at = text; !text[length] && (at = strchr(at, ' ')); at++)
		if (fnmatch(DATE_PATTERN, at, 0) == 0)
			length = at - text;
	if (text[length] != '\t')
		while (length && text[length - 1] == ' ')
			length--;
	return length;
}

/* `diff -N` dates a missing file to the epoch, in local time. Subversion has words for it. */
static bool is_marked_absent(const char *text, const struct patch_file *file, enum patch_side side)
{
	const char *note = text + length_of_name(text);

	for (size_t i = 0; i < file->line_count; i++)
		if (patch_line_is_on(&file->lines[i], side))
			return false;
	return strstr(note, "1970-01-01") || strstr(note, "1969-12-31") ||
	       strstr(note, "(nonexistent)") || strstr(note, "(revision 0)");
}

/* Names with spaces are not quoted there, but without a rename both end in the same path. */
static int split_git_line(const char *line, char *paths[SIDES])
{
	size_t best = 0;

	for (const char *space = line; (space = strchr(space, ' ')); space++) {
		_cleanup_free_ char *old = read_path(line, space - line);
		_cleanup_free_ char *new = read_path(space + 1, strlen(space + 1));

		if (!old || !new)
			return -ENOMEM;
		if (paths[SIDE_OLD] && path_common_tail(old, new) <= best)
			continue;
		best = path_common_tail(old, new);
		old = TAKE(paths[SIDE_OLD], old);
		new = TAKE(paths[SIDE_NEW], new);
	}
	return paths[SIDE_OLD] ? 0 : -EBADMSG;
}

static void drop_first_component(char *path)
{
	const char *rest = strchr(path, '/') + 1;

	memmove(path, rest, strlen(rest) + 1);
}

/* Drops "a/" and "b/", or whichever pair git was told to use. */
static void drop_git_prefixes(char *paths[SIDES])
{
	const char *old = paths[SIDE_OLD], *new = paths[SIDE_NEW];

	if (!strchr(old, '/') || !strchr(new, '/') || !strncmp(old, new, strcspn(old, "/") + 1))
		return;
	drop_first_component(paths[SIDE_OLD]);
	drop_first_component(paths[SIDE_NEW]);
}

/*
 * Two names in a header need not mean a rename: old/a.c and new/a.c are one file, and so are
 * a.c.orig and a.c. This gives both sides the name that is more likely the project's.
 */
static int settle_on_one_name(struct patch_file *file)
{
	const char *old = file->paths[SIDE_OLD], *new = file->paths[SIDE_NEW];
	size_t tail = path_common_tail(old, new);
	enum patch_side kept = SIDE_NEW;

	if (!tail && text_starts_with(path_base_name(new), path_base_name(old)))
		kept = SIDE_OLD;
	else if (!tail && !text_starts_with(path_base_name(old), path_base_name(new)))
		return 0;
	for (size_t i = 0; tail && i < strlen(new) - tail; i++)
		file->prefix_depth += new[i] == '/';
	free(file->paths[patch_other_side(kept)]);
	file->paths[patch_other_side(kept)] = strdup(file->paths[kept]);
	return file->paths[patch_other_side(kept)] ? 0 : -ENOMEM;
}

static int read_both(const char *const texts[SIDES], char *paths[SIDES])
{
	for (int side = 0; side < SIDES; side++) {
		paths[side] = read_path(texts[side], length_of_name(texts[side]));
		if (!paths[side])
			return -ENOMEM;
	}
	return 0;
}

static int apply_marked(const struct header_names *names, struct patch_file *file)
{
	if (read_both(names->marked, file->paths) < 0)
		return -ENOMEM;
	for (int side = 0; side < SIDES; side++) {
		const char *other = file->paths[patch_other_side(side)];

		if (!strcmp(file->paths[side], NO_FILE)) {
			file->prefix_depth =
				text_starts_with(other, side == SIDE_OLD ? "b/" : "a/");
			return strcmp(other, NO_FILE) != 0 ? 0 : -EBADMSG;
		}
	}
	return settle_on_one_name(file);
}

static int apply_names(const struct header_names *names, struct patch_file *file)
{
	if (names->moved[SIDE_OLD] && names->moved[SIDE_NEW])
		return read_both(names->moved, file->paths);
	if (!names->git_line)
		return apply_marked(names, file);

	int r = split_git_line(names->git_line, file->paths);

	if (r < 0)
		return r;
	drop_git_prefixes(file->paths);
	return settle_on_one_name(file);
}

int header_names_apply(const struct header_names *names, struct patch_file *file)
{
	int r = apply_names(names, file);

	if (r < 0)
		return r;
	for (int side = 0; side < SIDES; side++) {
		const char *marked = names->marked[side];

		if (names->is_absent[side] || !strcmp(file->paths[side], NO_FILE) ||
		    (marked &&
		     (text_starts_with(marked, NO_FILE) || is_marked_absent(marked, file, side))))
			free(TAKE_PTR(file->paths[side]));
		else if (!*file->paths[side])
			return -EBADMSG;
	}
	return patch_file_path(file) ? 0 : -EBADMSG;
}
