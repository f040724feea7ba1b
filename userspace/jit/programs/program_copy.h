/*
 * Copies of programs, in a directory that has one for each build:
 *
 *   programs/KEY/NAME               KEY is the build id, or else stands for the inode and its times
 *   programs/KEY/.debug/DEBUG-NAME  the separate debug file, where perf and objdump look for it
 *
 * A copy appears whole or not at all. Functions return 0 or a negative errno.
 */
#pragma once

#include "jit/programs/program_file.h"

#define PROGRAMS_DIRECTORY "programs"

/* A hard link costs nothing, but changes with the original if that is overwritten in place. */
enum copy_method {
	COPY_BYTES,
	COPY_LINK_OR_BYTES,
	COPY_LINK,
};

/* Makes or replaces `path`, and makes the directories above it. Only its owner can read a copy. */
int program_copy_to(const struct program_file *program, const char *path, enum copy_method method);

/* The path of the program's copy below `root`, to free(); or NULL. `name` may have slashes. */
char *program_copy_path(const struct program_file *program, const char *root, const char *name);
/* The path for the debug file of the copy at `copy_path`, to free(); or NULL. */
char *program_copy_debug_path(const struct program_file *program, const char *copy_path);
/*
 * Changes the name by which copies of the program will refer to its debug file. perf looks for that
 * name in the working directory first, where the next build's file is, and checks no checksum.
 */
void program_copy_rename_debug(struct program_file *program);
