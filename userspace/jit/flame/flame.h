/*
 * Draws a recording as a flame graph, in one file that needs nothing else. Start here for this
 * folder.
 *
 *   1. `perf script` prints each sample's stack, which is read as it comes     (script_reader.h)
 *   2. each frame gets a kind, and JIT code its inlined calls                  (stacks.h)
 *   3. equal stacks are added up                                               (call_tree.h)
 *   4. the widest are chosen and laid out                                      (boxes.h)
 *   5. and printed as SVG                                                      (picture.h)
 */
#pragma once

#include "base/error.h"

/* Fails if flame_draw() could not, or should not, write `output`. `recording` need not exist yet.
 */
int flame_check_output(const char *recording, const char *output, struct error *error);
/*
 * Writes a web page if `output` ends in .html or .htm, and otherwise SVG. A failure leaves an
 * earlier file of that name as it was.
 */
int flame_draw(const char *recording, const char *output, struct error *error);
