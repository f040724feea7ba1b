/* Which source files are reported, and under which names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A list of the command line's words. */
struct word_list {
	const char **items;
	size_t count;
	size_t capacity;
};

/* 0 or -ENOMEM. */
int word_list_add(struct word_list *list, const char *word);

struct source_rules {
	struct word_list includes; /* patterns for fnmatch() */
	struct word_list excludes;
	struct word_list path_maps; /* "OLD=NEW" */
};

/* `path` with the first of the maps that fits it applied, to free(); or NULL. */
char *source_rules_map(const struct source_rules *rules, const char *path);
bool source_rules_want(const struct source_rules *rules, const char *path);
