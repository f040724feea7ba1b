/*
 * A program's own named 64-bit counters. Under `profkeep run` they are summed by name over the
 * whole process tree, however its processes end, into counters.json.
 *
 * Link with `profkeep flags`, or with `pkg-config --libs profkeep`.
 */
#ifndef PROFKEEP_COUNTERS_H
#define PROFKEEP_COUNTERS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROFKEEP_COUNTER_NAME_MAX 1024

/*
 * Finds the counter of this name, or adds it with the value 0, and stores its address.
 *
 * The address is valid until the process ends or execs, in forked children too, and any code may
 * add to it; threads need atomic additions. A child reads on from its parent's value, and what it
 * inherited is collected once. With no agent the counter is ordinary memory.
 *
 * Thread-safe, not async-signal-safe, and leaves errno alone. Returns 0, or -EINVAL (NULL or an
 * empty name), -ENAMETOOLONG, -ENOMEM, or -ENOSPC (about 4 million counters).
 */
int profkeep_counter(const char *name, uint64_t **address);

#ifdef __cplusplus
}
#endif

#endif
