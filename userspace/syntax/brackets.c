#include "syntax/brackets.h"

#define MAX_CONDITIONALS 64

static bool is_directive(const struct tokens *tokens, size_t at, const char *names)
{
	return tokens->items[at].in_directive && token_is(tokens, at, "#") &&
	       token_is(tokens, at + 1, names);
}

static void ignore_if_unbalanced(struct token *first, struct token *end)
{
	long depth = 0;

	for (struct token *token = first; token < end; token++)
		depth += token->nesting;
	for (struct token *token = first; depth && token < end; token++)
		token->nesting = 0;
}

static void ignore_alternatives(struct tokens *tokens)
{
	/* For each open `#if`: where its present branch began, or NULL in the first one. */
	struct token *branches[MAX_CONDITIONALS];
	size_t depth = 0;

	for (size_t at = 0; at < tokens->count; at++) {
		if (depth < MAX_CONDITIONALS && is_directive(tokens, at, "if ifdef ifndef"))
			branches[depth++] = NULL;
		if (!depth || !is_directive(tokens, at, "else elif elifdef elifndef endif"))
			continue;
		if (branches[depth - 1])
			ignore_if_unbalanced(branches[depth - 1], &tokens->items[at]);
		branches[depth - 1] = &tokens->items[at];
		depth -= is_directive(tokens, at, "endif");
	}
}

void brackets_pair(struct tokens *tokens)
{
	size_t open = NO_TOKEN;

	for (size_t at = 0; at < tokens->count; at++)
		if (tokens->items[at].kind == TOKEN_SIGN && !tokens->items[at].in_directive)
			tokens->items[at].nesting =
				token_is(tokens, at, "( [ {") - token_is(tokens, at, ") ] }");
	ignore_alternatives(tokens);
	for (size_t at = 0; at < tokens->count; at++) {
		struct token *token = &tokens->items[at];

		token->parent = open;
		token->partner = NO_TOKEN;
		if (token->nesting > 0)
			open = at;
		if (token->nesting >= 0)
			continue;
		if (open == NO_TOKEN || token_is(tokens, open, "{") != token_is(tokens, at, "}")) {
			tokens->is_unbalanced = true;
			return;
		}
		token->partner = open;
		tokens->items[open].partner = at;
		open = tokens->items[open].parent;
	}
	tokens->is_unbalanced = open != NO_TOKEN;
}
