#include "report/sources.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

/* Code that is not the user's own. clang leaves system headers out by itself. */
static const char *const FOREIGN[] = {
	"/usr/include/*",      "/usr/lib/*",	 "/rustc/*",
	"*/.cargo/registry/*", "*/.cargo/git/*", "*/.rustup/toolchains/*",
};

int word_list_add(struct word_list *list, const char *word)
{
	if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = word;
	return 0;
}

char *source_rules_map(const struct source_rules *rules, const char *path)
{
	for (size_t i = 0; i < rules->path_maps.count; i++) {
		const char *old = rules->path_maps.items[i];
		size_t length = strcspn(old, "=");
		const char *new = old + length + 1;

		while (length && old[length - 1] == '/')
			length--;
		if (!strncmp(path, old, length) && (!path[length] || path[length] == '/'))
			return text_format("%s%s", new, path + length);
	}
	return strdup(path);
}

static bool matches(const char *const *patterns, size_t count, const char *path)
{
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(patterns[i], path, FNM_LEADING_DIR) == 0)
			return true;
		for (const char *tail = path; (tail = strchr(tail, '/'));)
			if (fnmatch(patterns[i], ++tail, FNM_LEADING_DIR) == 0)
				return true;
	}
	return false;
}

bool source_rules_want(const struct source_rules *rules, const char *path)
{
	if (matches(rules->excludes.items, rules->excludes.count, path))
		return false;
	if (rules->includes.count)
		return matches(rules->includes.items, rules->includes.count, path);
	return !matches(FOREIGN, ARRAY_SIZE(FOREIGN), path);
}
