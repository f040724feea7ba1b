/*
 * What the generated programs of tests/lines call. None of it is instrumented.
 *
 * Each statement has a number, its slot, and appends that to the log of its process or thread. The
 * recorder makes every choice from a seed, and may end the program in any of these calls.
 */
#pragma once

#ifdef __cplusplus
#define NEVER_THROWS noexcept
extern "C" {
#else
#include <stdbool.h>
#define NEVER_THROWS
#endif

/* A statement without a call stores its slot at `cursor`, and then writes to `target`, which is
 * null once the program is to fault. `dice` changes at each call. */
extern volatile unsigned short *cursor;
extern volatile int *target;
extern unsigned dice;

void step(int slot);
/* Returns `result`. */
int value(int slot, int result) NEVER_THROWS;
/* Returns one of `count` choices, and logs slot + 1 + that choice. */
int pick(int slot, int count) NEVER_THROWS;
/* Runs the function in a new thread, until that has finished or is parked for ever. */
void in_thread(int slot, int (*function)(int), int depth);

/* These log slot + 1 when they return true, and slot + 2 when they return false. */
bool coin(int slot, int ignored) NEVER_THROWS;
bool may_recurse(int slot, int depth) NEVER_THROWS;
bool must_end(int slot) NEVER_THROWS;
bool may_fork(int slot) NEVER_THROWS;
bool may_vfork(int slot) NEVER_THROWS;
/* Takes the result of the fork that one of those two allowed. The parent waits for the child. */
bool is_child(int slot, int pid) NEVER_THROWS;

/* These log nothing. */
int combine(int first, int second, int third);
int fork_in_library(void);
void exec_in_library(void);

#ifdef __cplusplus
}
#endif
