/*
 * A folder that a build system has configured. A plain Makefile leaves no such mark, so its files
 * are in no tree.
 */
#pragma once

#include <stdbool.h>

#include "base/hash.h"

enum build_system {
	SYSTEM_AUTOCONF,
	SYSTEM_CMAKE,
	SYSTEM_MESON,
	SYSTEM_CARGO, /* one profile's folder, such as target/debug */
};

struct build_tree {
	const char *root;
	enum build_system system;
	/* The command worked or built in it, or ran a program from it. */
	bool is_active;
	/* It is not active, and is another build of sources that an active one has built. */
	bool is_alternative;
	struct build_tree *next;
};

/* Starts zeroed. */
struct build_trees {
	struct build_tree *list;
	struct known_folder *folders;
};

void build_trees_deinit(struct build_trees *trees);
/* The innermost tree that is or holds `path`, which is real and absolute; or NULL. */
struct build_tree *build_trees_find(struct build_trees *trees, const char *path);

/* The functions below return a string to free(), or NULL. */

/* The real path of the tree's sources. */
char *build_tree_find_sources(const struct build_tree *tree);
/* A compiler that the tree calls by its absolute path, and that is no wrapper. */
char *build_tree_find_plain_compiler(const struct build_tree *tree);
