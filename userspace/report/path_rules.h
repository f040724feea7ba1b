/* What the user said about the sources: where they are, and what of them to leave out. */
#pragma once

#include <stdbool.h>

#include "report/word_list.h"

struct path_options {
	struct word_list includes; /* patterns for fnmatch() */
	struct word_list excludes;
	struct word_list maps; /* "OLD=NEW" */
	/* Each of these keeps something that a report otherwise leaves out. */
	bool no_markers;
	bool exception_branches;
	bool cargo_tests;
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
 * A report names files by their real, absolute paths, but the user may have typed a relative path
 * or gone through a symbolic link. So each pattern and each OLD is kept in both forms: as given,
 * and as the real path that it leads to.
 */
struct path_rules {
	const struct path_options *options;
	struct path_rule_list includes;
	struct path_rule_list excludes;
	struct path_rule_list maps;
};

/* 0 or -ENOMEM. `options` must outlive the rules. */
int path_rules_init(struct path_rules *rules, const struct path_options *options);
void path_rules_deinit(struct path_rules *rules);

/*
 * Applies the first map whose OLD is a prefix of `path`, in whole components. Sets *out to the new
 * path, to free(), or to NULL when no map applies. 0 or -ENOMEM.
 */
int path_rules_map(const struct path_rules *rules, const char *path, char **out);
/* Whether an --exclude pattern matches. */
bool path_rules_exclude(const struct path_rules *rules, const char *path);
/*
 * Whether the source at `path` belongs in the report. `recorded` is the compiler's name for it.
 * --exclude wins over --include. Without --include, system headers and Rust's libraries are left
 * out.
 */
bool path_rules_want(const struct path_rules *rules, const char *path, const char *recorded);
/*
 * Whether a wanted source stays though it is auxiliary; see toolchain/cargo_layout.h. An --include
 * keeps it by naming it or its folder of tests, and not by naming the package around them.
 */
bool path_rules_want_auxiliary(const struct path_rules *rules, const char *path);
/* Whether the --include at `index` in the options matches. */
bool path_rules_include_matches(const struct path_rules *rules, size_t index, const char *path);
