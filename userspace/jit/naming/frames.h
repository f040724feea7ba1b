/* Unwind rules for generated code whose source has none. */
#pragma once

#include <stdint.h>

#include "runtime/jit/frame.h"

/* Sets `frame` if this is code that is known by its name and size. */
bool frames_recognise(const char *name, uint64_t size, struct jit_frame *frame);

/*
 * The rule that follows the frame pointer, as `perf record -g` does. Without a rule, some of perf's
 * unwinders do the same, and some stop.
 */
struct jit_frame frames_follow_pointer(void);
