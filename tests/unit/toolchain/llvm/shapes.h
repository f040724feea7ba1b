/* Small coverage mappings, written as text. */
#pragma once

#include "toolchain/llvm/places.h"

#define SHAPE_COUNTERS 4
#define SHAPE_MAX_PLACES 8
#define SHAPE_MAX_EXPRESSIONS 8

struct shape {
	struct llvm_mapping mapping;
	struct llvm_places places;
	uint64_t terms[LLVM_FIRST_COUNTER_TERM + SHAPE_COUNTERS + SHAPE_MAX_EXPRESSIONS];
};

/*
 * Makes a mapping with a region for each word of `text`, and evaluates it. The counters are `a` to
 * `d`, so `if (x) B; else C;` is "a b a-b". Words in braces lie inside the region before them.
 */
void shape_init(struct shape *shape, const char *text, const uint64_t *counters);
void shape_deinit(struct shape *shape);
