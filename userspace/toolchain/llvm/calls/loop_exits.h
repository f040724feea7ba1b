/*
 * The text that lies above an open call, and that a tour (tour.h) enters only after the call:
 *
 *     loop {
 *         if is_done() {
 *             save(); break;     this line
 *         }
 *         work();                the open call
 *     }
 *
 * Such text follows a condition that the tour passes twice, and is no part of a turn of the loop.
 */
#pragma once

#include "toolchain/llvm/calls/tour.h"

/* Sets is_exit[place] for those places. It may be set below the call too. 0 or -ENOMEM. */
int llvm_loop_exits_find(struct llvm_tour *tour, bool *is_exit);

/*
 * Evaluates `terms` for one turn of a loop: along `way` up to its last block, which must be on the
 * path, and from there along the path to where `way` starts. False if an increment depends on data.
 */
bool llvm_loop_count_turn(const struct llvm_tour *tour, struct llvm_stretch way, uint64_t *terms);
