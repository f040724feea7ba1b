/*
 * Divides a source's tokens into functions, and all else that stands outside functions.
 *
 * Macros can defeat this. Data that is taken for a function has no counters, and a function that is
 * taken for data is not judged, so either mistake leads to a warning and not to a wrong answer.
 */
#pragma once

#include "syntax/tokens.h"

struct definition {
	size_t first, last; /* tokens */
	/* Of a function: its name, and the brace that opens its body. Otherwise NO_TOKEN. */
	size_t name, body;
};

/* Start it zeroed. */
struct definitions {
	struct tokens tokens;
	struct definition *items; /* in order; every token is in one */
	size_t count, capacity;
};

/* `file` must be whole. With unbalanced brackets, no function is found. 0 or -ENOMEM. */
int definitions_init(struct definitions *definitions, const struct patch_file *file,
		     enum patch_side side);
void definitions_deinit(struct definitions *definitions);

/* The definition that has this token, or NULL if there is no such token. */
const struct definition *definitions_at(const struct definitions *definitions, size_t token);

static inline bool definition_is_function(const struct definition *definition)
{
	return definition->body != NO_TOKEN;
}
