#include "syntax/definitions.h"

#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"

/* Words whose parentheses do not hold a function's parameters. */
#define ATTRIBUTES                                                                                 \
	"__attribute__ __attribute __declspec alignas _Alignas decltype typeof __typeof__"

/* What the tokens before a brace have shown. */
struct heading {
	size_t name; /* of the function, once it seems to be one */
	bool has_value;
	bool has_initializers; /* a constructor's, after the colon */
	bool is_scope;	       /* its braces can hold functions */
};

/* Steps from a word to the end of the `<...>` after it, which can have `=`, `(` and `class`. */
static size_t skip_template(const struct tokens *tokens, size_t at)
{
	for (long depth = 0; token_is(tokens, at + 1, "<") || (depth && at + 1 < tokens->count);) {
		if (tokens->items[at + 1].nesting < 0)
			break;
		at++;
		depth += token_is(tokens, at, "<") - token_is(tokens, at, ">");
		if (tokens->items[at].nesting > 0)
			at = tokens->items[at].partner;
	}
	return at;
}

static bool starts_template(const struct tokens *tokens, size_t at, const struct heading *heading)
{
	return token_is(tokens, at + 1, "<") && !token_is(tokens, at, "operator") &&
	       (token_is(tokens, at, "template") ||
		(heading->is_scope && heading->name == NO_TOKEN));
}

static void read_c_heading(const struct tokens *tokens, size_t at, struct heading *heading)
{
	bool is_named = heading->name != NO_TOKEN;

	if (token_is(tokens, at, "namespace class struct union") ||
	    (token_is(tokens, at - 1, "extern") && tokens->items[at].kind == TOKEN_TEXT))
		heading->is_scope = true;
	else if (!is_named && token_is(tokens, at, "operator"))
		heading->name = at;
	else if (!is_named && token_is(tokens, at, "="))
		heading->has_value = true;
	else if (!is_named && at && token_is(tokens, at, "(") &&
		 !token_is(tokens, at - 1, ATTRIBUTES))
		heading->name = at - 1;
	else if (is_named && token_is(tokens, at, ":"))
		heading->has_initializers = true;
	/* What seemed a name was a macro, as in `class EXPORT(net) Socket {`. */
	if (is_named && token_is(tokens, at, "{") &&
	    (token_is(tokens, heading->name - 1, "class struct union enum namespace") ||
	     token_is(tokens, heading->name - 2, "namespace")))
		*heading = (struct heading){.name = NO_TOKEN, .is_scope = true};
}

static void read_rust_heading(const struct tokens *tokens, size_t at, struct heading *heading)
{
	if (heading->name != NO_TOKEN)
		return;
	if (token_is(tokens, at, "fn") && at + 1 < tokens->count &&
	    tokens->items[at + 1].kind == TOKEN_WORD)
		heading->name = at + 1;
	else if (token_is(tokens, at, "impl trait mod"))
		heading->is_scope = true;
	else if (token_is(tokens, at, "=") && !heading->is_scope)
		heading->has_value = true;
}

/* Whether the token at `at` ends a macro's use that needs no semicolon, alone on its lines. */
static bool ends_macro_use(const struct tokens *tokens, size_t first, size_t at)
{
	const struct token *token = &tokens->items[at];

	return tokens->language != LANGUAGE_RUST && token->nesting < 0 &&
	       token->partner == first + 1 && !token_is(tokens, first, ATTRIBUTES) &&
	       at + 1 < tokens->count && token[1].kind == TOKEN_WORD && token[1].line > token->line;
}

/* Whether the brace at `at` belongs to a member's initializer, as in `Point() : x{0} {`. */
static bool is_initializer(const struct tokens *tokens, size_t at, const struct heading *heading)
{
	return heading->has_initializers &&
	       (tokens->items[at - 1].kind == TOKEN_WORD || token_is(tokens, at - 1, ">"));
}

static struct definition read_directive(const struct tokens *tokens, size_t first)
{
	size_t last = first;

	while (last + 1 < tokens->count && tokens->items[last + 1].in_directive &&
	       (tokens->items[last + 1].line == tokens->items[last].line ||
		token_is(tokens, last, "\\") || !token_is(tokens, last + 1, "#")))
		last++;
	return (struct definition){first, last, NO_TOKEN, NO_TOKEN};
}

/* The braces of a namespace or a class end definitions, so that what lies between has its own. */
static struct definition read_definition(const struct tokens *tokens, size_t first)
{
	struct definition other = {first, tokens->count - 1, NO_TOKEN, NO_TOKEN};
	struct heading heading = {.name = NO_TOKEN};

	if (tokens->is_unbalanced)
		return other;
	if (tokens->items[first].in_directive)
		return read_directive(tokens, first);
	for (size_t at = first; at < tokens->count; at++) {
		const struct token *token = &tokens->items[at];

		other.last = at;
		if (token->in_directive)
			continue;
		if (token->nesting < 0 || token_is(tokens, at, ";") ||
		    (token_is(tokens, at, ":") &&
		     token_is(tokens, at - 1, "public protected private")))
			break;
		if (tokens->language == LANGUAGE_RUST)
			read_rust_heading(tokens, at, &heading);
		else if (starts_template(tokens, at, &heading))
			other.last = at = skip_template(tokens, at);
		else
			read_c_heading(tokens, at, &heading);
		if (token->nesting <= 0)
			continue;
		if (*token->text == '{' && !heading.has_value &&
		    !is_initializer(tokens, at, &heading)) {
			/* In C's old style, the parameters' declarations come before the body. */
			if (at == first)
				heading.name = first;
			if (heading.name != NO_TOKEN)
				return (struct definition){first, token->partner, heading.name, at};
			other.last = heading.is_scope ? at : token->partner;
			break;
		}
		other.last = at = token->partner;
		if (ends_macro_use(tokens, first, at))
			break;
	}
	return other;
}

int definitions_init(struct definitions *definitions, const struct patch_file *file,
		     enum patch_side side)
{
	if (tokens_init(&definitions->tokens, file, side) < 0)
		return -ENOMEM;
	for (size_t first = 0; first < definitions->tokens.count;) {
		struct definition definition = read_definition(&definitions->tokens, first);

		if (ARRAY_RESERVE(definitions->items, definitions->capacity,
				  definitions->count + 1) < 0)
			return -ENOMEM;
		definitions->items[definitions->count++] = definition;
		first = definition.last + 1;
	}
	return 0;
}

void definitions_deinit(struct definitions *definitions)
{
	tokens_deinit(&definitions->tokens);
	free(definitions->items);
}

static int compare_with_token(const void *key, const void *item)
{
	const struct definition *definition = item;
	size_t token = *(const size_t *)key;

	return (token > definition->last) - (token < definition->first);
}

const struct definition *definitions_at(const struct definitions *definitions, size_t token)
{
	if (!definitions->count)
		return NULL;
	return bsearch(&token, definitions->items, definitions->count, sizeof(*definitions->items),
		       compare_with_token);
}
