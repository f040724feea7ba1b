/*
 * `profkeep perf --flamegraph`. The graph is drawn once the agent has ended and the recording is in
 * its place, so neither a failure nor Ctrl-C while drawing can cost the recording.
 */
#pragma once

#include "jit/profile.h"

/* As profile_run(), but with stacks, which are then drawn in the file `graph` (flame/flame.h). */
int flame_run(const struct profile_options *options, const char *graph);
