/*
 * The order of a function's text once its macros are expanded. A mapping gives each use of a macro
 * a file of its own (see mapping.h), so positions of two files do not compare as numbers.
 */
#pragma once

#include "toolchain/llvm/places.h"

struct llvm_spot {
	uint32_t file;
	uint64_t position;
};

struct llvm_text_order {
	struct llvm_macro_use {
		const struct llvm_region *expansion; /* NULL for the function's own file */
		uint32_t depth; /* 1 for the function's own file; 0 when no expansion leads here */
	} * files;
};

/* 0 or -ENOMEM. */
int llvm_text_order_init(struct llvm_text_order *order, const struct llvm_mapping *mapping,
			 const struct llvm_places *places);
void llvm_text_order_deinit(struct llvm_text_order *order);

/* Both spots must be in files whose depth is not 0. */
bool llvm_spot_is_before(const struct llvm_text_order *order, struct llvm_spot a,
			 struct llvm_spot b);
/* The spot as `file` sees it: itself, or the use of the macro that holds it. 0 if neither. */
uint64_t llvm_spot_in_file(const struct llvm_text_order *order, struct llvm_spot spot,
			   uint32_t file);

static inline struct llvm_spot llvm_start_of(const struct llvm_region *region)
{
	return (struct llvm_spot){region->file, region->start};
}

static inline struct llvm_spot llvm_end_of(const struct llvm_region *region)
{
	return (struct llvm_spot){region->file, region->end};
}
