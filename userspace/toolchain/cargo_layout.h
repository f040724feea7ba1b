/*
 * The Rust sources that cargo-llvm-cov leaves out of a report, told by their place in a workspace.
 * Those that the path alone gives away are source_path_is_foreign().
 */
#pragma once

#include <stddef.h>

/*
 * Whether the file at the real path `path` is a test, an example, a benchmark, a build script, a
 * vendored crate or something that Cargo generated. `directory` is where the compiler ran, or NULL.
 * It asks the file system. Returns 1, 0 or -ENOMEM.
 */
int cargo_layout_is_auxiliary(const char *path, const char *directory);
/*
 * The length of the folder that an auxiliary file belongs to, going by the path alone: the one
 * above `tests` and the like, or else the file's own.
 */
size_t cargo_layout_owner_length(const char *path);
