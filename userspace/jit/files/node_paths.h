/*
 * Node 18 and 20 copy a script's path into its jitdump from freed memory. The length is right, but
 * the bytes may be anything, and a NUL among them spoils every later entry. The function's name
 * contains the true path, so it is copied from there.
 */
#pragma once

#include "jit/files/dump_reader.h"

/* `body` is that of a record of lines, in memory that can be written. */
void node_paths_restore(struct cursor body, const struct jitdump_load *load, const char *name);
