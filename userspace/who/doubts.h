/* The reasons why an answer of `who --diff` may lack a test. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum doubt_kind {
	DOUBT_DIRECTIVE,
	DOUBT_DECLARATION,
	DOUBT_COMPILE_TIME,
	DOUBT_SIGNATURE,
	DOUBT_DOCTEST,
	DOUBT_OTHER_FUNCTION,
	DOUBT_NO_CODE,
	DOUBT_INLINED,
	DOUBT_UNBALANCED,
	DOUBT_NO_TEXT,
	DOUBT_OTHER_VERSION,
	DOUBT_UNLABELLED,
	DOUBT_NEW_FILE,
	DOUBT_DELETED_FILE,
	DOUBT_NOT_IN_RUN,
	DOUBT_BUILD_FILE,
	DOUBT_SUBMODULE,
	DOUBT_OTHER_FILE,
	DOUBT_INCOMPLETE,
	DOUBT_KINDS
};

struct doubt_words {
	const char *id; /* stable, for scripts */
	const char *text;
};

extern const struct doubt_words DOUBT_WORDS[DOUBT_KINDS];

struct doubt {
	enum doubt_kind kind;
	const char *path; /* borrowed */
	uint32_t line;	  /* as in the new side, if the file has one; 0 for the whole file */
};

/* Start it zeroed. */
struct doubts {
	struct doubt *items;
	size_t count, capacity;
};

void doubts_deinit(struct doubts *doubts);
/* 0 or -ENOMEM. */
int doubts_add(struct doubts *doubts, enum doubt_kind kind, const char *path, uint32_t line);
/* Sorts them by their place, and drops repeats. */
void doubts_sort(struct doubts *doubts);
