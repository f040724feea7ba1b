/*
 * What a link needs so that its counters work, and are shared with the agent.
 *
 * The program that links need not be the one that compiled: gcc may link clang's objects and a Rust
 * library, and rustc has `cc` link what gcc built for it. So the inputs are read, to see which
 * kinds of counter they have, and which compiler's own runtime each kind needs.
 */
#pragma once

#include "wrapper/cc_line.h"
#include "wrapper/compiler.h"

struct link {
	const struct cc_line *line;
	const char *driver; /* the real compiler that links */
	struct compiler compiler;
	const char *runtime; /* the folder with profkeep's libraries */
	unsigned counters;   /* the `counter_kinds` that this same command compiles */
};

/* Those in `first` belong before the inputs; those in `flags` after them, and before any -lc. */
void link_add_flags(const struct link *link, struct subprocess *first, struct subprocess *flags);

/* Whether the link has no C library, so that its code cannot be counted. */
bool link_is_freestanding(const struct cc_line *line);
