/*
 * The tokens of one side of a changed source in C, C++ or Rust, without comments and white space.
 *
 * Nothing is preprocessed. The tokens only have to show which lines are code, and where functions
 * and statements begin and end.
 */
#pragma once

#include <string.h>

#include "diff/patch.h"

#define NO_TOKEN SIZE_MAX

enum language {
	LANGUAGE_NONE,
	LANGUAGE_C,
	LANGUAGE_CXX, /* and any header, since that may be either */
	LANGUAGE_RUST,
};

enum token_kind {
	TOKEN_WORD, /* a name, a keyword or a number */
	TOKEN_TEXT, /* one line's part of a string, or a character in quotes */
	TOKEN_SIGN,
};

struct token {
	const char *text;
	size_t length;
	size_t row; /* the index of its line among the file's `lines` */
	/* Of a bracket, the one that matches it. Of any token, the bracket that it lies in. */
	size_t partner, parent;
	uint32_t line;
	enum token_kind kind;
	int8_t nesting; /* 1 for an opening bracket, and -1 for a closing one */
	bool in_directive;
	bool is_glued; /* a space before it would change its meaning, as in `--` */
};

/* Start it zeroed. */
struct tokens {
	struct token *items;
	size_t count, capacity;
	enum language language;
	bool is_unbalanced; /* the brackets do not pair up, so `partner` and `parent` mean nothing
			     */
};

/* By the ending of the file's name. */
enum language language_of(const char *path);

/* `file` must be whole, and outlive the tokens. 0 or -ENOMEM. */
int tokens_init(struct tokens *tokens, const struct patch_file *file, enum patch_side side);
void tokens_deinit(struct tokens *tokens);

/* Whether there is a token at `at`, and it is one of `words`, which spaces divide. */
bool token_is(const struct tokens *tokens, size_t at, const char *words);
/* Whether any token from `first` up to, but without, `end` is one of `words`. */
bool tokens_have(const struct tokens *tokens, size_t first, size_t end, const char *words);

static inline bool token_equals(const struct token *a, const struct token *b)
{
	return a->length == b->length && a->kind == b->kind && a->is_glued == b->is_glued &&
	       a->in_directive == b->in_directive && !memcmp(a->text, b->text, a->length);
}
