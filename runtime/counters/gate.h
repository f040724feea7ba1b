/*
 * Registering fork handlers from a library that may be unloaded.
 *
 * glibc (since 2.36) holds no lock while it calls a fork handler. Another thread's dlclose() can
 * unmap the handler as it runs, or just before its first instruction, so nothing within the library
 * can prevent that. Pinning the library would change what the program sees of dlclose().
 *
 * So a library registers the gate: a few instructions in a mapping of their own, made once for the
 * process and never unmapped. The gate counts the threads that are inside it, and calls the
 * handlers of the host: the one loaded module that the hub's `host` field points to. A host that is
 * being unloaded names a successor, and waits for the gate to empty.
 */
#pragma once

#include "counters/hub.h"

/* The gate's code knows this layout. */
struct fork_handlers {
	void (*before)(void);
	void (*in_parent)(void);
	void (*in_child)(void);
};

/*
 * Makes every later fork() call the handlers of the hub's host, through the gate. If the caller's
 * module `is_permanent` (is never unloaded), `handlers` are registered directly instead. After one
 * success in a process, further calls do nothing. Calls libc, so the hub must not be locked.
 */
int profkeep_gate_install(struct hub *hub, const struct fork_handlers *handlers, bool is_permanent);

/*
 * Waits, for a limited time, until no thread is inside the gate, and so none is in a former host's
 * handlers. The hub must not be locked.
 */
void profkeep_gate_drain(struct hub *hub);
