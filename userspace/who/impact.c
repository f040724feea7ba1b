#include "who/impact.h"

#include "base/text.h"
#include "who/edit.h"
#include "who/uses.h"

struct impact {
	const struct patch_file *file;
	struct definitions ran, other;
	struct spots *spots;
	struct doubts *doubts;
};

static void impact_deinit(struct impact *impact)
{
	definitions_deinit(&impact->ran);
	definitions_deinit(&impact->other);
}

static int doubt(const struct impact *impact, enum doubt_kind kind, uint32_t line)
{
	return doubts_add(impact->doubts, kind, patch_file_path(impact->file), line);
}

static const struct token *token_of(const struct edit_side *side, size_t at)
{
	return &side->source->tokens.items[at];
}

/* Drops the tokens that both sides start with, and those that both end with. */
static void trim(struct edit *edit)
{
	struct edit_side *a = &edit->ran, *b = &edit->other;

	for (; a->first < a->end && b->first < b->end &&
	       token_equals(token_of(a, a->first), token_of(b, b->first));
	     a->first++)
		b->first++;
	for (; a->first < a->end && b->first < b->end &&
	       token_equals(token_of(a, a->end - 1), token_of(b, b->end - 1));
	     a->end--)
		b->end--;
}

static bool is_empty(const struct edit *edit)
{
	return edit->ran.first == edit->ran.end && edit->other.first == edit->other.end;
}

/* Declares `item` as each definition that has tokens of an edit's side, in turn. */
#define FOR_EACH_DEFINITION(item, side)                                                            \
	for (const struct definition *(item) = next_definition(side, (side)->first); (item);       \
	     (item) = next_definition(side, (item)->last + 1))

static const struct definition *next_definition(const struct edit_side *side, size_t token)
{
	return token < side->end ? definitions_at(side->source, token) : NULL;
}

/* The changed lines themselves. Outside functions, clang counts those of a macro. */
static int add_own_lines(const struct impact *impact, const struct edit *edit)
{
	const struct edit_side *ran = &edit->ran;

	FOR_EACH_DEFINITION(definition, ran)
	{
		struct line_range lines =
			edit_lines(&ran->source->tokens, MAX(ran->first, definition->first),
				   MIN(ran->end - 1, definition->last));
		struct spot spot = {.scope = lines, .changed_line = edit->line};

		if (definition_is_function(definition))
			spot = edit_whole_function(edit, definition);
		spot.is_needed = false;
		spot.choices[spot.choice_count++] = lines;
		if (spots_add(impact->spots, spot) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool runs_at_compile_time(const struct tokens *tokens, const struct definition *function)
{
	return tokens_have(tokens, function->first, function->name,
			   tokens->language == LANGUAGE_RUST ? "const" : "constexpr consteval");
}

/* Whether the edit touches a directive whose effect goes beyond the function that it is in. */
static bool has_lasting_directive(const struct edit_side *side)
{
	const struct tokens *tokens = &side->source->tokens;
	size_t first = side->first;

	if (first == side->end)
		return false;
	while (first && tokens->items[first].in_directive && tokens->items[first - 1].in_directive)
		first--;
	for (size_t at = first; at < side->end; at++)
		if (token_is(tokens, at, "#") &&
		    token_is(tokens, at + 1, "define undef include pragma"))
			return true;
	return false;
}

/* Whether the edit can send calls to or from a function that stays, with no change to the callers.
 */
static bool redirects_calls(const struct edit_side *side, const struct definition *function)
{
	const struct tokens *tokens = &side->source->tokens;

	if (side->first <= function->name && function->body < side->end)
		return false;
	if (tokens->language == LANGUAGE_RUST)
		return side->first <= function->name;
	if (tokens->language == LANGUAGE_C)
		return (side->first <= function->name && function->name < side->end) ||
		       tokens_have(tokens, side->first, MIN(side->end, function->body),
				   "constructor destructor weak");
	/* A constructor's initializers, after the colon, are code. */
	return side->first < function->body &&
	       !tokens_have(tokens, function->name, side->first, ":");
}

static int add_doubts(const struct impact *impact, const struct edit_side *side, uint32_t line)
{
	const struct tokens *tokens = &side->source->tokens;
	int r = has_lasting_directive(side) ? doubt(impact, DOUBT_DIRECTIVE, line) : 0;

	FOR_EACH_DEFINITION(definition, side)
	{
		bool is_macro =
			tokens->items[definition->first].in_directive ||
			tokens_have(tokens, definition->first, definition->last, "macro_rules");

		if (r == 0 && !definition_is_function(definition))
			r = doubt(impact, is_macro ? DOUBT_DIRECTIVE : DOUBT_DECLARATION, line);
		else if (r == 0 && runs_at_compile_time(tokens, definition))
			r = doubt(impact, DOUBT_COMPILE_TIME, line);
		else if (r == 0 && redirects_calls(side, definition))
			r = doubt(impact, DOUBT_SIGNATURE, line);
	}
	return r;
}

/*
 * Whether a function of the other side can be called by code that has not changed. Overloads,
 * overrides, tests and functions that replace a library's all can. A static one of C cannot.
 */
static bool is_unknown_function(const struct edit *edit, const struct definition *function)
{
	const struct edit_side *other = &edit->other;
	const struct tokens *tokens = &other->source->tokens;

	if (function->name < other->first || function->body >= other->end)
		return false;
	FOR_EACH_DEFINITION(known, &edit->ran)
	if (tokens->language == LANGUAGE_C && definition_is_function(known) &&
	    token_equals(token_of(&edit->ran, known->name), token_of(other, function->name)))
		return false;
	return tokens->language != LANGUAGE_C ||
	       !tokens_have(tokens, function->first, function->name, "static") ||
	       tokens_have(tokens, function->first, function->body, "constructor destructor");
}

static int add_function_at(const struct impact *impact, const struct edit *edit, size_t token)
{
	const struct definition *definition = definitions_at(edit->ran.source, token);

	if (!definition || !definition_is_function(definition))
		return doubt(impact, DOUBT_DECLARATION, edit->line);
	return spots_add(impact->spots, edit_whole_function(edit, definition));
}

/* For the macros and declarations that the edit changes on the side that ran, or adds to there. */
static int add_uses(const struct impact *impact, const struct edit *edit)
{
	struct edit_side side = edit->ran;
	const struct definition *extended = definitions_at(edit->other.source, edit->other.first);
	int r = 0;

	if (side.first && extended && extended->first < edit->other.first)
		side.first--;
	FOR_EACH_DEFINITION(definition, &side)
	if (r == 0 && !definition_is_function(definition))
		r = uses_add_spots(side.source, definition, edit->line, impact->spots);
	return r;
}

/* For an edit that does not stay inside one body: every function that it touches, as a whole. */
static int add_functions(const struct impact *impact, const struct edit *edit)
{
	const struct edit_side *ran = &edit->ran, *other = &edit->other;
	int r = add_uses(impact, edit);

	FOR_EACH_DEFINITION(definition, ran)
	if (r == 0 && definition_is_function(definition))
		r = add_function_at(impact, edit, definition->first);
	FOR_EACH_DEFINITION(definition, other)
	{
		if (!definition_is_function(definition))
			continue;
		/* The rest of this function is on both sides, next to the edit. */
		if (r == 0 && definition->first < other->first)
			r = add_function_at(impact, edit, ran->first - 1);
		if (r == 0 && definition->last >= other->end)
			r = add_function_at(impact, edit, ran->end);
		if (r == 0 && is_unknown_function(edit, definition))
			r = doubt(impact, DOUBT_OTHER_FUNCTION, edit->line);
	}
	return r;
}

static int add_edit(const struct impact *impact, struct edit edit)
{
	if (add_own_lines(impact, &edit) < 0)
		return -ENOMEM;
	trim(&edit);
	if (is_empty(&edit))
		return 0;
	if (impact->ran.tokens.is_unbalanced || impact->other.tokens.is_unbalanced) {
		if (spots_add(impact->spots, (struct spot){{ALL_LINES}, 1, .scope = ALL_LINES}) < 0)
			return -ENOMEM;
		return doubt(impact, DOUBT_UNBALANCED, 0);
	}
	if (add_doubts(impact, &edit.ran, edit.line) < 0 ||
	    add_doubts(impact, &edit.other, edit.line) < 0)
		return -ENOMEM;
	if (edit_find_body(&edit.ran) && edit_find_body(&edit.other))
		return edit_add_spots(&edit, impact->spots);
	return add_functions(impact, &edit);
}

/* The tokens of the line at index `row`, which come right after those of `before`. */
static struct edit_side take_row(const struct edit_side *before, size_t row)
{
	struct edit_side side = {before->source, before->end, before->end};

	while (side.end < side.source->tokens.count && token_of(&side, side.end)->row == row)
		side.end++;
	return side;
}

/*
 * A line that the diff shows as context can differ in its tokens, when the lines around it have
 * made a comment of it.
 */
static bool is_unchanged(const struct patch_line *line, struct edit row)
{
	trim(&row);
	return line->kind == PATCH_CONTEXT && is_empty(&row);
}

int impact_find(const struct patch_file *file, enum patch_side side, struct spots *spots,
		struct doubts *doubts)
{
	_cleanup_(impact_deinit) struct impact impact = {file, .spots = spots, .doubts = doubts};
	enum patch_side shown = file->paths[SIDE_NEW] ? SIDE_NEW : SIDE_OLD;
	struct edit edit = {{&impact.ran, 0, 0}, {&impact.other, 0, 0}, 0};

	if (definitions_init(&impact.ran, file, side) < 0 ||
	    definitions_init(&impact.other, file, patch_other_side(side)) < 0)
		return -ENOMEM;
	/* `edit` gathers changed lines. Its `line` is 0 while it has none. */
	for (size_t i = 0; i < file->line_count; i++) {
		struct edit row = {take_row(&edit.ran, i), take_row(&edit.other, i), 0};

		if (is_unchanged(&file->lines[i], row)) {
			if (edit.line && add_edit(&impact, edit) < 0)
				return -ENOMEM;
			edit = row;
			continue;
		}
		if (!edit.line) {
			edit = row;
			edit.line = file->lines[i].numbers[shown];
		}
		edit.ran.end = row.ran.end;
		edit.other.end = row.other.end;
	}
	return edit.line ? add_edit(&impact, edit) : 0;
}

int impact_changes_code(const struct patch_file *file)
{
	_cleanup_(tokens_deinit) struct tokens old = {0};
	_cleanup_(tokens_deinit) struct tokens new = {0};

	if (tokens_init(&old, file, SIDE_OLD) < 0 || tokens_init(&new, file, SIDE_NEW) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < old.count && i < new.count; i++)
		if (!token_equals(&old.items[i], &new.items[i]))
			return 1;
	return old.count != new.count;
}

bool impact_changes_doctest(const struct patch_file *file)
{
	for (int side = 0; side < SIDES; side++) {
		bool in_example = false;

		for (size_t i = 0; i < file->line_count; i++) {
			const struct patch_line *line = &file->lines[i];
			const char *text = line->text + strspn(line->text, " \t");
			bool is_doc =
				text_starts_with(text, "///") || text_starts_with(text, "//!");
			bool is_fence = is_doc && (strstr(text, "```") || strstr(text, "~~~"));

			if (!patch_line_is_on(line, side))
				continue;
			if (is_doc && (in_example || is_fence) && line->kind != PATCH_CONTEXT)
				return true;
			in_example = is_doc && in_example != is_fence;
		}
	}
	return false;
}
