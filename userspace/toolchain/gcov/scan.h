/*
 * Recognising gcov instrumentation in an ELF file, without its symbols. Every file that a tree runs
 * comes through here, so these functions read as little as they can.
 */
#pragma once

#include "toolchain/elf_file.h"

/*
 * Appends to `addresses`, as uint64_t, each place in writable data that begins like a gcov_info,
 * GCC's description of one object: a version, and then a null pointer.
 */
int gcov_scan_candidates(const struct elf_file *file, struct buffer *addresses,
			 struct error *error);
