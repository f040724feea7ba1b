#include "toolchain/markers.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* A marker is a prefix, this, and a suffix. */
#define MIDDLE "_EXCL_"
#define MAX_SIGNATURE_BYTES 4096

static const char *const PREFIXES[] = {"LCOV", "GCOV", "GCOVR"};

static const struct {
	const char *text;
	enum marker_scope scope;
	enum marker_form form;
} SUFFIXES[] = {
	{"LINE", MARKER_ALL, MARKER_LINE},
	{"START", MARKER_ALL, MARKER_START},
	{"STOP", MARKER_ALL, MARKER_STOP},
	{"FUNCTION", MARKER_ALL, MARKER_FUNCTION},
	{"BR_LINE", MARKER_BRANCHES, MARKER_LINE},
	{"BR_START", MARKER_BRANCHES, MARKER_START},
	{"BR_STOP", MARKER_BRANCHES, MARKER_STOP},
	{"BR_FUNCTION", MARKER_BRANCHES, MARKER_FUNCTION},
	{"BR_SOURCE", MARKER_BRANCHES, MARKER_SOURCE},
	{"BR_WITHOUT_HIT", MARKER_BRANCHES, MARKER_WITHOUT_HIT},
	{"EXCEPTION_BR_LINE", MARKER_EXCEPTION_BRANCHES, MARKER_LINE},
	{"EXCEPTION_BR_START", MARKER_EXCEPTION_BRANCHES, MARKER_START},
	{"EXCEPTION_BR_STOP", MARKER_EXCEPTION_BRANCHES, MARKER_STOP},
};

/* A place in a source, which only moves forwards. */
struct position {
	const char *at;
	const char *line_start;
	uint32_t line;
	bool ends_lines_at_cr; /* C compilers take a lone CR for the end of a line; rustc does not
				*/
};

void markers_deinit(struct markers *markers)
{
	free(markers->items);
	*markers = (struct markers){0};
}

static int append(struct markers *markers, const struct marker *marker)
{
	if (ARRAY_RESERVE(markers->items, markers->capacity, markers->count + 1) < 0)
		return -ENOMEM;
	markers->items[markers->count++] = *marker;
	return 0;
}

/* Fills in the word, scope and form, if `middle` is part of a marker that begins after `start`. */
static bool read_word(const char *start, const char *middle, struct marker *marker)
{
	const char *prefix = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(PREFIXES); i++) {
		size_t length = strlen(PREFIXES[i]);

		if ((size_t)(middle - start) >= length &&
		    !memcmp(middle - length, PREFIXES[i], length))
			prefix = PREFIXES[i];
	}
	for (size_t i = 0; prefix && i < ARRAY_SIZE(SUFFIXES); i++) {
		if (!text_starts_with(middle + strlen(MIDDLE), SUFFIXES[i].text))
			continue;
		snprintf(marker->word, sizeof(marker->word), "%s" MIDDLE "%s", prefix,
			 SUFFIXES[i].text);
		marker->scope = SUFFIXES[i].scope;
		marker->form = SUFFIXES[i].form;
		return true;
	}
	return false;
}

static void advance(struct position *position, const char *to)
{
	for (const char *at = position->at; at < to; at++) {
		if (*at == '\n' || (*at == '\r' && at[1] != '\n' && position->ends_lines_at_cr)) {
			position->line++;
			position->line_start = at + 1;
		}
	}
	position->at = to;
}

/* The line of the brace that opens the definition on the line of `position`; or that line itself.
 */
static uint32_t line_of_body(struct position position)
{
	const char *start = position.line_start;
	size_t length = strnlen(start, MAX_SIGNATURE_BYTES);
	const char *brace = memchr(start, '{', length);

	/* A semicolon first means a declaration, and that the brace is another function's. */
	if (brace && brace > position.at && !memchr(start, ';', brace - start))
		advance(&position, brace);
	return position.line;
}

/* Reads ": 2/6". Leaves the numbers 0 if the text is anything else. */
static void read_share(const char *text, uint32_t numbers[2])
{
	char *slash;
	unsigned long missed = strtoul(text + strspn(text, ": \t"), &slash, 10);

	if (*slash != '/')
		return;
	numbers[0] = missed;
	numbers[1] = strtoul(slash + 1, NULL, 10);
}

int markers_scan(struct markers *markers, const char *path, const char *text, size_t size)
{
	struct position position = {text, text, 1, !text_ends_with(path, ".rs")};

	for (const char *at = text; (at = memmem(at, text + size - at, MIDDLE, strlen(MIDDLE)));
	     at++) {
		struct marker marker = {0};

		if (!read_word(text, at, &marker))
			continue;
		advance(&position, at);
		marker.line = position.line;
		if (marker.form == MARKER_FUNCTION)
			marker.numbers[0] = line_of_body(position);
		if (marker.form == MARKER_WITHOUT_HIT)
			read_share(at + strlen(strstr(marker.word, MIDDLE)), marker.numbers);
		if (append(markers, &marker) < 0)
			return -ENOMEM;
	}
	return 0;
}

int markers_copy(struct markers *markers, const struct markers *others)
{
	for (size_t i = 0; i < others->count; i++)
		if (append(markers, &others->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static bool is_same(const struct marker *a, const struct marker *b)
{
	return a->line == b->line && !strcmp(a->word, b->word) &&
	       !memcmp(a->numbers, b->numbers, sizeof(a->numbers));
}

bool markers_are_equal(const struct markers *a, const struct markers *b)
{
	for (size_t i = 0; i < MIN(a->count, b->count); i++)
		if (!is_same(&a->items[i], &b->items[i]))
			return false;
	return a->count == b->count;
}

void markers_keep_common(struct markers *markers, const struct markers *others)
{
	size_t kept = 0,
	       first = 0; /* `first` is the first of `others` that is not on an earlier line */

	for (size_t i = 0; i < markers->count; i++) {
		struct marker marker = markers->items[i];
		bool is_common = false;

		while (first < others->count && others->items[first].line < marker.line)
			first++;
		for (size_t at = first; at < others->count && others->items[at].line == marker.line;
		     at++)
			is_common |= is_same(&marker, &others->items[at]);
		if (is_common)
			markers->items[kept++] = marker;
	}
	markers->count = kept;
}

/* The members that hold `numbers`, where those are not 0. */
static const char *const NUMBER_KEYS[] = {"first", "second"};

bool markers_to_json(const struct markers *markers, json_object *object, const char *key)
{
	json_object *array = json_set_array(object, key);
	bool ok = array;

	for (size_t i = 0; ok && i < markers->count; i++) {
		const struct marker *marker = &markers->items[i];
		json_object *item = json_object_new_object();

		ok = json_append(array, item) && json_set_u64(item, "line", marker->line) &&
		     json_set_text(item, "word", marker->word);
		for (size_t at = 0; ok && at < ARRAY_SIZE(NUMBER_KEYS); at++)
			ok = !marker->numbers[at] ||
			     json_set_u64(item, NUMBER_KEYS[at], marker->numbers[at]);
	}
	return ok;
}

int markers_from_json(struct markers *markers, json_object *object, const char *key)
{
	uint32_t last_line = 1;

	JSON_FOR_EACH(item, object, key) {
		const char *word = json_get_text(item, "word");
		const char *middle = word ? strstr(word, MIDDLE) : NULL;
		struct marker marker = {.line = json_get_u64(item, "line")};

		if (!middle || marker.line < last_line)
			return -EBADMSG;
		last_line = marker.line;
		for (size_t at = 0; at < ARRAY_SIZE(NUMBER_KEYS); at++)
			marker.numbers[at] = json_get_u64(item, NUMBER_KEYS[at]);
		/* A later release may know more words. */
		if (read_word(word, middle, &marker) && append(markers, &marker) < 0)
			return -ENOMEM;
	}
	return 0;
}
