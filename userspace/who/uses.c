#include "who/uses.h"

#include "who/edit.h"

/* The name that a macro or a declaration defines, or NULL. */
static const struct token *name_of(const struct tokens *tokens, const struct definition *definition)
{
	const struct token *name = NULL;
	size_t at = definition->first;

	if (token_is(tokens, at + 1, "define") || token_is(tokens, at, "macro_rules"))
		return at + 2 <= definition->last ? &tokens->items[at + 2] : NULL;
	if (tokens->items[at].in_directive)
		return NULL;
	for (; at <= definition->last && !(name && token_is(tokens, at, "= ; : ( [ {")); at++)
		if (tokens->items[at].kind == TOKEN_WORD)
			name = &tokens->items[at];
	return name;
}

static bool mentions(const struct tokens *tokens, const struct definition *definition,
		     const struct token *name)
{
	for (size_t at = definition->first; at <= definition->last; at++)
		if (tokens->items[at].length == name->length &&
		    !memcmp(tokens->items[at].text, name->text, name->length))
			return true;
	return false;
}

int uses_add_spots(const struct definitions *source, const struct definition *changed,
		   uint32_t line, struct spots *spots)
{
	const struct tokens *tokens = &source->tokens;
	_cleanup_free_ bool *is_seen = calloc(source->count, sizeof(*is_seen));
	_cleanup_free_ size_t *waiting = calloc(source->count, sizeof(*waiting));
	size_t waiting_count = 0;

	if (!is_seen || !waiting)
		return -ENOMEM;
	waiting[waiting_count++] = changed - source->items;
	is_seen[changed - source->items] = true;
	while (waiting_count) {
		const struct token *name =
			name_of(tokens, &source->items[waiting[--waiting_count]]);

		for (size_t i = 0; name && i < source->count; i++) {
			const struct definition *user = &source->items[i];
			struct line_range lines = edit_lines(tokens, user->first, user->last);
			struct spot spot = {{lines}, 1, lines, true, .changed_line = line};

			if (is_seen[i] || !mentions(tokens, user, name))
				continue;
			is_seen[i] = true;
			if (!definition_is_function(user))
				waiting[waiting_count++] = i;
			else if (spots_add(spots, spot) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}
