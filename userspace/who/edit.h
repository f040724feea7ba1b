/* One place where the tokens of a source's two sides differ, and the spots for it in a function. */
#pragma once

#include "syntax/definitions.h"
#include "who/question.h"

/* The tokens from `first` up to, but without, `end`. If there are none, the point before `first`.
 */
struct edit_side {
	const struct definitions *source;
	size_t first, end;
};

struct edit {
	struct edit_side ran;	/* in the version that the run is of */
	struct edit_side other; /* in the other version */
	uint32_t line;		/* for messages */
};

/* The function whose body has all of `side`, or NULL. */
const struct definition *edit_find_body(const struct edit_side *side);
/* A spot that any test reaches which runs a part of `function`, on the side that ran. */
struct spot edit_whole_function(const struct edit *edit, const struct definition *function);
/* Adds the spots for an edit that lies in a function's body on both sides. 0 or -ENOMEM. */
int edit_add_spots(const struct edit *edit, struct spots *spots);

static inline struct line_range edit_lines(const struct tokens *tokens, size_t first, size_t last)
{
	return (struct line_range){tokens->items[first].line, tokens->items[last].line};
}
