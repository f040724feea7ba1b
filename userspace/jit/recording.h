/*
 * Edits what `perf record` wrote, in place, so that `perf inject` gets every name right.
 *
 * - Each jitdump is gathered into the store, and its marker replaced by one for the copy.
 * - perf lets a later mapping hide an earlier one, so an mprotect() of a JIT's arena takes the
 * names of the functions in it. perf spares only anonymous memory, and only in the process that
 * wrote the dump. Here every such mapping is put out of the way, also in the process's children.
 */
#pragma once

#include "jit/dump_store.h"

int recording_prepare(const char *path, struct dump_store *store, struct error *error);
