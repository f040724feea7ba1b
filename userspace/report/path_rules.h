/* What the user said about paths: --include, --exclude and --path-map. */
#pragma once

#include <stdbool.h>

#include "report/word_list.h"

struct path_options {
	struct word_list includes; /* patterns for fnmatch() */
	struct word_list excludes;
	struct word_list maps; /* "OLD=NEW" */
};

struct path_rule {
	char *from;	/* a pattern, or the OLD of a map */
	const char *to; /* the NEW of a map */
};

struct path_rule_list {
	struct path_rule *items;
	size_t count;
	size_t capacity;
};

/*
 * A report names files by their real, absolute paths, and the user may not have. So each pattern
 * and each OLD is kept both as it was given, and as the path that it leads to.
 */
struct path_rules {
	struct path_rule_list includes;
	struct path_rule_list excludes;
	struct path_rule_list maps;
};

/* 0 or -ENOMEM. `options` must outlive the rules. */
int path_rules_init(struct path_rules *rules, const struct path_options *options);
void path_rules_deinit(struct path_rules *rules);

/* Applies the first map that fits. Sets *out to a path to free(), or NULL. 0 or -ENOMEM. */
int path_rules_map(const struct path_rules *rules, const char *path, char **out);
/* Whether a source is reported. `recorded` is the name that the compiler knew it by. */
bool path_rules_want(const struct path_rules *rules, const char *path, const char *recorded);
