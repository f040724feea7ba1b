/*
 * This is no parser. It knows just enough never to take a quote or a slash for the start of a
 * string or a comment when it is not one, because that would miscolour the rest of the file.
 */
#include "report/html/syntax.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "base/path.h"

#define MAX_WORD_BYTES 24
#define MAX_DELIMITER_BYTES 16 /* of a raw string in C++ */

/* In these lists, each word stands between two spaces. */
#define C_KEYWORDS                                                                                 \
	" if else return static const struct for while break case switch default goto continue "   \
	"do sizeof typedef enum union extern inline volatile register restrict auto true false "   \
	"NULL nullptr asm typeof constexpr alignas alignof static_assert thread_local _Alignas "   \
	"_Alignof _Atomic _Generic _Noreturn _Static_assert _Thread_local __attribute__ "
#define C_TYPES                                                                                    \
	" int char void unsigned long short bool size_t float double signed ssize_t ptrdiff_t "    \
	"int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t "    \
	"wchar_t char8_t char16_t char32_t _Bool _Complex "

struct language {
	const char *suffixes, *keywords, *types;
	bool is_rust;
};

static const struct language LANGUAGES[] = {
	{" .c .i .y .l ", C_KEYWORDS, C_TYPES, false},
	{" .cc .cpp .cxx .c++ .C .cppm .ixx .cu .h .hh .hpp .hxx .h++ .H .inc .inl .ipp .tcc .tpp "
	 ".def .m .mm .yy .ll ",
	 C_KEYWORDS "class namespace template typename using public private protected this new "
		    "delete try catch throw noexcept operator virtual override final friend "
		    "explicit mutable decltype typeid concept requires consteval constinit export "
		    "static_cast dynamic_cast const_cast reinterpret_cast co_await co_return "
		    "co_yield ",
	 C_TYPES, false},
	{" .rs ",
	 " let fn if else match self Self pub mut use impl for in while loop return as async await "
	 "break const continue crate dyn enum extern false mod move ref static struct super trait "
	 "true type unsafe where ",
	 " str bool char usize isize u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64 ", true},
};

struct lexer {
	const struct language *language;
	const char *at, *end;
	bool line_has_token;
	bool wants_header; /* the token before was #include */
};

static bool is_listed(const char *list, const char *word, size_t size)
{
	char padded[MAX_WORD_BYTES + 2];

	if (size > MAX_WORD_BYTES)
		return false;
	padded[0] = padded[size + 1] = ' ';
	memcpy(padded + 1, word, size);
	return memmem(list, strlen(list), padded, size + 2) != NULL;
}

/* The byte `ahead` of the current one, or NUL past the end. */
static unsigned char peek(const struct lexer *lexer, size_t ahead)
{
	return ahead < (size_t)(lexer->end - lexer->at) ? lexer->at[ahead] : '\0';
}

static bool take(struct lexer *lexer, const char *text)
{
	size_t size = 0;

	for (; text[size]; size++)
		if (peek(lexer, size) != (unsigned char)text[size])
			return false;
	lexer->at += size;
	return true;
}

static bool is_word_byte(unsigned char byte)
{
	return isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

static bool is_line_end(unsigned char byte)
{
	return byte == '\n' || byte == '\r';
}

static void skip_word(struct lexer *lexer)
{
	while (is_word_byte(peek(lexer, 0)))
		lexer->at++;
}

/* Skips one byte; after a backslash, also the byte or the line end that it escapes. */
static void skip_escaped(struct lexer *lexer)
{
	if (!take(lexer, "\\\r\n"))
		lexer->at += *lexer->at == '\\' && lexer->at + 1 < lexer->end ? 2 : 1;
}

static void skip_line_comment(struct lexer *lexer)
{
	/* In C a backslash carries the comment on to the next line. */
	while (lexer->at < lexer->end && !is_line_end(*lexer->at)) {
		if (!lexer->language->is_rust && *lexer->at == '\\' && is_line_end(peek(lexer, 1)))
			skip_escaped(lexer);
		else
			lexer->at++;
	}
}

static void skip_block_comment(struct lexer *lexer)
{
	for (size_t depth = 1; depth && lexer->at < lexer->end;) {
		if (take(lexer, "*/"))
			depth--;
		else if (lexer->language->is_rust && take(lexer, "/*"))
			depth++;
		else
			lexer->at++;
	}
}

/* Only Rust's strings span lines. So the apostrophe of "#error don't" spoils one line at most. */
static void skip_quoted(struct lexer *lexer, char closer)
{
	bool spans_lines = lexer->language->is_rust && closer == '"';

	lexer->at++;
	while (lexer->at < lexer->end && (spans_lines || !is_line_end(*lexer->at))) {
		if (take(lexer, (char[]){closer, '\0'}))
			return;
		skip_escaped(lexer);
	}
}

/* After the R of R"x(...)x". Returns false, and stays, if no raw string follows. */
static bool skip_cpp_raw_string(struct lexer *lexer)
{
	char closer[MAX_DELIMITER_BYTES + sizeof(")\"")] = ")";
	size_t size = 1;

	if (peek(lexer, 0) != '"')
		return false;
	for (; peek(lexer, size) != '('; size++) {
		if (size > MAX_DELIMITER_BYTES || !isgraph(peek(lexer, size)))
			return false;
		closer[size] = (char)peek(lexer, size);
	}
	closer[size] = '"';
	for (lexer->at += size; lexer->at < lexer->end && !take(lexer, closer);)
		lexer->at++;
	return true;
}

/* The same after the r of r#"..."#. */
static bool skip_rust_raw_string(struct lexer *lexer)
{
	size_t hashes = 0;

	while (peek(lexer, hashes) == '#')
		hashes++;
	if (peek(lexer, hashes) != '"')
		return false;
	for (lexer->at += hashes + 1; lexer->at < lexer->end;) {
		size_t closing = 0;

		if (*lexer->at++ != '"')
			continue;
		while (closing < hashes && take(lexer, "#"))
			closing++;
		if (closing == hashes)
			break;
	}
	return true;
}

static enum syntax_style take_word(struct lexer *lexer)
{
	const struct language *language = lexer->language;
	const char *word = lexer->at;

	skip_word(lexer);

	size_t size = lexer->at - word;

	if (language->is_rust) {
		if (is_listed(" r br cr ", word, size) && skip_rust_raw_string(lexer))
			return SYNTAX_STRING;
	} else if (is_listed(" R u8R uR UR LR ", word, size) && skip_cpp_raw_string(lexer)) {
		return SYNTAX_STRING;
	}
	if (is_listed(language->keywords, word, size))
		return SYNTAX_KEYWORD;
	if (is_listed(language->types, word, size))
		return SYNTAX_TYPE;
	if (language->is_rust && peek(lexer, 1) != '=' && take(lexer, "!"))
		return SYNTAX_DIRECTIVE;
	return SYNTAX_PLAIN;
}

/* Takes 1.5e3 and 1'000 whole, but only the 0 of 0..n and of 0.max(n). */
static void skip_number(struct lexer *lexer)
{
	for (skip_word(lexer); peek(lexer, 0) == '.' || peek(lexer, 0) == '\''; skip_word(lexer)) {
		bool goes_on =
			*lexer->at == '.' ? isdigit(peek(lexer, 1)) : isxdigit(peek(lexer, 1));

		if (!goes_on)
			return;
		lexer->at++;
	}
}

/* In Rust, 'a is a lifetime or a loop's label, and 'a' is a character. */
static enum syntax_style take_apostrophe(struct lexer *lexer)
{
	const char *start = lexer->at;

	if (lexer->language->is_rust && is_word_byte(peek(lexer, 1))) {
		lexer->at++;
		skip_word(lexer);
		if (peek(lexer, 0) != '\'')
			return SYNTAX_TYPE;
		lexer->at = start;
	}
	skip_quoted(lexer, '\'');
	return SYNTAX_STRING;
}

/* Takes "#include" or "#[derive". What follows has the styles of any other code. */
static enum syntax_style take_directive(struct lexer *lexer)
{
	lexer->at++;
	if (lexer->language->is_rust) {
		if (!take(lexer, "[") && !take(lexer, "!["))
			return SYNTAX_PLAIN;
	} else if (lexer->line_has_token) {
		return SYNTAX_PLAIN;
	}
	while (isblank(peek(lexer, 0)))
		lexer->at++;

	const char *word = lexer->at;

	skip_word(lexer);
	lexer->wants_header = is_listed(" include include_next import ", word, lexer->at - word);
	return SYNTAX_DIRECTIVE;
}

/* The current byte is not white space. */
static enum syntax_style take_token(struct lexer *lexer)
{
	unsigned char first = *lexer->at;
	bool is_header = lexer->wants_header && first == '<';

	lexer->wants_header = false;
	if (take(lexer, "//")) {
		skip_line_comment(lexer);
		return SYNTAX_COMMENT;
	}
	if (take(lexer, "/*")) {
		skip_block_comment(lexer);
		return SYNTAX_COMMENT;
	}
	if (first == '"' || is_header) {
		skip_quoted(lexer, is_header ? '>' : '"');
		return SYNTAX_STRING;
	}
	if (isdigit(first)) {
		skip_number(lexer);
		return SYNTAX_NUMBER;
	}
	if (first == '\'')
		return take_apostrophe(lexer);
	if (first == '#')
		return take_directive(lexer);
	if (is_word_byte(first))
		return take_word(lexer);
	lexer->at++;
	return SYNTAX_PLAIN;
}

static const struct language *language_of(const char *path)
{
	const char *suffix = strrchr(path_base_name(path), '.');

	/* The headers of the C++ library have no suffix. */
	if (!suffix)
		suffix = ".h";
	for (size_t i = 0; i < ARRAY_SIZE(LANGUAGES); i++)
		if (is_listed(LANGUAGES[i].suffixes, suffix, strlen(suffix)))
			return &LANGUAGES[i];
	return NULL;
}

void syntax_find_styles(const char *path, const char *text, size_t size, uint8_t *styles)
{
	struct lexer lexer = {.language = language_of(path), .at = text, .end = text + size};

	while (lexer.language && lexer.at < lexer.end) {
		const char *start = lexer.at;

		if (isspace((unsigned char)*start)) {
			lexer.line_has_token &= !is_line_end(*lexer.at++);
			continue;
		}

		enum syntax_style style = take_token(&lexer);

		memset(styles + (start - text), style, lexer.at - start);
		lexer.line_has_token = true;
	}
}
