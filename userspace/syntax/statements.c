#include "syntax/statements.h"

#include <ctype.h>
#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"

#define NOT_TYPES "return goto delete throw co_return co_await co_yield"

static bool is_brace(const struct tokens *tokens, size_t at, const char *brace)
{
	return token_is(tokens, at, brace) && tokens->items[at].nesting;
}

/* Whether a token stands in a block itself, and not in parentheses there. */
static bool is_in_block(const struct tokens *tokens, size_t at)
{
	return !tokens->items[at].in_directive && token_is(tokens, tokens->items[at].parent, "{");
}

/* Finds `sign` from `at` on, outside brackets and before any of `stops`; or else NO_TOKEN. */
static size_t find_ahead(const struct tokens *tokens, size_t at, const char *sign,
			 const char *stops)
{
	for (; tokens->items[at].nesting >= 0 && !token_is(tokens, at, stops); at++) {
		if (token_is(tokens, at, sign))
			return at;
		if (tokens->items[at].nesting)
			at = tokens->items[at].partner;
	}
	return NO_TOKEN;
}

/* The last token of the label that starts at `first`, or NO_TOKEN if none does. */
static size_t find_label(const struct tokens *tokens, size_t first, const struct statement *before)
{
	if (tokens->language == LANGUAGE_RUST) {
		/* An arm's block needs no comma, so the search would run on into the next arm. */
		if (before->kind == STATEMENT_LABEL || token_is(tokens, first, "else"))
			return NO_TOKEN;
		return find_ahead(tokens, first, "=>", "; ,");
	}
	/* An attribute, such as [[likely]]. */
	if (token_is(tokens, first, "[") && token_is(tokens, first + 1, "[") &&
	    tokens->items[first].nesting)
		first = tokens->items[first].partner + 1;
	if (token_is(tokens, first, "case"))
		return find_ahead(tokens, first, ":", ";");
	if (tokens->items[first].kind == TOKEN_WORD && token_is(tokens, first + 1, ":"))
		return first + 1;
	return NO_TOKEN;
}

/* The last token of the C head that starts at `first`, without any brace; or NO_TOKEN. */
static size_t find_head(const struct tokens *tokens, size_t first)
{
	size_t at = first + (token_is(tokens, first, "else") && token_is(tokens, first + 1, "if"));

	if (tokens->language == LANGUAGE_RUST)
		return NO_TOKEN;
	if (token_is(tokens, at, "else do"))
		return at;
	if (!token_is(tokens, at, "if for while switch"))
		return NO_TOKEN;
	at += 1 + token_is(tokens, at + 1, "constexpr");
	return tokens->items[at].nesting > 0 ? tokens->items[at].partner : NO_TOKEN;
}

/* Whether the brace at `at` opens an initializer of C or a pattern of Rust, and not a block. */
static bool opens_no_block(const struct tokens *tokens, size_t first, size_t at)
{
	if (tokens->language != LANGUAGE_RUST)
		return at > first && token_is(tokens, at - 1, "=");
	if (!is_in_block(tokens, at) && token_is(tokens, tokens->items[at].parent - 2, "matches"))
		return true;
	while (at-- > first && !token_is(tokens, at, "= in"))
		if (token_is(tokens, at, "let for"))
			return !token_is(tokens, first, "impl");
	return false;
}

/* Reads up to a semicolon, a block's brace, or the comma after an arm. */
static void read_rest(const struct tokens *tokens, struct statement *statement, bool is_in_arm)
{
	for (size_t at = statement->first;; at++) {
		if (is_brace(tokens, at, "}")) {
			statement->last = at - 1;
			return;
		}
		if (is_brace(tokens, at, "{") && opens_no_block(tokens, statement->first, at)) {
			at = tokens->items[at].partner;
			continue;
		}
		statement->last = at;
		if (is_brace(tokens, at, "{")) {
			statement->kind = STATEMENT_HEAD;
			return;
		}
		if (token_is(tokens, at, is_in_arm ? "; ," : ";") && is_in_block(tokens, at))
			return;
	}
}

/* Whether a head is that of a lambda, a local type or the like, whose lines count when that runs.
 */
static bool opens_other_code(const struct tokens *tokens, const struct statement *head)
{
	if (tokens->language == LANGUAGE_RUST)
		return !tokens_have(tokens, head->first, head->last, "if match for while") ||
		       tokens_have(tokens, head->first, head->last, "fn impl");
	return !token_is(tokens, head->first, "if for while switch");
}

/* clang can show the line after `{ ... }` or `do ... while ();` as never run, if those hold a jump.
 */
static bool follows_bare_block(const struct tokens *tokens, const struct statement *before)
{
	if (before->kind == STATEMENT_END)
		return token_is(tokens, tokens->items[before->first].partner - 1, "; { } :");
	return before->is_governed && token_is(tokens, before->first, ";");
}

static bool is_unsure(const struct tokens *tokens, const struct statement *statement,
		      const struct statement *before)
{
	size_t first = statement->first;

	if (token_is(tokens, first, "else"))
		return !token_is(tokens, first + 1, "if");
	if (token_is(tokens, first, "for") &&
	    (token_is(tokens, first + 2, ";") ||
	     !tokens_have(tokens, first, statement->last, "= : in")))
		return true;
	if (token_is(tokens, first, "while") && token_is(tokens, first + 2, "0 1 true false"))
		return true;
	if (statement->kind == STATEMENT_HEAD && opens_other_code(tokens, statement))
		return true;
	if (follows_bare_block(tokens, before))
		return true;
	/* rustc counts the lines of this macro only when its pattern fits. */
	if (tokens->language == LANGUAGE_RUST && token_is(tokens, first, "matches"))
		return true;
	/* The rest of a statement after a lambda shares a line with the lambda's end. */
	return statement->may_be_label || !is_in_block(tokens, first) ||
	       (before->kind == STATEMENT_END && tokens->items[first].kind == TOKEN_SIGN);
}

/* Whether a statement stands directly in a `switch`, and starts with what looks like a macro. */
static bool may_be_label(const struct tokens *tokens, size_t first)
{
	const struct token *word = &tokens->items[first], *brace = &tokens->items[word->parent];
	size_t capitals = 0;

	if (word->kind != TOKEN_WORD || !word->parent || brace[-1].nesting >= 0 ||
	    !token_is(tokens, brace[-1].partner - 1, "switch") ||
	    token_is(tokens, first, "if for while switch return"))
		return false;
	while (capitals < word->length && !islower((unsigned char)word->text[capitals]))
		capitals++;
	if (capitals == word->length)
		return true;
	return word[1].nesting > 0 && (token_is(tokens, word[1].partner + 1, "{ :") ||
				       tokens->items[word[1].partner + 1].kind == TOKEN_WORD);
}

static bool is_declaration(const struct tokens *tokens, const struct statement *statement)
{
	size_t first = statement->first;

	if (tokens->language == LANGUAGE_RUST)
		return token_is(tokens, first,
				"use const static type struct enum impl macro_rules");
	if (tokens_have(tokens, first, statement->last, "static typedef using constexpr"))
		return true;
	return statement->kind == STATEMENT_SIMPLE && tokens->items[first].kind == TOKEN_WORD &&
	       !token_is(tokens, first, NOT_TYPES) &&
	       (tokens->items[first + 1].kind == TOKEN_WORD || token_is(tokens, first + 1, "*")) &&
	       !tokens_have(tokens, first, statement->last, "= (");
}

static struct statement read_statement(const struct tokens *tokens, const struct statement *before)
{
	size_t first = before->last + 1;
	struct statement statement = {first, first, .kind = STATEMENT_END};

	if (is_brace(tokens, first, "}"))
		return statement;
	if (tokens->items[first].in_directive) {
		statement.kind = STATEMENT_DIRECTIVE;
		while (tokens->items[statement.last + 1].in_directive)
			statement.last++;
		return statement;
	}
	statement.last = find_label(tokens, first, before);
	statement.kind = STATEMENT_LABEL;
	if (statement.last != NO_TOKEN)
		return statement;
	statement.last = find_head(tokens, first);
	statement.kind = statement.last == NO_TOKEN ? STATEMENT_SIMPLE : STATEMENT_HEAD;
	if (statement.kind == STATEMENT_HEAD)
		statement.last += is_brace(tokens, statement.last + 1, "{");
	else
		read_rest(tokens, &statement, token_is(tokens, before->last, "=> }"));
	statement.is_governed =
		before->kind == STATEMENT_HEAD && !token_is(tokens, before->last, "{");
	statement.may_be_label = may_be_label(tokens, first);
	statement.is_unsure = is_unsure(tokens, &statement, before);
	statement.is_declaration = is_declaration(tokens, &statement);
	return statement;
}

int statements_init(struct statements *statements, const struct tokens *tokens,
		    const struct definition *function)
{
	struct statement statement = {function->body, function->body, STATEMENT_HEAD,
				      .is_unsure = true};

	for (;; statement = read_statement(tokens, &statement)) {
		if (ARRAY_RESERVE(statements->items, statements->capacity, statements->count + 1) <
		    0)
			return -ENOMEM;
		statements->items[statements->count++] = statement;
		if (statement.last == function->last)
			return 0;
	}
}

void statements_deinit(struct statements *statements)
{
	free(statements->items);
}

static int compare_with_token(const void *key, const void *item)
{
	const struct statement *statement = item;
	size_t token = *(const size_t *)key;

	return (token > statement->last) - (token < statement->first);
}

const struct statement *statements_at(const struct statements *statements, size_t token)
{
	return bsearch(&token, statements->items, statements->count, sizeof(*statements->items),
		       compare_with_token);
}
