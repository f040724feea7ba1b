/*
 * Checks and indexes a module's records, whether they come from its ELF file or from an output
 * directory. `path` names that origin in messages.
 */
#pragma once

#include "toolchain/llvm/module.h"

/*
 * Fills in `functions`, and says whether any function has value sites. Empties `bitmaps` if no
 * function has a bitmap.
 */
int llvm_layout_index_functions(struct llvm_module *module, const char *path, bool *has_sites,
				struct error *error);
/* Fills in `site_kinds` from relocated records. `file_size` bounds the number of sites. */
int llvm_layout_index_sites(struct llvm_module *module, const char *path, uint64_t file_size,
			    struct error *error);
/* Sets `base.id`, once all of the metadata has been read. */
void llvm_layout_compute_id(struct llvm_module *module);

/* Says in `error` what is wrong with the metadata, and returns -EBADMSG. */
int llvm_layout_damaged(const char *path, const char *what, struct error *error);
