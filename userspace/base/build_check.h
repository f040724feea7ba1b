/* The programs with which Autoconf, CMake and Meson try out the compiler. No report has them. */
#pragma once

#include <stdbool.h>

/* Whether a program or an object lies where CMake or Meson builds its checks, and nothing else. */
bool build_check_owns_path(const char *path);
/*
 * Whether a program or a source has the name that Autoconf gives to its checks. A user's file can
 * have that name too. The difference is that `configure` deletes the source of a check.
 */
bool build_check_has_name(const char *path);
