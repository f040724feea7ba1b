/*
 * Where a report shows each region of a function.
 *
 * The regions of a macro lie in the macro's definition, which all its uses share. A report shows
 * them at the use instead: at the line and column where the function's own text names the outermost
 * macro. Many regions can then land on one spot, so each gets an ordinal to tell it apart. The
 * ordinal is a hash of the positions that lead to the region. A running number would not do: it
 * must be the same in every instance of a template, even when `if constexpr` gives the instances
 * different regions.
 */
#pragma once

#include "toolchain/llvm/mapping.h"

struct llvm_place {
	const struct llvm_region *region;
	/*
	 * The region whose position a report shows: `region` itself, or the outermost expansion
	 * that leads to it. NULL when no expansion leads from the main file to the region's file.
	 */
	const struct llvm_region *shown_at;
	uint32_t ordinal; /* 0 for the first region of its kind and extent outside any macro */
	uint32_t term;	  /* gives the count; an expansion takes that of the macro's first region */
};

/* The places of one function. It can be reused for the next function, to save allocations. */
struct llvm_places {
	/* In the order of the source text, with each macro's regions after its expansion. */
	struct llvm_place *items;
	size_t count;
	size_t capacity;
	uint32_t main_file; /* the first file that is not a macro's use */
	struct llvm_file_walk *files;
	size_t file_capacity;
	uint32_t *repeats; /* for each region, how many equal regions come before it */
	size_t repeat_capacity;
};

void llvm_places_deinit(struct llvm_places *places);
/* Fills `places` from a mapping whose regions have been decoded. 0, -EBADMSG or -ENOMEM. */
int llvm_places_find(struct llvm_places *places, const struct llvm_mapping *mapping);
