/* What `profkeep perf` and its JVMTI agent have agreed on. */
#pragma once

/* The agent's path below the installation's prefix. */
#define JVM_AGENT_FILE "lib/profkeep/" JVM_AGENT_NAME
#define JVM_AGENT_NAME "libprofkeep-jvm.so"

/*
 * The options for loading the agent into a running JVM are "SINCE,DETAIL,LEASE":
 *
 *   SINCE    CLOCK_MONOTONIC, in nanoseconds, to which the existing code is dated
 *   DETAIL   1 if the JVM has -XX:+DebugNonSafepoints, so that this code has all its lines; or 0
 *   LEASE    a file on which profkeep holds a flock(). When that ends, however profkeep ends, the
 *            agent stops and removes its jitdump.
 *
 * With no options, the agent runs for as long as the JVM.
 */
#define JVM_AGENT_OPTIONS "%llu,%d,%s"
