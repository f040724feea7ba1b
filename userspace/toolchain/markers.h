/*
 * The words with which a source excludes some of its code from coverage, as lcov and gcovr define
 * them: LCOV_EXCL_LINE, GCOVR_EXCL_BR_START and so on. As for those tools, a marker counts wherever
 * it stands in a line, so no language's comments need be known. report/exclusions.h applies them.
 */
#pragma once

#include "base/json.h"

#define MARKER_MAX_WORD 32

/* What a marker excludes. */
enum marker_scope {
	MARKER_ALL,
	MARKER_BRANCHES,	   /* and MC/DC conditions */
	MARKER_EXCEPTION_BRANCHES, /* only those that a thrown exception takes */
	MARKER_SCOPES
};

/* Where it does so. */
enum marker_form {
	MARKER_LINE,
	MARKER_START,
	MARKER_STOP,
	/* A function that begins from this line to line `numbers[0]`, which has its first brace. */
	MARKER_FUNCTION,
	/* The branches that lead to this line. */
	MARKER_SOURCE,
	/* The branches here that were not taken, if those are `numbers[0]` of `numbers[1]`. */
	MARKER_WITHOUT_HIT,
};

struct marker {
	uint32_t line;
	enum marker_scope scope;
	enum marker_form form;
	uint32_t numbers[2];
	char word[MARKER_MAX_WORD];
};

/* In the order of the source. Start it zeroed. */
struct markers {
	struct marker *items;
	size_t count;
	size_t capacity;
};

void markers_deinit(struct markers *markers);

/*
 * Appends the markers of a source, whose `size` bytes are followed by a NUL. Any encoding will do
 * in which ASCII is itself. `path` only tells the language. 0 or -ENOMEM.
 */
int markers_scan(struct markers *markers, const char *path, const char *text, size_t size);

/* Appends all of `others`. 0 or -ENOMEM. */
int markers_copy(struct markers *markers, const struct markers *others);
bool markers_are_equal(const struct markers *a, const struct markers *b);
/* Drops each marker that `others` does not have too. */
void markers_keep_common(struct markers *markers, const struct markers *others);

/* Adds the array `key` to `object`. False when out of memory. */
bool markers_to_json(const struct markers *markers, json_object *object, const char *key);
/* Appends the markers of the array `key`, if there is one. 0, -EBADMSG or -ENOMEM. */
int markers_from_json(struct markers *markers, json_object *object, const char *key);
