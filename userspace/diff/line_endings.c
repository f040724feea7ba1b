#include "diff/line_endings.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "diff/line_map.h"

struct text_lines text_lines_make(char *text, size_t size)
{
	size_t mark = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	/* A mark alone is still a line, as it is to git. */
	return (struct text_lines){.next = text + (mark < size ? mark : 0), .end = text + size};
}

bool text_lines_next(struct text_lines *lines, struct patch_line *line)
{
	char *start = lines->next;

	if (start == lines->end)
		return false;

	char *newline = memchr(start, '\n', lines->end - start);
	char *end = newline ? newline : lines->end;

	lines->next = newline ? newline + 1 : lines->end;
	lines->number++;
	line->had_return = false;
	for (; end > start && end[-1] == '\r'; end--)
		line->had_return = true;
	lines->has_nul = memchr(start, 0, end - start);
	*end = 0;
	line->text = start;
	return true;
}

bool line_endings_are_ambiguous(const struct patch_file *file)
{
	for (size_t i = 0; i < file->line_count; i++)
		if (strchr(file->lines[i].text, '\r'))
			return true;
	return false;
}

/*
 * Whether some lines may have been replaced by their equals. Other stretches keep the shape that
 * their diff gave them, so that a report counts the lines that a reviewer sees.
 */
static bool is_suspect(const struct patch_line *lines, size_t count)
{
	bool has_ending[2] = {0};

	for (size_t at = 0; at < count;) {
		size_t removed = at;

		while (at < count && lines[at].kind == PATCH_REMOVED)
			has_ending[lines[at++].had_return] = true;

		size_t added = at;

		while (at < count && lines[at].kind == PATCH_ADDED)
			has_ending[lines[at++].had_return] = true;
		if (removed < added && added < at &&
		    (!strcmp(lines[removed].text, lines[added].text) ||
		     !strcmp(lines[added - 1].text, lines[at - 1].text)))
			return true;
		at += at == removed;
	}
	return has_ending[false] && has_ending[true];
}

/* The lines of one side of a stretch. */
struct stretch_side {
	struct patch_line *lines;
	struct digests digests;
};

static void side_deinit(struct stretch_side *side)
{
	free(side->lines);
	digests_deinit(&side->digests);
}

static int side_init(struct stretch_side *out, const struct patch_line *lines, size_t count,
		     enum patch_side side)
{
	out->lines = calloc(count, sizeof(*lines));
	if (!out->lines)
		return -ENOMEM;
	for (const struct patch_line *line = lines; line < lines + count; line++) {
		if (!patch_line_is_on(line, side))
			continue;
		out->lines[out->digests.count] = *line;
		/* Unlike a line's digest, this sees a change of white space. */
		if (digests_add(&out->digests,
				crc32(0, (const Bytef *)line->text, strlen(line->text))) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Matches the two sides of a stretch anew, and appends the result to `out`. */
static int rematch_stretch(const struct patch_line *lines, size_t count, struct patch_file *out)
{
	_cleanup_(side_deinit) struct stretch_side old = {0};
	_cleanup_(side_deinit) struct stretch_side new = {0};
	_cleanup_(line_map_deinit) struct line_map map = {0};
	uint32_t numbers[SIDES] = {lines->numbers[SIDE_OLD], lines->numbers[SIDE_NEW]};

	if (side_init(&old, lines, count, SIDE_OLD) < 0 ||
	    side_init(&new, lines, count, SIDE_NEW) < 0 ||
	    line_map_match(&map, &old.digests, &new.digests) < 0)
		return -ENOMEM;
	for (size_t x = 0, y = 0; x < old.digests.count || y < new.digests.count;) {
		uint32_t match = line_map_get(&map, x + 1);
		struct patch_line line;

		if (x < old.digests.count &&
		    (!match ||
		     (match == y + 1 && strcmp(old.lines[x].text, new.lines[y].text) != 0))) {
			line = old.lines[x++];
			line.kind = PATCH_REMOVED;
		} else {
			line = new.lines[y++];
			line.kind = match == y ? PATCH_CONTEXT : PATCH_ADDED;
			x += match == y;
		}
		patch_line_number(&line, numbers);
		if (patch_file_add_line(out, line) < 0)
			return -ENOMEM;
	}
	return 0;
}

int line_endings_ignore(struct patch_file *file, bool rematch)
{
	_cleanup_(patch_file_deinit) struct patch_file out = {0};
	const struct patch_line *lines = file->lines;
	int r = 0;

	/* A stretch is a run of lines with no unknown ones between them. */
	for (size_t first = 0, end = 0; r == 0 && first < file->line_count; first = end) {
		do
			end++;
		while (end < file->line_count && patch_line_follows(&lines[end - 1], &lines[end]));
		if (rematch || is_suspect(lines + first, end - first))
			r = rematch_stretch(lines + first, end - first, &out);
		else
			for (size_t i = first; r == 0 && i < end; i++)
				r = patch_file_add_line(&out, lines[i]);
	}
	if (r == 0)
		patch_file_swap_lines(file, &out);
	return r;
}
