/*
 * perf's build-id cache, ~/.debug. `perf report` looks there for a program before it tries the
 * recorded path, and `perf archive` packs from there.
 *
 *   ~/.debug/PATH/ID/elf             the program; or "vdso", or "kallsyms"
 *   ~/.debug/PATH/ID/debug           its separate debug file
 *   ~/.debug/.build-id/I/D           a link to that directory; I is the id's first two digits
 *
 * profkeep never creates the cache, and adds only to one that is the caller's own. No recording
 * depends on it, so a failure to add something is silent.
 */
#pragma once

#include "jit/programs/program_copy.h"

/* The cache's directory, to free(); or NULL if the caller has none. */
char *build_id_cache_find(void);

/* The path at which the cache would have a part of a build, such as "elf". To free(); or NULL. */
char *build_id_cache_path(const char *cache, const struct perf_file_identity *build,
			  const char *part);
/* Opens that part, if it really has the build id. `cache` may be NULL. */
bool build_id_cache_open(struct program_file *program, const char *cache,
			 const struct perf_file_identity *build, const char *part);

/* Gives a build a directory, if it has none, for the file that a recording calls `path`. */
bool build_id_cache_make_room(const char *cache, const struct perf_file_identity *build,
			      const char *path);
/* Adds a part of the build, unless the cache has it. */
void build_id_cache_add(const char *cache, const struct program_file *program, const char *path,
			const char *part, enum copy_method method);
