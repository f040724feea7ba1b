/*
 * Gives names to the code of a HotSpot JVM that is already running, by loading profkeep's JVMTI
 * agent (runtime/jvmti) into it. The JVM may be in other namespaces, and belong to another user.
 *
 * The agent writes a jitdump of all the code that the JVM has, and goes on adding to it. perf
 * learns of that file from its mapping, as with any JIT. When profkeep lets go, or dies, the agent
 * stops and removes the file. If the JVM refuses agents, it is asked for a perf map instead.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start it zeroed. */
struct attached_jvms {
	struct attached_jvm *items;
	size_t count;
	size_t capacity;
};

/*
 * Does nothing unless `pid` is a HotSpot JVM that has not been tried yet. A failure costs only
 * names, and is reported with a message. Takes at most 20 s, for a JVM that does not
 * answer.
 *
 * Best call it before perf starts, with a `since_ns` of 0: the agent's work then stays out of the
 * recording. Otherwise `since_ns` is a time after the process's last exec, and the code that the
 * JVM has now also names the samples since then.
 */
void jvm_attach(struct attached_jvms *jvms, int pid, uint64_t since_ns);
/* Whether `pid` is a JVM that was tried, and is not known to have -XX:+PreserveFramePointer. */
bool jvm_lacks_frame_pointers(const struct attached_jvms *jvms, int pid);
/* Whether the path is that of a copy of this version's agent, which is deleted once loaded. */
bool jvm_is_agent_copy(const char *path);
/* Has the JVMs without an agent write their perf maps again. Call it once perf has stopped. */
void jvm_update_maps(const struct attached_jvms *jvms);
/* Stops the agents, which remove their jitdumps. So call it after the sources are gathered. */
void jvm_detach_all(struct attached_jvms *jvms);
