#include "diff/unified.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "diff/header_names.h"
#include "diff/line_endings.h"
#include "diff/series.h"
#include "diff/utf16.h"

#define MAX_LINE_NUMBER (1 << 30)
#define MAX_STRIPPED_LINES 3

struct parser {
	struct patch *patch;
	const char *name;
	struct error *error;
	struct text_lines text;
	struct patch_line line; /* the line at hand; its text is NULL at the end */
	size_t earlier_files;	/* how many files of `patch` are from earlier commits */
	bool has_files;
};

static void advance(struct parser *parser)
{
	if (!text_lines_next(&parser->text, &parser->line))
		parser->line.text = NULL;
}

/* What follows `prefix` on the line at hand, or NULL if the line does not start with that. */
static const char *after(const struct parser *parser, const char *prefix)
{
	const char *text = parser->line.text;

	return text && text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool is_at(const struct parser *parser, const char *pattern)
{
	return parser->line.text && fnmatch(pattern, parser->line.text, 0) == 0;
}

static int fail(const struct parser *parser, const char *what)
{
	return error_set(parser->error, -EBADMSG, "%s, line %zu: %s", parser->name,
			 parser->text.number, what);
}

/* Reads "START" or "START,COUNT" after `sign`, and sets *start to the side's next line. */
static bool read_range(const char **at, const char *sign, uint32_t *start, uint32_t *count)
{
	unsigned long first, length = 1;
	char *end;

	if (!text_starts_with(*at, sign))
		return false;
	first = strtoul(*at + strlen(sign), &end, 10);
	if (*end == ',')
		length = strtoul(end + 1, &end, 10);
	*at = end;
	*start = first + !length;
	*count = length;
	return first < MAX_LINE_NUMBER && length < MAX_LINE_NUMBER && *start;
}

/* Whether a hunk that starts at `numbers` leaves as many lines out on both sides. */
static bool continues(const struct patch_file *file, const uint32_t numbers[SIDES])
{
	uint32_t next[SIDES] = {1, 1};

	if (file->line_count) {
		struct patch_line last = file->lines[file->line_count - 1];

		memcpy(next, last.numbers, sizeof(next));
		patch_line_number(&last, next);
	}
	return numbers[SIDE_OLD] >= next[SIDE_OLD] &&
	       numbers[SIDE_OLD] - next[SIDE_OLD] == numbers[SIDE_NEW] - next[SIDE_NEW];
}

/* Reads the line at hand as one of a hunk that has `left` lines to go on each side. */
static int read_hunk_line(struct parser *parser, struct patch_file *file,
			  const uint32_t left[SIDES], struct patch_line *line)
{
	*line = parser->line;
	if (!line->text) {
		/* Editors strip blank lines from the end. The sources will show if that was it. */
		if (left[SIDE_OLD] != left[SIDE_NEW] || left[SIDE_OLD] > MAX_STRIPPED_LINES)
			return fail(parser, "the diff is cut short in the middle of a hunk");
		file->is_cut_short = true;
		line->text = "";
	}
	if (*line->text && !strchr(" +-", *line->text))
		return fail(parser, "this hunk has fewer lines than its header says; the diff is "
				    "cut short, or was edited");
	line->kind = PATCH_CONTEXT;
	if (*line->text == '+' || *line->text == '-')
		line->kind = *line->text == '+' ? PATCH_ADDED : PATCH_REMOVED;
	line->text += *line->text != 0;
	if (text_starts_with(line->text, BYTE_ORDER_MARK))
		line->text += strlen(BYTE_ORDER_MARK);
	file->is_opaque |= parser->text.has_nul;
	return 0;
}

static int read_hunk(struct parser *parser, struct patch_file *file)
{
	static const char wrong_count[] = "this hunk's lines are not as many as its header says";
	const char *at = parser->line.text;
	uint32_t numbers[SIDES], left[SIDES];

	if (!read_range(&at, "@@ -", &numbers[SIDE_OLD], &left[SIDE_OLD]) ||
	    !read_range(&at, " +", &numbers[SIDE_NEW], &left[SIDE_NEW]) ||
	    !text_starts_with(at, " @@"))
		return fail(parser, "this is not the header of a hunk");
	if (!continues(file, numbers))
		return fail(parser,
			    "this hunk's line numbers do not follow from the hunks before it");
	/* A line that starts with a backslash says "No newline at end of file". */
	for (advance(parser); left[SIDE_OLD] || left[SIDE_NEW] || after(parser, "\\");
	     advance(parser)) {
		struct patch_line line;

		if (after(parser, "\\"))
			continue;

		int r = read_hunk_line(parser, file, left, &line);

		if (r < 0)
			return r;
		for (int side = 0; side < SIDES; side++)
			if (patch_line_is_on(&line, side) && !left[side]--)
				return fail(parser, wrong_count);
		patch_line_number(&line, numbers);
		if (patch_file_add_line(file, line) < 0)
			return error_no_memory(parser->error);
	}
	/* Two dashes start the next header, or a mail's signature. */
	if (after(parser, "+") || (after(parser, "-") && !after(parser, "--")))
		return fail(parser, wrong_count);
	return 0;
}

static bool is_at_marked_names(const struct parser *parser)
{
	return after(parser, "--- ") && text_starts_with(parser->text.next, "+++ ");
}

/* Reads the lines after "diff --git". Returns whether they promise a change of content. */
static bool read_git_header(struct parser *parser, struct header_names *names,
			    struct patch_file *file)
{
	bool has_content = false;

	for (advance(parser);; advance(parser)) {
		if (after(parser, "rename from ") || after(parser, "copy from "))
			names->moved[SIDE_OLD] =
				strstr(parser->line.text, "from ") + strlen("from ");
		else if (after(parser, "rename to ") || after(parser, "copy to "))
			names->moved[SIDE_NEW] = strstr(parser->line.text, "to ") + strlen("to ");
		else if (after(parser, "new file mode "))
			names->is_absent[SIDE_OLD] = true;
		else if (after(parser, "deleted file mode "))
			names->is_absent[SIDE_NEW] = true;
		else if (after(parser, "index "))
			/* These are the names of an empty file, by SHA-1 and by SHA-256. */
			has_content =
				!is_at(parser, "*[ .]e69de*") && !is_at(parser, "*[ .]473a0*");
		else if (after(parser, "Binary file") || after(parser, "GIT binary patch"))
			file->is_opaque = true;
		else if (!is_at(parser, "*similarity index *") && !is_at(parser, "??? mode *"))
			return has_content && !file->is_opaque;
		file->is_copy |= after(parser, "copy ") != NULL;
	}
}

/* The earlier change that `file` builds on, or NULL. */
static struct patch_file *find_earlier(const struct parser *parser, const struct patch_file *file)
{
	const char *older = file->paths[SIDE_OLD], *newer = file->paths[SIDE_NEW];
	const char *name = older ? older : newer;
	bool is_moved = older && newer && strcmp(older, newer) != 0;
	/* Within one commit, the old name of a renamed file is a name from before the commit. */
	size_t count = is_moved || !newer ? parser->earlier_files : parser->patch->file_count;

	while (name && !file->is_copy && count--) {
		struct patch_file *earlier = &parser->patch->files[count];

		if (!older == !earlier->paths[SIDE_NEW] && !strcmp(patch_file_path(earlier), name))
			return earlier;
	}
	return NULL;
}

static int add_file(struct parser *parser, const struct header_names *names,
		    struct patch_file *file)
{
	int r = header_names_apply(names, file);

	if (r == -EBADMSG)
		return fail(parser, "the header before this line names no file");
	if (r < 0)
		return error_no_memory(parser->error);
	parser->has_files = true;
	if (file->is_opaque)
		file->line_count = 0;
	file->is_submodule = file->line_count && file->line_count <= SIDES &&
			     text_starts_with(file->lines->text, SUBMODULE_LINE);
	file->is_whole = !file->is_opaque && !(file->paths[SIDE_OLD] && file->paths[SIDE_NEW]);

	struct patch_file *earlier = find_earlier(parser, file);

	r = patch_file_finish(file, false);
	if (r == 0)
		r = earlier ? series_join(earlier, file) : patch_add_file(parser->patch, file);
	if (r == -EBADMSG)
		return error_set(
			parser->error, r,
			"%s changes %s twice, and the second change does not start from "
			"the first; give the commits oldest first, or one diff of them all",
			parser->name, patch_file_path(file));
	return r < 0 ? error_no_memory(parser->error) : 0;
}

static int read_file(struct parser *parser)
{
	_cleanup_(patch_file_deinit) struct patch_file file = {0};
	struct header_names names = {.git_line = after(parser, "diff --git ")};
	bool has_content = names.git_line && read_git_header(parser, &names, &file);

	if (is_at_marked_names(parser)) {
		names.marked[SIDE_OLD] = after(parser, "--- ");
		advance(parser);
		names.marked[SIDE_NEW] = after(parser, "+++ ");
		advance(parser);
		has_content = true;
	}
	if (has_content && !after(parser, "@@") && parser->text.next == parser->text.end)
		return fail(parser, "the diff is cut short after a file's header");
	/* `git diff --irreversible-delete` does not show what a deleted file had. */
	file.is_opaque |= has_content && !after(parser, "@@") && names.is_absent[SIDE_NEW];
	while (after(parser, "@@")) {
		int r = read_hunk(parser, &file);

		if (r < 0)
			return r;
	}
	return add_file(parser, &names, &file);
}

/* Reads GNU diff's "Binary files OLD and NEW differ", or "Only in FOLDER: NAME". */
static int read_mention(struct parser *parser)
{
	_cleanup_(patch_file_deinit) struct patch_file file = {.is_opaque = true};
	const char *binary = after(parser, "Binary files "), *only = after(parser, "Only in ");
	const char *middle = binary ? strstr(binary, " and ") : strstr(only, ": ");
	_cleanup_free_ char *older = NULL, *newer = NULL;

	if (binary) {
		const char *second = middle + strlen(" and ");

		older = strndup(binary, middle - binary);
		newer = strndup(second, strrchr(second, ' ') - second);
	} else {
		newer = text_format("%.*s/%s", (int)(middle - only), only, middle + strlen(": "));
		/* The folder that was compared is no part of the project's paths. */
		older = newer ? strdup(strchr(newer, '/') + 1) : NULL;
	}
	if (!older || !newer)
		return error_no_memory(parser->error);
	advance(parser);
	return add_file(parser, &(struct header_names){.marked = {older, newer}}, &file);
}

/* Steps over a line that belongs to no file. */
static int skip_line(struct parser *parser)
{
	/* This is the fixed date by which `git format-patch` starts each mail. */
	bool is_mail = is_at(parser, "From * Mon Sep 17 00:00:00 2001");

	if (after(parser, "diff --cc ") || after(parser, "diff --combined ") ||
	    after(parser, "@@@ "))
		return fail(parser,
			    "this is the combined diff of a merge; give the diff against one "
			    "parent, as from 'git diff HEAD^ HEAD'");
	if (after(parser, "\033["))
		return fail(parser, "the diff has colour codes; make it with --color=never");
	if (after(parser, "@@ -"))
		return fail(parser, "this hunk has no header that names its file");
	if (is_mail || after(parser, "commit ") || after(parser, "# HG changeset patch"))
		parser->earlier_files = parser->patch->file_count;
	/* A commit's message can quote a diff. */
	do
		advance(parser);
	while (is_mail && parser->line.text && !after(parser, "diff --"));
	return 0;
}

int unified_parse(struct patch *patch, struct buffer *text, const char *name, struct error *error)
{
	if (utf16_convert(text) < 0)
		return error_no_memory(error);
	if (text->size && !memchr(text->data, '\n', text->size))
		for (char *at = (char *)text->data; (at = strchr(at, '\r'));)
			*at = '\n';

	struct parser parser = {.patch = patch,
				.name = name,
				.error = error,
				.text = text_lines_make((char *)text->data, text->size)};
	const char *start = (char *)text->data;
	bool is_blank = strspn(start, BYTE_ORDER_MARK " \t\r\n") == text->size;
	int r = 0;

	if (patch_keep_text(patch, TAKE(*text, (struct buffer){0}).data) < 0)
		return error_no_memory(error);
	for (advance(&parser); r == 0 && parser.line.text;) {
		if (after(&parser, "diff --git ") || is_at_marked_names(&parser))
			r = read_file(&parser);
		else if (is_at(&parser, "Binary files ?* and ?* differ") ||
			 is_at(&parser, "Only in ?*: ?*"))
			r = read_mention(&parser);
		else
			r = skip_line(&parser);
	}
	if (r == 0 && !parser.has_files && !is_blank)
		return error_set(error, -EBADMSG,
				 "%s is not a unified diff, such as 'git diff' and 'diff -u' write",
				 name);
	return r;
}
