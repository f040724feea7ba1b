#include "report/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "base/text.h"

#undef ARRAY_SIZE /* libiberty has its own */
#include <libiberty/demangle.h>

#define MAX_PLAIN_BYTES (32 << 10)

const char *demangle_strip_file(const char *name)
{
	const char *bare = name + strlen(name);

	while (bare > name && bare[-1] != ':' && bare[-1] != ';')
		bare--;
	/* An Objective-C method ends in ']'. Its colons are part of its name and mark no file. */
	return *bare && *bare != ']' ? bare : name;
}

/*
 * The demangler's output, with a limit. A short mangled name can refer to its own parts again and
 * again, and so expand to gigabytes. The demangler's callback cannot return an error, so it leaves
 * by longjmp() when `text` is full.
 */
struct plain_name {
	jmp_buf too_long;
	size_t size;
	char text[MAX_PLAIN_BYTES];
};

static void append(const char *text, size_t size, void *context)
{
	struct plain_name *plain = context;

	if (size > sizeof(plain->text) - plain->size)
		longjmp(plain->too_long, 1);
	memcpy(plain->text + plain->size, text, size);
	plain->size += size;
}

static bool try_demangle(const char *name, int options, struct plain_name *plain)
{
	if (setjmp(plain->too_long))
		return false;
	/* Rust's older names are valid C++ names too, so Rust is tried first. */
	plain->size = 0;
	if (rust_demangle_callback(name, options, append, plain))
		return true;
	plain->size = 0;
	return cplus_demangle_v3_callback(name, options, append, plain);
}

char *demangle(const char *name, bool with_parameters)
{
	int options = DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0);
	const char *bare = demangle_strip_file(name);
	bool is_mangled = text_starts_with(bare, "_Z") || text_starts_with(bare, "_R");
	struct plain_name plain;

	if (is_mangled && try_demangle(bare, options, &plain))
		return strndup(plain.text, plain.size);
	return strdup(bare);
}

/* `text` points at an opening bracket. Returns the position after its closing bracket, or NULL. */
static const char *skip_group(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++) {
		bool is_arrow = *at == '>' && at[-1] == '-';

		if (strchr("<([", *at))
			depth++;
		else if (strchr(">)]", *at) && !is_arrow)
			depth--;
		if (!depth)
			return at + 1;
	}
	return NULL;
}

/*
 * Skips one piece that the user may leave out of a name: "<int>", "::<i32>", "[abi:cxx11]" or " as
 * Trait>". Returns NULL when `plain` does not start with such a piece.
 */
static const char *skip_optional(const char *plain)
{
	if (text_starts_with(plain, "::<"))
		return skip_group(plain + 2);
	if (*plain == '<' || text_starts_with(plain, "[abi:"))
		return skip_group(plain);
	if (text_starts_with(plain, " as ") && strstr(plain, ">::"))
		return strstr(plain, ">::") + 1;
	return *plain == '>' ? plain + 1 : NULL;
}

/* Whether only parameters and qualifiers are left: "(int) const", but not "(int)::{lambda()#1}". */
static bool is_ending(const char *plain)
{
	for (const char *next; (next = skip_optional(plain));)
		plain = next;
	if (*plain == '(')
		plain = skip_group(plain);
	return plain && (!*plain || (*plain == ' ' && !strpbrk(plain, "(:,>")));
}

/* Whether `wanted` matches from the first byte of `plain` to the end of the function's name. */
static bool matches_here(const char *plain, const char *wanted)
{
	while (plain && *wanted) {
		if (*plain == *wanted) {
			plain++;
			wanted++;
		} else if (*plain == ' ' && plain[-1] == ',') {
			plain++;
		} else {
			plain = skip_optional(plain);
		}
	}
	return plain && is_ending(plain);
}

bool demangle_matches(const char *plain, const char *wanted)
{
	/*
	 * Try each position where a name can begin: at the start, or after "::", a space or "<".
	 * Parameter lists and template arguments are skipped, since a name in them is not the
	 * function's.
	 */
	for (const char *at = plain; at && *at;) {
		bool starts = at == plain || strchr(": <", at[-1]);

		if (starts && *at == *wanted && matches_here(at, wanted))
			return true;
		if (*at == '(' || (*at == '<' && !starts))
			at = skip_group(at);
		else
			at++;
	}
	return false;
}
