/* The programs with which Autoconf, CMake and Meson try out the compiler. No report has them. */
#pragma once

#include <stdbool.h>

/* Whether a program or an object lies where CMake or Meson builds its checks, and nothing else. */
bool build_check_owns_path(const char *path);
/*
 * Whether a file has the name that Autoconf gives to its checks: conftest, with any suffix. A
 * user's file can have that name too. The difference is that `configure` deletes a check and its
 * source.
 */
bool build_check_has_name(const char *path);

/* What the sources of a program or an object show. Start it zeroed. */
struct build_check_sources {
	bool has_deleted; /* one has Autoconf's name, and is gone */
	bool has_users;	  /* one has that name, and is there */
};

void build_check_add_source(struct build_check_sources *sources, const char *path, bool exists);
/*
 * Whether the file with these sources is one of Autoconf's checks. A check can have all its code
 * from a file that it includes, and is then known only by `seems_one`: other signs that it is.
 */
bool build_check_is_autoconfs(const struct build_check_sources *sources, bool seems_one);
