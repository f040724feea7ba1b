/*
 * Rewrites each move in a jitdump as a second load of the function, at its new address. perf shows
 * the same for both, but `perf inject` 7.2 crashes on a move.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

bool dump_moves_exist(struct cursor records);

/*
 * Appends `records`, which must start after the header, to `out`. A move of a function that was
 * never loaded is left out. 0 or -ENOMEM.
 */
int dump_moves_replace(struct cursor records, struct buffer *out);
