/*
 * What each part of the JVM's code cache was last known to hold.
 *
 * HotSpot reports a compiled method from a queue, some time after the method has begun to run. On a
 * busy machine that is long enough for many samples, which would get no name if the method were
 * dated by its report. So a method is dated back to when its addresses were last known to hold
 * something else, or else to the start.
 *
 * The agent also asks the JVM to report all its code again, and the history tells what is new.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct code_range {
	uint64_t start;
	uint64_t end;
	const void *method; /* NULL for a stub, which is any code that is not a Java method */
};

/* Start it zeroed, apart from `start_ns`. The caller does the locking. */
struct history {
	uint64_t start_ns;
	void *root; /* a tsearch() tree of ranges that do not overlap */
};

void history_deinit(struct history *history);

/* Whether this code has been added already. A stub that only encloses known stubs counts too. */
bool history_has(const struct history *history, struct code_range range);
/* Notes new code, and returns the time from which it is taken to be there. */
uint64_t history_add(struct history *history, struct code_range range, uint64_t now_ns);
/* Notes that the method at this address has been freed. */
void history_unload(struct history *history, uint64_t address, uint64_t now_ns);
