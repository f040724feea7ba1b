/*
 * What a recording says of the files that `perf script` names: which of them hold generated code,
 * and which calls were inlined at an address in an image (naming/images.h).
 *
 * perf can list inlined calls itself. But perf 6.1 does so only for `--call-graph dwarf`, asks
 * addr2line for each address, and then prints such frames without their file.
 */
#pragma once

#include "toolchain/code/debug_info.h"

struct code_file;

/* `*files` starts as NULL. Call code_files_clear() after a failure too. */
int code_files_read(struct code_file **files, const char *recording, struct error *error);
void code_files_clear(struct code_file **files);

/* Whether code in the file that perf calls `path` was made by a JIT. */
bool code_files_is_generated(struct code_file *files, const char *path);
/*
 * Gives the names of the calls that were inlined at `address`, innermost first, and returns how
 * many; or -ENOMEM. The names last as long as `files`.
 */
int code_files_find_inlined(struct code_file *files, const char *path, uint64_t address,
			    const char *names[DEBUG_MAX_POSITIONS]);
