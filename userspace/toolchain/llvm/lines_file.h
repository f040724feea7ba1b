/*
 * NAME.lines lets a report rebuild a module without its binary. It holds what NAME.profraw lacks
 * for that: the coverage mappings, and the addresses that the records refer to. docs/llvm.md has
 * the format.
 *
 * A module's id is a digest of exactly this data and of the constant parts of NAME.profraw. So the
 * id serves as the checksum of both files, and storing them needs no second pass over the bytes.
 */
#pragma once

#include "toolchain/reporting.h"

/* See module_keep in struct toolchain. */
int llvm_lines_file_keep(struct module *base, const struct elf_file *file, int dir_fd,
			 struct error *error);
/* See module_store and module_load in struct toolchain_reporting. */
int llvm_lines_file_store(struct module *base, const struct destination *destination,
			  struct error *error);
int llvm_lines_file_load(const struct stored_module *stored, bool for_labels, struct module **out,
			 struct error *error);
