/*
 * Where a report shows each region of a function.
 *
 * The regions of a macro lie in its definition, which all of its uses share. A report wants them
 * at the use: on the line and column where the outermost macro is named in the function's own text.
 * An ordinal tells apart the regions that meet there. It is a hash of the positions that lead to
 * the region, and not a running number, so that it is the same in every instance of a template,
 * even when `if constexpr` gives the instances different regions.
 */
#pragma once

#include "toolchain/llvm/mapping.h"

struct llvm_place {
	const struct llvm_region *region;
	/*
	 * The region itself or the outermost expansion. NULL when no expansion leads to its file.
	 */
	const struct llvm_region *shown_at;
	uint32_t ordinal; /* 0 for the first region of its kind and extent outside any macro */
	uint32_t term;	  /* the region's; for an expansion, that of the macro's first region */
};

/* Can be used for one function after another, and keeps its memory. */
struct llvm_places {
	/* In the order of the source text, with each macro's regions after its expansion. */
	struct llvm_place *items;
	size_t count;
	size_t capacity;
	uint32_t main_file; /* the first file that is not a macro's use */
	struct llvm_file_walk *files;
	size_t file_capacity;
};

void llvm_places_deinit(struct llvm_places *places);
/* Takes a mapping whose regions are decoded. 0, -EBADMSG or -ENOMEM. */
int llvm_places_find(struct llvm_places *places, const struct llvm_mapping *mapping);
