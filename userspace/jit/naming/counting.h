/* Foresees what perf will show for a sample, and counts that in its process's tally (tally.h). */
#pragma once

#include "jit/naming/replay.h"

/* How many named functions of generated code a sample has in its stack. */
enum named_frames {
	NAMED_NONE,
	NAMED_ONE,
	NAMED_SEVERAL
};

/* Call this once perf has been told of the mappings that the sample needs. */
void counting_add(struct space *space, const struct perf_sample *sample, enum stack_method method,
		  enum named_frames named_frames);
