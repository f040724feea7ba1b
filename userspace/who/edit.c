#include "who/edit.h"

#include "syntax/statements.h"

/* These return twice, with no stack to correct the counts that are derived after them. */
#define TWICE_RETURNING                                                                            \
	"setjmp _setjmp sigsetjmp __builtin_setjmp getcontext swapcontext clone SYS_clone "        \
	"SYS_fork"

/* These decide where a statement ends. */
#define SHAPING "; { } if else"

/* One side of an edit, with the statements of its function. */
struct body {
	const struct tokens *tokens;
	const struct definition *function;
	struct statements statements;
	size_t first, end;
};

static void body_deinit(struct body *body)
{
	statements_deinit(&body->statements);
}

static int body_init(struct body *body, const struct edit_side *side)
{
	*body = (struct body){&side->source->tokens, edit_find_body(side), .first = side->first,
			      .end = side->end};
	return statements_init(&body->statements, body->tokens, body->function);
}

const struct definition *edit_find_body(const struct edit_side *side)
{
	const struct definition *function = definitions_at(side->source, side->first);

	if (!function || !definition_is_function(function) || side->first <= function->body ||
	    side->end > function->last)
		return NULL;
	return function;
}

struct spot edit_whole_function(const struct edit *edit, const struct definition *function)
{
	return (struct spot){
		.scope = edit_lines(&edit->ran.source->tokens, function->first, function->last),
		.is_in_function = true,
		.is_needed = true,
		.changed_line = edit->line,
	};
}

static const struct statement *statement_at(const struct body *body, size_t token)
{
	return statements_at(&body->statements, token);
}

/*
 * Whether the edited tokens steer tests that never come to them: they open or close a block, or are
 * a label or an `else` of something outside the edit. On the side that ran, a whole label or `else`
 * does no harm, since the tests that it steers have come to it.
 */
static bool steers(const struct body *body, bool has_run)
{
	const struct tokens *tokens = body->tokens;
	bool has_if = false, has_switch = false;
	long depth = 0;

	for (size_t at = body->first; at < body->end; at++) {
		const struct statement *statement = statement_at(body, at);
		bool is_whole = statement->first >= body->first && statement->last < body->end;

		depth += token_is(tokens, at, "{") - token_is(tokens, at, "}");
		if (depth < 0 || tokens->items[at].in_directive ||
		    (statement->may_be_label && !(has_switch && depth)))
			return true;
		if (statement->kind == STATEMENT_LABEL && !(has_switch && depth) &&
		    !(has_run && is_whole && !token_is(tokens, at, "if")))
			return true;
		if (!depth && !has_if && token_is(tokens, at, "else catch") &&
		    !(has_run && token_is(tokens, body->end - 1, "; }")))
			return true;
		has_if |= !depth && token_is(tokens, at, "if try");
		has_switch |= token_is(tokens, at, "switch match");
	}
	return depth != 0;
}

static size_t next_shaping_token(const struct body *body, size_t at)
{
	while (at < body->end && !token_is(body->tokens, at, SHAPING))
		at++;
	return at;
}

/* Whether the edit may change which statement a head without braces governs, or its `else`. */
static bool regroups(const struct body *a, const struct body *b)
{
	if (!statement_at(a, a->first)->is_governed && !statement_at(b, b->first)->is_governed)
		return false;
	for (size_t x = a->first, y = b->first;; x++, y++) {
		x = next_shaping_token(a, x);
		y = next_shaping_token(b, y);
		if (x == a->end || y == b->end)
			return x != a->end || y != b->end;
		if (!token_equals(&a->tokens->items[x], &b->tokens->items[y]))
			return true;
	}
}

/* Whether the edit lies in a label, or adds to one. */
static bool is_inside_label(const struct body *body)
{
	const struct statement *statement = statement_at(body, body->first);

	return (statement->kind == STATEMENT_LABEL || statement->may_be_label) &&
	       body->first > statement->first;
}

/* Whether the edit lies in a type that the function defines. Its members serve all of the function.
 */
static bool is_in_local_type(const struct body *body)
{
	const struct token *tokens = body->tokens->items;

	for (size_t at = tokens[body->first].parent; at != body->function->body;
	     at = tokens[at].parent)
		if (token_is(body->tokens, at, "{") &&
		    token_is(body->tokens, statement_at(body, at)->first,
			     "class struct union enum typedef impl trait mod"))
			return true;
	return false;
}

/* After a `catch` that nothing can reach, clang shows the rest of the function as never run. */
static bool follows_catch(const struct body *body)
{
	return body->tokens->language == LANGUAGE_CXX &&
	       tokens_have(body->tokens, body->function->body, body->first, "catch");
}

static bool needs_whole_function(const struct body *ran, const struct body *other)
{
	return steers(ran, true) || steers(other, false) || regroups(ran, other) ||
	       is_inside_label(ran) || is_inside_label(other) || is_in_local_type(ran) ||
	       follows_catch(ran) ||
	       (ran->tokens->language != LANGUAGE_RUST &&
		tokens_have(ran->tokens, ran->function->body, ran->function->last,
			    TWICE_RETURNING));
}

static void add_choice(struct spot *spot, const struct body *body,
		       const struct statement *statement)
{
	spot->choices[spot->choice_count++] =
		edit_lines(body->tokens, statement->first, statement->last);
}

/* Adds the innermost block around `statement`, with its head. */
static void add_block(struct spot *spot, const struct body *body, const struct statement *statement)
{
	const struct tokens *tokens = body->tokens;
	size_t brace = tokens->items[statement->first].parent;

	while (!token_is(tokens, brace, "{"))
		brace = tokens->items[brace].parent;
	if (brace != body->function->body)
		spot->choices[spot->choice_count++] = edit_lines(
			tokens, statement_at(body, brace)->first, tokens->items[brace].partner);
}

/* Whether every test that runs `statement` shows in its lines. */
static bool is_sure(const struct statement *statement)
{
	return (statement->kind == STATEMENT_SIMPLE || statement->kind == STATEMENT_HEAD) &&
	       !statement->is_unsure;
}

/* The spot of the tests that come to the token `at`. `spot` has the function. */
static struct spot arrival(struct spot spot, const struct body *body, size_t at)
{
	const struct statement *statement = statement_at(body, at), *before = statement - 1;

	/* An `else` is come to from its `if`, and not from the statement before it. */
	bool follows = !token_is(body->tokens, statement->first, "else catch");

	if (is_sure(statement))
		add_choice(&spot, body, statement);
	if (follows && is_sure(before) && !before->is_governed)
		add_choice(&spot, body, before);
	add_block(&spot, body, statement);
	return spot;
}

/* Whether the edit changes a declaration, and does not just add or remove one. */
static bool is_in_declaration(const struct body *body)
{
	const struct statement *statement = statement_at(body, body->first);

	return statement->is_declaration &&
	       (body->first > statement->first || body->first < body->end);
}

/* Adds a spot for each statement in the edit that tests can come to other than from its start. */
static int add_later_statements(struct spot function, const struct body *ran, struct spots *spots)
{
	for (size_t at = ran->first; at < ran->end;) {
		const struct statement *statement = statement_at(ran, at);
		struct spot spot = function;

		at = statement->last + 1;
		if (statement->kind == STATEMENT_LABEL)
			spot = arrival(function, ran, at);
		else if (statement->is_declaration)
			add_block(&spot, ran, statement);
		else if (statement->first > ran->first &&
			 (at > ran->end || statement[-1].is_governed))
			spot = arrival(function, ran, statement->first);
		else
			continue;
		if (spots_add(spots, spot) < 0)
			return -ENOMEM;
	}
	return 0;
}

int edit_add_spots(const struct edit *edit, struct spots *spots)
{
	_cleanup_(body_deinit) struct body ran = {0};
	_cleanup_(body_deinit) struct body other = {0};

	if (body_init(&ran, &edit->ran) < 0 || body_init(&other, &edit->other) < 0)
		return -ENOMEM;

	struct spot function = edit_whole_function(edit, ran.function), spot = function;
	const struct statement *statement = statement_at(&ran, ran.first);

	if (needs_whole_function(&ran, &other))
		return spots_add(spots, function);
	if (is_in_declaration(&ran) || is_in_declaration(&other))
		add_block(&spot, &ran, statement);
	else
		spot = arrival(function, &ran, ran.first);

	/* Falling into a label that only this side has makes no difference, unless it is replaced.
	 */
	bool is_bypassed = statement->kind == STATEMENT_LABEL && other.first == other.end;

	if (!is_bypassed && spots_add(spots, spot) < 0)
		return -ENOMEM;
	return add_later_statements(function, &ran, spots);
}
