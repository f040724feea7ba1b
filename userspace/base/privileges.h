/*
 * Giving up all privileges but those that the agent goes on using.
 *
 * The agent needs root to load BPF. After that it parses what untrusted programs supply, so it
 * drops what it can, in every thread and permanently. It is left with two sets of capabilities:
 *
 * - The *active* ones always apply. For an ordinary user they give no access to any file.
 * - The *reserve* applies only while the agent opens a file under /proc/PID. A process of the tree
 *   may have changed its user, or made itself non-dumpable, and its counters must still be read.
 *
 * Changing only the effective user id would not do: a process whose real or saved id is 0 can
 * become root again, and owns root's files even with no capability. docs/trust.md lists what
 * remains.
 */
#pragma once

#include "base/rights.h"

struct privilege_needs {
	const struct user *user;
	bool uses_bpf;	      /* the process goes on reading and writing BPF maps */
	bool signals_command; /* it passes signals on to a command, which may change its user */
};

/* 0 or a negative errno. After a failure the process must end, as its threads may then differ. */
int privileges_drop(const struct privilege_needs *needs);

/* Opens a path under /proc with the reserve. Returns the descriptor, or a negative errno. */
int privileges_open_in_proc(const char *path, int flags);
