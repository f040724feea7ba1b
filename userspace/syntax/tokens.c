#include "syntax/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "syntax/brackets.h"

#define OPERATOR_SIGNS "+-*/%&|^<>=!.#"
#define MAX_CLOSER_BYTES 258 /* Rust allows a raw string 255 hashes */

struct lexer {
	struct tokens *tokens;
	bool is_rust;
	const char *line, *at;
	struct token next; /* has the fields that a line's tokens share */

	/* What goes on from one line into the next. */
	unsigned comment_depth;
	bool in_line_comment;
	bool is_raw;		       /* the open string has no escapes */
	char closer[MAX_CLOSER_BYTES]; /* what ends the open string; "" outside one */
};

static bool is_among(const char *text, size_t length, const char *words)
{
	for (const char *word = words; *word; word++)
		if (*word == *text && (word == words || word[-1] == ' ') &&
		    !strncmp(word, text, length) && (!word[length] || word[length] == ' '))
			return true;
	return false;
}

enum language language_of(const char *path)
{
	const char *dot = strrchr(path_base_name(path), '.');

	if (!dot)
		return LANGUAGE_NONE;
	if (!strcmp(dot, ".c"))
		return LANGUAGE_C;
	if (!strcmp(dot, ".rs"))
		return LANGUAGE_RUST;
	if (is_among(dot + 1, strlen(dot + 1),
		     "h C H cc cp cpp cxx c++ cppm ixx hh hpp hxx h++ inl ipp tcc tpp"))
		return LANGUAGE_CXX;
	return LANGUAGE_NONE;
}

bool token_is(const struct tokens *tokens, size_t at, const char *words)
{
	return at < tokens->count && tokens->items[at].kind != TOKEN_TEXT &&
	       is_among(tokens->items[at].text, tokens->items[at].length, words);
}

bool tokens_have(const struct tokens *tokens, size_t first, size_t end, const char *words)
{
	for (size_t at = first; at < end; at++)
		if (token_is(tokens, at, words))
			return true;
	return false;
}

/* Adds the text from `start` to where the lexer stands. */
static int emit(struct lexer *lexer, enum token_kind kind, const char *start)
{
	struct tokens *tokens = lexer->tokens;
	struct token token = lexer->next;
	char before = start > lexer->line ? start[-1] : ' ';

	token.text = start;
	token.length = lexer->at - start;
	token.kind = kind;
	if (kind == TOKEN_SIGN && *start == '(')
		token.is_glued = token.in_directive && !isspace((unsigned char)before);
	else if (kind == TOKEN_SIGN)
		token.is_glued = strchr(OPERATOR_SIGNS, *start) && strchr(OPERATOR_SIGNS, before);
	if (ARRAY_RESERVE(tokens->items, tokens->capacity, tokens->count + 1) < 0)
		return -ENOMEM;
	tokens->items[tokens->count++] = token;
	return 0;
}

static bool take(struct lexer *lexer, const char *text)
{
	if (!text_starts_with(lexer->at, text))
		return false;
	lexer->at += strlen(text);
	return true;
}

static void skip_comment(struct lexer *lexer)
{
	while (lexer->comment_depth && *lexer->at) {
		if (take(lexer, "*/"))
			lexer->comment_depth--;
		else if (lexer->is_rust && take(lexer, "/*"))
			lexer->comment_depth++;
		else
			lexer->at++;
	}
}

/* Reads the open string up to its end, or the line's. */
static int read_text(struct lexer *lexer, const char *start)
{
	while (*lexer->at && *lexer->closer) {
		if (take(lexer, lexer->closer))
			*lexer->closer = 0;
		else
			lexer->at += !lexer->is_raw && *lexer->at == '\\' && lexer->at[1] ? 2 : 1;
	}
	return emit(lexer, TOKEN_TEXT, start);
}

/* Opens a string such as r#"..."# or R"x(...)x", if the word at `start` is the prefix of one. */
static bool open_raw_text(struct lexer *lexer, const char *start)
{
	const char *at = lexer->at;

	if (!is_among(start, at - start, lexer->is_rust ? "r br cr" : "R LR uR UR u8R"))
		return false;

	size_t length = lexer->is_rust ? strspn(at, "#") : strcspn(at, "( ");

	if (length + 2 > sizeof(lexer->closer) ||
	    (lexer->is_rust ? at[length] != '"' : *at != '"' || at[length] != '('))
		return false;
	if (lexer->is_rust)
		snprintf(lexer->closer, sizeof(lexer->closer), "\"%.*s", (int)length, at);
	else
		snprintf(lexer->closer, sizeof(lexer->closer), ")%.*s\"", (int)length - 1, at + 1);
	lexer->is_raw = true;
	lexer->at += length + 1;
	return true;
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

static int read_word(struct lexer *lexer)
{
	const char *start = lexer->at;
	/* C++ writes 1'000. */
	bool has_quotes = !lexer->is_rust && isdigit((unsigned char)*start);

	while (is_word_byte(*lexer->at) ||
	       (has_quotes && *lexer->at == '\'' && is_word_byte(lexer->at[1])))
		lexer->at++;
	if (open_raw_text(lexer, start))
		return read_text(lexer, start);
	return emit(lexer, TOKEN_WORD, start);
}

/* Tells Rust's 'a, which is a lifetime or a label, from 'a'. */
static bool is_lifetime(const char *quote)
{
	const char *end = quote + 1;

	while (is_word_byte(*end))
		end++;
	return end > quote + 1 && *end != '\'';
}

static int read_token(struct lexer *lexer)
{
	const char *start = lexer->at;

	if (is_word_byte(*start))
		return read_word(lexer);
	if (*start == '"' || (*start == '\'' && !(lexer->is_rust && is_lifetime(start)))) {
		snprintf(lexer->closer, sizeof(lexer->closer), "%c", *lexer->at++);
		lexer->is_raw = false;
		return read_text(lexer, start);
	}
	/* Outside a directive, C has no other use for this sign. */
	lexer->next.in_directive |= *start == '#' && !lexer->is_rust;
	if (!take(lexer, "::") && !take(lexer, "->") && !take(lexer, "=>"))
		lexer->at++;
	return emit(lexer, TOKEN_SIGN, start);
}

static int read_line(struct lexer *lexer)
{
	bool is_continued = !lexer->is_rust && text_ends_with(lexer->line, "\\");
	int r = *lexer->closer ? read_text(lexer, lexer->at) : 0;

	while (r == 0 && *lexer->at && !lexer->in_line_comment) {
		if (lexer->comment_depth)
			skip_comment(lexer);
		else if (take(lexer, "/*"))
			lexer->comment_depth = 1;
		else if (take(lexer, "//"))
			lexer->in_line_comment = true;
		else if (isspace((unsigned char)*lexer->at))
			lexer->at++;
		else
			r = read_token(lexer);
	}
	if (is_continued)
		return r;
	lexer->in_line_comment = false;
	lexer->next.in_directive &= lexer->comment_depth != 0;
	/* An apostrophe in prose under `#if 0` must not swallow the rest of the file. */
	if (!lexer->is_rust && !lexer->is_raw)
		*lexer->closer = 0;
	return r;
}

int tokens_init(struct tokens *tokens, const struct patch_file *file, enum patch_side side)
{
	tokens->language = language_of(patch_file_path(file));

	struct lexer lexer = {.tokens = tokens, .is_rust = tokens->language == LANGUAGE_RUST};

	for (size_t row = 0; row < file->line_count; row++) {
		if (!patch_line_is_on(&file->lines[row], side))
			continue;
		lexer.line = lexer.at = file->lines[row].text;
		lexer.next.row = row;
		lexer.next.line = file->lines[row].numbers[side];
		if (read_line(&lexer) < 0)
			return -ENOMEM;
	}
	brackets_pair(tokens);
	return 0;
}

void tokens_deinit(struct tokens *tokens)
{
	free(tokens->items);
}
