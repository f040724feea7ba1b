#include "who/doubts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"

const struct doubt_words DOUBT_WORDS[DOUBT_KINDS] = {
	[DOUBT_DIRECTIVE] = {"macro", "a macro or another directive of the preprocessor"},
	[DOUBT_DECLARATION] = {"declaration", "data, a type or a declaration outside any function"},
	[DOUBT_COMPILE_TIME] = {"compile-time", "a function that the compiler itself can run"},
	[DOUBT_SIGNATURE] = {"signature", "a function's heading, which can change who calls it"},
	[DOUBT_DOCTEST] = {"doctest", "an example in a comment, which is a test"},
	[DOUBT_OTHER_FUNCTION] = {"other-function",
				  "a function that the run's side lacks, and that may override "
				  "another or be a test"},
	[DOUBT_NO_CODE] = {"no-code", "no program of the run has code for this function"},
	[DOUBT_INLINED] =
		{"inlined",
		 "GCC has inlined this function, so some calls may have no counts; build with -O0"},
	[DOUBT_UNBALANCED] = {"unbalanced",
			      "its brackets do not pair up, so its functions are not known"},
	[DOUBT_NO_TEXT] = {"no-text",
			   "the lines of this source are not at hand, or end in a CR alone"},
	[DOUBT_OTHER_VERSION] = {"other-version", "the run is of another version of this source"},
	[DOUBT_UNLABELLED] = {"unlabelled", "this code also ran without a label"},
	[DOUBT_NEW_FILE] = {"new-file", "a new source, which the run does not have"},
	[DOUBT_DELETED_FILE] = {"deleted-file", "a deleted source, which the run does not have"},
	[DOUBT_NOT_IN_RUN] = {"not-in-run", "a header or source with no code in the run"},
	[DOUBT_BUILD_FILE] = {"build-file", "a build file"},
	[DOUBT_SUBMODULE] = {"submodule", "a submodule whose changes are not at hand"},
	[DOUBT_OTHER_FILE] = {"other-file", "not a source: it may be a test's script or data"},
	[DOUBT_INCOMPLETE] = {"incomplete", "its labels lack some counts"},
};

void doubts_deinit(struct doubts *doubts)
{
	free(doubts->items);
}

int doubts_add(struct doubts *doubts, enum doubt_kind kind, const char *path, uint32_t line)
{
	if (ARRAY_RESERVE(doubts->items, doubts->capacity, doubts->count + 1) < 0)
		return -ENOMEM;
	doubts->items[doubts->count++] = (struct doubt){kind, path, line};
	return 0;
}

static int compare(const void *left, const void *right)
{
	const struct doubt *a = left, *b = right;
	int order = strcmp(a->path, b->path);

	if (order)
		return order;
	return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->kind, b->kind);
}

void doubts_sort(struct doubts *doubts)
{
	size_t kept = 1;

	if (!doubts->count)
		return;
	qsort(doubts->items, doubts->count, sizeof(*doubts->items), compare);
	for (size_t i = 1; i < doubts->count; i++)
		if (compare(&doubts->items[kept - 1], &doubts->items[i]) != 0)
			doubts->items[kept++] = doubts->items[i];
	doubts->count = kept;
}
