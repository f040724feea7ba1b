/*
 * Writes jitdumps for the JITs in a process tree that talk only to gdb.
 *
 * Such a JIT keeps a list of ELF objects in its memory, and calls an empty function, the hook,
 * after each change. A uprobe on the hook copies each object (bpf/jit.bpf.c), and the agent turns
 * the copy into jitdump records (object_dump.h).
 *
 * The obvious probe, one for all processes, would put a breakpoint in every user of libLLVM on the
 * machine. So the watcher is given the tree's events, and probes one process at a time:
 *
 *   fork          a new process, probed for each hook that its parent has
 *   exec          a new process with no hooks
 *   mapping       if the mapped code holds a hook, the process is probed for it
 *   thread exit   a probe that was tied to the thread moves to another; the last ends the process
 *
 * A probe comes a moment after its event, and the process is not held up for it. Instead, the list
 * is read right after attaching, and the objects in it are dated back to the event.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "jit/store/store.h"
#include "source/process/tree_events.h"

struct watcher;

/* Needs the privilege to load BPF programs. */
int watcher_create(struct store *store, struct watcher **out, struct error *error);
/* Finishes the jitdumps, and prints what was missed. */
void watcher_destroy(struct watcher *watcher);

/* Readable when watcher_read_probes() has something to do. */
int watcher_fd(const struct watcher *watcher);
/* Call this before giving the events that have come by now, which may end a process. */
void watcher_read_probes(struct watcher *watcher);
void watcher_handle_event(struct watcher *watcher, const struct tree_event *event);
/* Removes the probes of a process that is no longer to be recorded, if there are any. */
void watcher_forget(struct watcher *watcher, pid_t pid);
