/* Finds an llvm-profdata that reads the raw profiles of a compiler. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What is known of the compiler behind some raw profiles. */
struct llvm_producer {
	unsigned raw_version; /* from LLVM_OLDEST_VERSION to LLVM_NEWEST_VERSION */
	unsigned clang_major; /* 0 when unknown */
	bool is_rustc;
};

/*
 * Sets *path, which the caller frees. The variable LLVM_PROFDATA overrides the search. -ENOENT,
 * with the package to install, when there is no such program.
 */
int llvm_profdata_tool_find(struct llvm_producer producer, char **path, struct error *error);
