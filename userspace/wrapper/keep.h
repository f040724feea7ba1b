/*
 * Keeping the line tables of what a compiler builds; base/kept.h says why. This happens only under
 * `cover`. A failure is ignored, since the originals are usually still there at the end.
 */
#pragma once

#include <stdbool.h>

#include "base/kept.h"

struct keep_item;

/* Start it zeroed. */
struct keep_plan {
	struct keep_item *items;
	bool is_link; /* the compiler compiles and links in one step */
};

void keep_plan_deinit(struct keep_plan *plan);

/* Notes that the compiler is about to build `file` from `source`, as its command line has them. */
void keep_plan_add(struct keep_plan *plan, enum kept_form form, const char *file,
		   const char *source);

/* For when the compiler, which was started at `start_ns` by the files' clock, has succeeded. */
void keep_plan_carry_out(const struct keep_plan *plan, uint64_t start_ns);
