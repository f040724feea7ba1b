/*
 * Writes jitdumps for the JITs in a process tree that talk only to gdb.
 *
 * A uprobe for all processes would put a breakpoint in every user of libLLVM on the machine. So a
 * probe is attached to each process of the tree, when it maps or inherits a file that has the hook.
 * That comes a moment late, and the process is not held up for it. Instead, the list that it keeps
 * for gdb is read right after, and what is in it is dated back to the mapping or the fork.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "jit/dump_store.h"

struct watcher;

/* `root` must not have started its work. Needs the privilege to load BPF programs. */
int watcher_create(pid_t root, struct dump_store *store, struct watcher **out, struct error *error);
/* Finishes the dumps, and says what was missed. */
void watcher_destroy(struct watcher *watcher);

/* Readable when watcher_work() has something to do. */
int watcher_fd(const struct watcher *watcher);
void watcher_work(struct watcher *watcher);
