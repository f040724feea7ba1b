/*
 * The tables of an object, a program or a member of an rlib are its sections __llvm_covmap,
 * __llvm_covfun and __llvm_prf_names, each after its size in 64 bits. The sections refer to each
 * other by hashes, so they need no relocation. Where an object has several of one name, as it has a
 * __llvm_covfun for each function, they are put end to end as the linker would.
 *
 * Code is known function by function, since a linker keeps only one copy of a header's function.
 */
#pragma once

#include "toolchain/llvm/covfun.h"
#include "toolchain/objects.h"

extern const struct toolchain_objects llvm_objects;

/*
 * Whether `known` has a real mapping for the function of this placeholder. A placeholder makes code
 * of every line in the function's body, comments included, so the real mapping must prevail. The
 * module's sources must be loaded. 1, 0 or -ENOMEM.
 */
int llvm_objects_has_real_mapping(struct llvm_module *module, const struct llvm_covfun_entry *entry,
				  const struct key_set *known);
