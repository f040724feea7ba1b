#include "report/demangle.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/subprocess.h"
#include "base/text.h"

struct demangled {
	UT_hash_handle hh;
	char *plain;
	char name[];
};

static void demangled_destroy(struct demangled *entry)
{
	free(entry->plain);
	free(entry);
}

void demangler_deinit(struct demangler *demangler)
{
	HASH_DESTROY(demangler->names, demangled_destroy);
}

const char *demangle_strip_file(const char *name)
{
	const char *bare = name + strlen(name);

	while (bare > name && bare[-1] != ':' && bare[-1] != ';')
		bare--;
	/* The colons in an Objective-C method's name are its own. */
	return *bare && *bare != ']' ? bare : name;
}

int demangler_add(struct demangler *demangler, const char *name)
{
	struct demangled *entry;

	name = demangle_strip_file(name);
	if ((!text_starts_with(name, "_Z") && !text_starts_with(name, "_R")) || strchr(name, '\n'))
		return 0;
	HASH_FIND_STR(demangler->names, name, entry);
	if (entry)
		return 0;
	entry = calloc(1, sizeof(*entry) + strlen(name) + 1);
	if (!entry)
		return -ENOMEM;
	strcpy(entry->name, name);
	HASH_ADD_STR(demangler->names, name, entry);
	if (!HASH_ADD_FAILED(entry))
		return 0;
	free(entry);
	return -ENOMEM;
}

int demangler_run(struct demangler *demangler, struct error *error)
{
	_cleanup_free_ char *program = demangler->names ? subprocess_find_program("c++filt") : NULL;
	_cleanup_(subprocess_deinit) struct subprocess job = {0};

	if (!program)
		return 0;
	subprocess_add(&job, "%s", program);
	subprocess_add(&job, "--no-verbose");
	if (demangler->omits_parameters)
		subprocess_add(&job, "--no-params");
	for (struct demangled *entry = demangler->names; entry; entry = entry->hh.next) {
		buffer_bytes(&job.input, entry->name, strlen(entry->name));
		buffer_bytes(&job.input, "\n", 1);
	}

	int r = subprocess_run(&job, "demangling", error);
	char *rest = (char *)job.output.data;

	for (struct demangled *entry = demangler->names; r == 0 && rest && entry;
	     entry = entry->hh.next) {
		free(entry->plain);
		entry->plain = strdup(strsep(&rest, "\n"));
		if (!entry->plain)
			return error_no_memory(error);
	}
	return r;
}

const char *demangler_get(const struct demangler *demangler, const char *name)
{
	struct demangled *entry;

	name = demangle_strip_file(name);
	HASH_FIND_STR(demangler->names, name, entry);
	return entry && entry->plain && *entry->plain ? entry->plain : name;
}

/* Just past the bracket that closes the one at `text`, or NULL. */
static const char *skip_group(const char *text)
{
	int depth = 0;

	for (const char *at = text; *at; at++) {
		depth += !!strchr("<([", *at) -
			 (strchr(">)]", *at) && !(*at == '>' && at[-1] == '-'));
		if (!depth)
			return at + 1;
	}
	return NULL;
}

/* Passes over what `wanted` may leave out here: "<int>", "::<i32>", "[abi:cxx11]", " as Trait>". */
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

static bool matches_here(const char *plain, const char *wanted)
{
	while (plain && *wanted) {
		if (*plain == *wanted) {
			plain++;
			wanted++;
		} else {
			plain = *plain == ' ' && plain[-1] == ',' ? plain + 1
								  : skip_optional(plain);
		}
	}
	return plain && is_ending(plain);
}

bool demangle_matches(const char *plain, const char *wanted)
{
	/* A name starts a scope or follows the return type, and never lies among the parameters. */
	for (const char *at = plain; at && *at;) {
		bool starts = at == plain || strchr(": <", at[-1]);

		if (starts && *at == *wanted && matches_here(at, wanted))
			return true;
		at = *at == '(' || (*at == '<' && !starts) ? skip_group(at) : at + 1;
	}
	return false;
}
