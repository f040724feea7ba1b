#include "diff/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "diff/line_endings.h"

#define CONTEXT_LINES 3

void patch_file_deinit(struct patch_file *file)
{
	free(file->paths[SIDE_OLD]);
	free(file->paths[SIDE_NEW]);
	free(file->lines);
	free(file->hunks);
	free(file->source);
	*file = (struct patch_file){0};
}

void patch_deinit(struct patch *patch)
{
	for (size_t i = 0; i < patch->file_count; i++)
		patch_file_deinit(&patch->files[i]);
	for (size_t i = 0; i < patch->text_count; i++)
		free(patch->texts[i]);
	free(patch->files);
	free(patch->texts);
}

int patch_add_file(struct patch *patch, struct patch_file *file)
{
	if (ARRAY_RESERVE(patch->files, patch->file_capacity, patch->file_count + 1) < 0)
		return -ENOMEM;
	patch->files[patch->file_count++] = TAKE(*file, (struct patch_file){0});
	return 0;
}

void patch_remove_file(struct patch *patch, size_t index)
{
	struct patch_file *file = &patch->files[index];

	patch_file_deinit(file);
	memmove(file, file + 1, (--patch->file_count - index) * sizeof(*file));
}

int patch_keep_text(struct patch *patch, void *text)
{
	if (ARRAY_RESERVE(patch->texts, patch->text_capacity, patch->text_count + 1) < 0) {
		free(text);
		return -ENOMEM;
	}
	patch->texts[patch->text_count++] = text;
	return 0;
}

int patch_file_add_line(struct patch_file *file, struct patch_line line)
{
	if (ARRAY_RESERVE(file->lines, file->line_capacity, file->line_count + 1) < 0)
		return -ENOMEM;
	file->lines[file->line_count++] = line;
	return 0;
}

/* Adds the line at `index` to the last hunk, or begins a hunk with it. */
static int add_to_hunks(struct patch_file *file, size_t index)
{
	const struct patch_line *line = &file->lines[index];
	struct patch_hunk *last = file->hunk_count ? &file->hunks[file->hunk_count - 1] : NULL;

	if (last && last->lines + last->count == line && patch_line_follows(line - 1, line)) {
		last->count++;
		return 0;
	}
	if (ARRAY_RESERVE(file->hunks, file->hunk_capacity, file->hunk_count + 1) < 0)
		return -ENOMEM;
	file->hunks[file->hunk_count++] = (struct patch_hunk){line, 1};
	return 0;
}

static int find_hunks(struct patch_file *file)
{
	size_t next = 0; /* the first line that is in no hunk yet */

	file->hunk_count = 0;
	for (size_t i = 0; i < file->line_count; i++) {
		if (file->lines[i].kind == PATCH_CONTEXT)
			continue;
		next = MAX(next, i - MIN(i, CONTEXT_LINES));
		for (; next <= i + CONTEXT_LINES && next < file->line_count; next++)
			if (add_to_hunks(file, next) < 0)
				return -ENOMEM;
	}
	return 0;
}

int patch_file_finish(struct patch_file *file, bool rematch)
{
	if (line_endings_ignore(file, rematch) < 0)
		return -ENOMEM;
	return find_hunks(file);
}

static uint32_t digest_of(const struct patch_line *line)
{
	return digest_of_line(line->text, strlen(line->text));
}

static void compare_lines(struct patch_hunk hunk, enum patch_side side,
			  const struct digests *version, struct patch_fit *fit)
{
	for (size_t i = 0; i < hunk.count; i++) {
		const struct patch_line *line = &hunk.lines[i];
		uint32_t number = line->numbers[side];
		bool is_on = patch_line_is_on(line, side);
		/* A line of the other side alone shows only that the lines before it exist. */
		bool is_equal = number - !is_on <= version->count &&
				(!is_on || version->items[number - 1] == digest_of(line));

		fit->equal_lines += is_on && is_equal;
		if (!is_equal && !fit->first_difference)
			fit->first_difference = number;
	}
}

struct patch_fit patch_file_fit(const struct patch_file *file, enum patch_side side,
				const struct digests *version, bool wholly)
{
	struct patch_fit fit = {.first_difference = file->paths[side] ? 0 : 1};

	if (wholly)
		compare_lines((struct patch_hunk){file->lines, file->line_count}, side, version,
			      &fit);
	for (size_t i = 0; !wholly && i < file->hunk_count; i++)
		compare_lines(file->hunks[i], side, version, &fit);
	if (wholly && file->is_whole && !fit.first_difference && fit.equal_lines < version->count)
		fit.first_difference = fit.equal_lines + 1;
	return fit;
}

unsigned patch_file_sides(const struct patch_file *file, const struct digests *version, bool wholly)
{
	struct patch_fit old = patch_file_fit(file, SIDE_OLD, version, wholly);
	struct patch_fit new = patch_file_fit(file, SIDE_NEW, version, wholly);
	bool is_old = !old.first_difference, is_new = !new.first_difference;

	/* Without context, any version agrees with the old side of an insertion. */
	if (is_old && is_new) {
		is_old = old.equal_lines >= new.equal_lines;
		is_new = new.equal_lines >= old.equal_lines;
	}
	return is_old << SIDE_OLD | is_new << SIDE_NEW;
}

int patch_file_digest(const struct patch_file *file, enum patch_side side, struct digests *out)
{
	for (size_t i = 0; i < file->line_count; i++)
		if (patch_line_is_on(&file->lines[i], side) &&
		    digests_add(out, digest_of(&file->lines[i])) < 0)
			return -ENOMEM;
	return 0;
}

/* Joins the lines of `file` with those of `text`, which is all of its `side`, into `whole`. */
static int join_lines(const struct patch_file *file, enum patch_side side, struct text_lines *text,
		      struct patch_file *whole)
{
	enum patch_line_kind unknown = file->paths[SIDE_OLD] ? PATCH_CONTEXT : PATCH_ADDED;
	uint32_t numbers[SIDES] = {1, 1};

	for (size_t known = 0;;) {
		bool is_known = known < file->line_count &&
				file->lines[known].numbers[side] == numbers[side];
		struct patch_line line = {.kind = unknown};

		if (is_known)
			line = file->lines[known++];
		if (patch_line_is_on(&line, side) && !text_lines_next(text, &line))
			return 0;
		patch_line_number(&line, numbers);
		if (patch_file_add_line(whole, line) < 0)
			return -ENOMEM;
	}
}

int patch_fill(struct patch *patch, struct patch_file *file, const char *path)
{
	_cleanup_(patch_file_deinit) struct patch_file whole = {0};
	_cleanup_(digests_deinit) struct digests version = {0};
	_cleanup_(buffer_deinit) struct buffer bytes = {0};

	if (file->is_whole || file->is_opaque || file->is_submodule)
		return 0;

	int r = file_read(AT_FDCWD, path, SOURCE_MAX_BYTES, &bytes);

	if (r < 0)
		return r == -ENOMEM ? r : 0;

	struct text_lines text = text_lines_make((char *)bytes.data, bytes.size);

	if (digests_add_text(&version, (char *)bytes.data, bytes.size) < 0)
		return -ENOMEM;

	unsigned sides = patch_file_sides(file, &version, true);

	if (!sides)
		return 0;
	if (patch_keep_text(patch, TAKE_PTR(bytes.data)) < 0 ||
	    join_lines(file, sides & 1 << SIDE_NEW ? SIDE_NEW : SIDE_OLD, &text, &whole) < 0)
		return -ENOMEM;
	patch_file_swap_lines(file, &whole);
	file->is_whole = true;
	return find_hunks(file);
}

void patch_file_swap_lines(struct patch_file *a, struct patch_file *b)
{
	a->lines = TAKE(b->lines, a->lines);
	a->line_count = TAKE(b->line_count, a->line_count);
	a->line_capacity = TAKE(b->line_capacity, a->line_capacity);
}
