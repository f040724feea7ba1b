/*
 * Merges raw profiles into a .profdata file for PGO, with llvm-profdata.
 *
 * Each release of that tool reads only one raw version, but it reads the merged files of all older
 * releases. So the raw versions are merged from the oldest to the newest, each by its own tool,
 * which also takes in the result of the step before.
 */
#pragma once

#include "toolchain/reporting.h"

/* See merge_profiles in struct toolchain_reporting. -ENODATA when all the files are empty. */
int llvm_profdata_merge(const struct profile_file *files, size_t count, const char *temp_path,
			struct buffer *out, struct error *error);
