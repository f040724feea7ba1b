#include "report/html/highlight.h"

#include <ctype.h>
#include <errno.h>

#include "base/cleanup.h"
#include "syntax/tokens.h"

#define C_KEYWORDS                                                                                 \
	"if else return static const struct for while break case switch default goto continue "    \
	"do sizeof typedef enum union extern inline volatile register restrict auto true false "   \
	"NULL nullptr asm typeof constexpr alignas alignof static_assert thread_local _Alignas "   \
	"_Alignof _Atomic _Generic _Noreturn _Static_assert _Thread_local __attribute__"
#define C_TYPES                                                                                    \
	"int char void unsigned long short bool size_t float double signed ssize_t ptrdiff_t "     \
	"int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t "    \
	"wchar_t char8_t char16_t char32_t _Bool _Complex"
#define CXX_KEYWORDS                                                                               \
	"class namespace template typename using public private protected this new delete try "    \
	"catch throw noexcept operator virtual override final friend explicit mutable decltype "   \
	"typeid concept requires consteval constinit export static_cast dynamic_cast const_cast "  \
	"reinterpret_cast co_await co_return co_yield"
#define RUST_KEYWORDS                                                                              \
	"let fn if else match self Self pub mut use impl for in while loop return as async await " \
	"break const continue crate dyn enum extern false mod move ref static struct super trait " \
	"true type unsafe where"
#define RUST_TYPES "str bool char usize isize u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64"

static const struct {
	const char *keywords, *types;
} WORDS[] = {
	[LANGUAGE_NONE] = {C_KEYWORDS, C_TYPES},
	[LANGUAGE_C] = {C_KEYWORDS, C_TYPES},
	[LANGUAGE_CXX] = {C_KEYWORDS " " CXX_KEYWORDS, C_TYPES},
	[LANGUAGE_RUST] = {RUST_KEYWORDS, RUST_TYPES},
};

struct painter {
	const struct tokens *tokens;
	const char *text;
	uint8_t *styles;
};

static void paint(const struct painter *painter, const char *start, const char *end,
		  enum syntax_style style)
{
	memset(painter->styles + (start - painter->text), style, end - start);
}

static const char *end_of(const struct token *token)
{
	return token->text + token->length;
}

/* Paints from the token `first` to the token `last`, and returns the index of the next. */
static size_t paint_tokens(const struct painter *painter, size_t first, size_t last,
			   enum syntax_style style)
{
	paint(painter, painter->tokens->items[first].text, end_of(&painter->tokens->items[last]),
	      style);
	return last + 1;
}

/* Whatever lies between tokens, and is not white space, is a comment. */
static void paint_gap(const struct painter *painter, const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	paint(painter, start, end, SYNTAX_COMMENT);
}

static bool is_word_on_row(const struct tokens *tokens, size_t at, size_t row)
{
	return at < tokens->count && tokens->items[at].kind == TOKEN_WORD &&
	       tokens->items[at].row == row;
}

/* Paints "#define", or "#include <name>". Returns the index of the next token. */
static size_t paint_directive(const struct painter *painter, size_t at)
{
	const struct tokens *tokens = painter->tokens;
	size_t row = tokens->items[at].row;
	size_t next = paint_tokens(painter, at, at + 1, SYNTAX_DIRECTIVE);

	if (!token_is(tokens, at + 1, "include include_next import") ||
	    !token_is(tokens, next, "<"))
		return next;
	for (size_t last = next; last < tokens->count && tokens->items[last].row == row; last++)
		if (token_is(tokens, last, ">"))
			return paint_tokens(painter, next, last, SYNTAX_STRING);
	return next;
}

/* Paints what starts with the sign at `at`, and returns the index of the next token. */
static size_t paint_sign(const struct painter *painter, size_t at)
{
	const struct tokens *tokens = painter->tokens;
	const struct token *sign = &tokens->items[at];

	if (tokens->language != LANGUAGE_RUST) {
		bool starts_row = !at || sign[-1].row != sign->row;

		if (starts_row && *sign->text == '#' && is_word_on_row(tokens, at + 1, sign->row))
			return paint_directive(painter, at);
	} else if (*sign->text == '\'' && is_word_on_row(tokens, at + 1, sign->row)) {
		return paint_tokens(painter, at, at + 1, SYNTAX_TYPE);
	} else if (*sign->text == '#') {
		size_t bracket = at + 1 + token_is(tokens, at + 1, "!");

		if (token_is(tokens, bracket, "[") &&
		    is_word_on_row(tokens, bracket + 1, sign->row))
			return paint_tokens(painter, at, bracket + 1, SYNTAX_DIRECTIVE);
	}
	return at + 1;
}

/* The same for a word. The text of a line has a NUL after it. */
static size_t paint_word(const struct painter *painter, size_t at)
{
	const struct tokens *tokens = painter->tokens;
	const char *after = end_of(&tokens->items[at]);

	if (isdigit((unsigned char)*tokens->items[at].text)) {
		bool has_fraction = after[0] == '.' && isdigit((unsigned char)after[1]);

		return paint_tokens(painter, at, has_fraction ? at + 2 : at, SYNTAX_NUMBER);
	}
	if (token_is(tokens, at, WORDS[tokens->language].keywords))
		return paint_tokens(painter, at, at, SYNTAX_KEYWORD);
	if (token_is(tokens, at, WORDS[tokens->language].types))
		return paint_tokens(painter, at, at, SYNTAX_TYPE);
	if (tokens->language == LANGUAGE_RUST && after[0] == '!' && after[1] != '=')
		return paint_tokens(painter, at, at + 1, SYNTAX_DIRECTIVE);
	return at + 1;
}

int highlight_source(const struct patch_file *file, const char *text, uint8_t *styles)
{
	_cleanup_(tokens_deinit) struct tokens tokens = {0};
	struct painter painter = {&tokens, text, styles};
	size_t at = 0;

	if (tokens_init(&tokens, file, SIDE_NEW) < 0)
		return -ENOMEM;
	for (size_t row = 0; row < file->line_count; row++) {
		const char *done = file->lines[row].text;

		while (at < tokens.count && tokens.items[at].row == row) {
			paint_gap(&painter, done, tokens.items[at].text);
			if (tokens.items[at].kind == TOKEN_TEXT)
				at = paint_tokens(&painter, at, at, SYNTAX_STRING);
			else if (tokens.items[at].kind == TOKEN_WORD)
				at = paint_word(&painter, at);
			else
				at = paint_sign(&painter, at);
			done = end_of(&tokens.items[at - 1]);
		}
		paint_gap(&painter, done, done + strlen(done));
	}
	return 0;
}
