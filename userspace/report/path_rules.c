#include "report/path_rules.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "toolchain/cargo_layout.h"
#include "toolchain/source_path.h"

/* Takes over `from`, which is NULL after a failed allocation. */
static int add_rule(struct path_rule_list *list, char *from, const char *to)
{
	if (!from || ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0) {
		free(from);
		return -ENOMEM;
	}
	list->items[list->count++] = (struct path_rule){from, to};
	return 0;
}

static int add_patterns(struct path_rule_list *list, const struct word_list *patterns)
{
	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];

		if (add_rule(list, strdup(pattern), NULL) < 0 ||
		    add_rule(list, source_path_canonical(pattern), NULL) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_map(struct path_rule_list *list, const char *map)
{
	size_t length = strcspn(map, "=");
	const char *to = map + length + 1;
	_cleanup_free_ char *from = strndup(map, length);
	_cleanup_free_ char *here = getcwd(NULL, 0);

	if (!from)
		return -ENOMEM;
	/* An empty OLD stands for the root, and so fits every absolute path. */
	if (!from[strspn(from, "/")])
		return add_rule(list, strdup(""), to);
	if (add_rule(list, path_join(here, from), to) < 0 ||
	    add_rule(list, source_path_canonical(from), to) < 0)
		return -ENOMEM;
	/* With -ffile-prefix-map, the names that the compiler recorded can be relative too. */
	return *from == '/' ? 0 : add_rule(list, path_join(NULL, from), to);
}

int path_rules_init(struct path_rules *rules, const struct path_options *options)
{
	*rules = (struct path_rules){.options = options};
	if (add_patterns(&rules->includes, &options->includes) < 0 ||
	    add_patterns(&rules->excludes, &options->excludes) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < options->maps.count; i++)
		if (add_map(&rules->maps, options->maps.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static void list_deinit(struct path_rule_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].from);
	free(list->items);
}

void path_rules_deinit(struct path_rules *rules)
{
	list_deinit(&rules->includes);
	list_deinit(&rules->excludes);
	list_deinit(&rules->maps);
}

int path_rules_map(const struct path_rules *rules, const char *path, char **out)
{
	*out = NULL;
	for (size_t i = 0; i < rules->maps.count; i++) {
		const struct path_rule *map = &rules->maps.items[i];
		size_t length = strlen(map->from);

		if (strncmp(path, map->from, length) != 0 || (path[length] && path[length] != '/'))
			continue;
		*out = text_format("%s%s", map->to, path + length);
		return *out ? 0 : -ENOMEM;
	}
	return 0;
}

/* A pattern matches whole components, anywhere in the path. */
static bool matches(const char *pattern, const char *path)
{
	if (fnmatch(pattern, path, FNM_LEADING_DIR) == 0)
		return true;
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
		if (fnmatch(pattern, slash + 1, FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

static bool any_matches(const struct path_rule_list *patterns, const char *path)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (matches(patterns->items[i].from, path))
			return true;
	return false;
}

bool path_rules_exclude(const struct path_rules *rules, const char *path)
{
	return any_matches(&rules->excludes, path);
}

bool path_rules_want(const struct path_rules *rules, const char *path, const char *recorded)
{
	if (path_rules_exclude(rules, path))
		return false;
	if (rules->includes.count)
		return any_matches(&rules->includes, path);
	return !source_path_is_foreign(path) && !source_path_is_foreign(recorded);
}

bool path_rules_want_auxiliary(const struct path_rules *rules, const char *path)
{
	char ordinary[PATH_MAX];

	snprintf(ordinary, sizeof(ordinary), "%.*s/lib.rs", (int)cargo_layout_owner_length(path),
		 path);
	for (size_t i = 0; i < rules->includes.count; i++) {
		const char *pattern = rules->includes.items[i].from;

		if (!strcmp(pattern, "*") ||
		    (matches(pattern, path) && !matches(pattern, ordinary)))
			return true;
	}
	return rules->options->cargo_tests;
}

bool path_rules_include_matches(const struct path_rules *rules, size_t index, const char *path)
{
	const struct path_rule *forms = &rules->includes.items[2 * index];

	return matches(forms[0].from, path) || matches(forms[1].from, path);
}
