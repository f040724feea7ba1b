/*
 * The options file, in which a project keeps the options of its reports: finding it, and splitting
 * it into names and values. reporting.c knows what they mean. docs/gating.md has the syntax.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "cli/report_options.h"

#define OPTIONS_FILE_NAME "profkeep.conf"

/*
 * Looks in `root`, unless that is NULL, and then from the working directory up to the top of its
 * work tree. Sets *path to the first file found, to free(), or to NULL. -EPERM for a file that
 * another user could have left there to steer this one.
 */
int options_file_find(const char *root, char **path, struct error *error);

/* Takes one option. `value` is NULL if the line has only a name. Both last only for the call. */
typedef int options_visitor(void *context, const char *name, const char *value,
			    struct error *error);

/*
 * Calls `visit` with each option of the file. Stops at the first failure, and puts `path` and the
 * line before its message.
 */
int options_file_read(const char *path, options_visitor *visit, void *context, struct error *error);

/*
 * A value from a file in `folder`, as it would be given on the command line. Returns a string to
 * free(), or NULL.
 */
char *options_file_translate(const char *folder, enum report_value kind, const char *value);
