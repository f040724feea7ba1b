/*
 * Checks and indexes a module's records, whether they come from its ELF file or from an output
 * directory. `path` names that origin in messages.
 */
#pragma once

#include "toolchain/llvm/module.h"

/*
 * Fills in module->functions and the counter count. Sets *has_sites to true if any function has
 * value sites (values.h), and otherwise leaves it alone. Empties module->bitmaps if no function has
 * a bitmap.
 */
int llvm_layout_index_functions(struct llvm_module *module, const char *path, bool *has_sites,
				struct error *error);
/*
 * Fills in module->site_kinds. The records must have been relocated. `file_size` serves as a limit
 * on the number of sites that a damaged file can claim.
 */
int llvm_layout_index_sites(struct llvm_module *module, const char *path, uint64_t file_size,
			    struct error *error);
/* Sets `base.id`, once all of the metadata has been read. */
void llvm_layout_compute_id(struct llvm_module *module);

/* Says in `error` what is wrong with the metadata, and returns -EBADMSG. */
int llvm_layout_damaged(const char *path, const char *what, struct error *error);
