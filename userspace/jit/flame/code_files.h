/*
 * What a recording says of the files that `perf script` names: which of them hold generated code,
 * and which calls were inlined at an address in an image (naming/images.h).
 *
 * perf can list inlined calls itself. But perf 6.1 does so only for `--call-graph dwarf`, asks
 * addr2line for each address, and then prints such frames without their file.
 */
#pragma once

#include "toolchain/code/debug_info.h"

/* Start it zeroed. */
struct code_files {
	struct code_file *generated;
	/* Of all the mapped files, the paths that hold a newline. Each has a NUL. */
	struct buffer multiline_paths;
};

/* Call code_files_deinit() after a failure too. */
int code_files_read(struct code_files *files, const char *recording, struct error *error);
void code_files_deinit(struct code_files *files);

/* Whether code in the file that perf calls `path` was made by a JIT. */
bool code_files_is_generated(const struct code_files *files, const char *path);
/*
 * Gives the names of the calls that were inlined at `address`, innermost first, and returns how
 * many; or -ENOMEM. The names last as long as `files`.
 */
int code_files_find_inlined(struct code_files *files, const char *path, uint64_t address,
			    const char *names[DEBUG_MAX_POSITIONS]);
