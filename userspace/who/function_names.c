#include "who/function_names.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "report/demangle.h"

char *function_names_identifier(const char *wanted)
{
	const char *end = wanted + strcspn(wanted, "(<"), *start = end;

	while (start > wanted && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
		start--;
	return strndup(start, strstr(wanted, "operator") ? 0 : end - start);
}

/*
 * Whether `wanted`, as FILE:FUNCTION, names the static function `name`. FILE may be just the last
 * components of the path in `name`.
 */
static bool matches_with_file(const char *name, const char *wanted)
{
	const char *bare = demangle_strip_file(name), *wanted_bare = demangle_strip_file(wanted);
	size_t file = bare - name, tail = wanted_bare - wanted;

	return tail > 1 && tail <= file && !strcmp(bare, wanted_bare) &&
	       !memcmp(bare - tail, wanted, tail - 1) && (tail == file || bare[-tail - 1] == '/');
}

int function_names_match(const char *name, const char *wanted, const char *identifier)
{
	if (!name || !strstr(name, identifier))
		return 0;
	if (!strcmp(demangle_strip_file(name), wanted) || matches_with_file(name, wanted))
		return 1;

	_cleanup_free_ char *plain = demangle(name, true);

	return plain ? demangle_matches(plain, wanted) : -ENOMEM;
}
