/*
 * Divides a function's body into pieces that run as one, however many lines they have: a simple
 * statement, the head of an `if` or a loop, a label. They follow each other, and do not nest.
 */
#pragma once

#include "syntax/definitions.h"

enum statement_kind {
	STATEMENT_SIMPLE,
	STATEMENT_HEAD,	 /* `if (a)`, `else`, or anything up to a block's `{`, with that brace */
	STATEMENT_LABEL, /* `case 1:`, `out:`, or the pattern of an arm with its `=>` */
	STATEMENT_END,	 /* a block's `}` */
	STATEMENT_DIRECTIVE,
};

struct statement {
	size_t first, last; /* tokens */
	enum statement_kind kind;
	bool is_governed; /* it is the body of the head before it, without braces */
	/* Its lines need not count each time that it is reached, as with `for (;; i++)`. */
	bool is_unsure;
	/* It starts with a macro that may stand for a `case`. */
	bool may_be_label;
	/* It has its effect wherever its name is used, and not where it stands. */
	bool is_declaration;
};

/* Start it zeroed. */
struct statements {
	/* From the function's opening brace, which is a head, to its closing one. */
	struct statement *items;
	size_t count, capacity;
};

/* 0 or -ENOMEM. */
int statements_init(struct statements *statements, const struct tokens *tokens,
		    const struct definition *function);
void statements_deinit(struct statements *statements);

/* The statement that has this token of the body. */
const struct statement *statements_at(const struct statements *statements, size_t token);
