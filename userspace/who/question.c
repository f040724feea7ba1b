#include "who/question.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "toolchain/source_path.h"

void question_deinit(struct question *question)
{
	for (size_t i = 0; i < question->file_count; i++) {
		free(question->files[i].path);
		free(question->files[i].tail);
		free(question->files[i].spots.items);
	}
	free(question->files);
}

static bool is_same_spot(const struct spot *a, const struct spot *b)
{
	return a->is_needed == b->is_needed && a->changed_line == b->changed_line &&
	       a->choice_count == b->choice_count &&
	       !memcmp(a->choices, b->choices, sizeof(a->choices)) &&
	       !memcmp(&a->scope, &b->scope, sizeof(a->scope));
}

int spots_add(struct spots *spots, struct spot spot)
{
	const struct spot *last = spots->count ? &spots->items[spots->count - 1] : NULL;

	/* An edit often leads to the same spot in several ways. */
	if (last && is_same_spot(last, &spot))
		return 0;
	if (ARRAY_RESERVE(spots->items, spots->capacity, spots->count + 1) < 0)
		return -ENOMEM;
	spots->items[spots->count++] = spot;
	return 0;
}

struct question_file *question_add_file(struct question *question, const char *path)
{
	if (ARRAY_RESERVE(question->files, question->file_capacity, question->file_count + 1) < 0)
		return NULL;

	struct question_file *file = &question->files[question->file_count++];

	*file = (struct question_file){.path = strdup(path)};
	return file->path ? file : NULL;
}

static int add_lines(struct question *question, const char *name, struct line_range lines,
		     struct error *error)
{
	_cleanup_free_ char *path = source_path_canonical(name);
	struct question_file *file = path ? question_add_file(question, path) : NULL;

	if (!file || !(file->tail = path_join(NULL, name)) ||
	    spots_add(&file->spots, (struct spot){{lines}, 1, .scope = lines}) < 0)
		return error_no_memory(error);
	return 0;
}

static int parse_lines(const char *text, struct line_range *lines, struct error *error)
{
	const char *dash = strchr(text, '-');
	_cleanup_free_ char *head = strndup(text, strcspn(text, "-"));
	uint64_t first, last;

	if (!head)
		return error_no_memory(error);
	if (text_to_u64(head, UINT32_MAX, &first) < 0 ||
	    text_to_u64(dash ? dash + 1 : head, UINT32_MAX, &last) < 0 || !first || last < first)
		return error_set(error, -EINVAL, "'%s' is not %s", text,
				 dash ? "a range of lines, such as 10-20" : "the number of a line");
	*lines = (struct line_range){first, last};
	return 0;
}

int question_parse(struct question *question, const char *text, struct error *error)
{
	const char *colon = strrchr(text, ':');
	struct line_range lines;

	if (!colon || colon == text || !isdigit((unsigned char)colon[1])) {
		/* Both are looked for, since "parse.cold" and "util.c:init" are functions. */
		question->function = text;
		return strpbrk(text, "./") ? add_lines(question, text, ALL_LINES, error) : 0;
	}

	_cleanup_free_ char *name = strndup(text, colon - text);
	int r = name ? parse_lines(colon + 1, &lines, error) : error_no_memory(error);

	if (r < 0)
		return r;
	return add_lines(question, name, lines, error);
}

static bool has_tail(struct source_display *display, const char *tail)
{
	if (path_has_tail(display->path, tail) || path_has_tail(display->recorded, tail))
		return true;
	/* JSON and the terminal each show some bytes of a name as '?'. */
	text_make_utf8(display->path);
	if (path_has_tail(display->path, tail))
		return true;
	text_make_printable(display->path);
	return path_has_tail(display->path, tail);
}

struct question_file *question_find_file(const struct question *question,
					 struct source_display *display)
{
	for (size_t i = 0; i < question->file_count; i++) {
		struct question_file *file = &question->files[i];

		if (!strcmp(display->path, file->path) ||
		    (file->tail && has_tail(display, file->tail)))
			return file;
	}
	return NULL;
}
