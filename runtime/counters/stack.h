/*
 * Copying the stack where a region begins or ends in the middle of calls, for an agent without BPF.
 *
 * The agent corrects the lines of the calls that are open there (see docs/linking.md). Unwinding in
 * the process would need the loader's lock and much stack, so the runtime only copies: registers,
 * the raw stack, and the list of code_list.h. The copy goes into the region's own
 * window, where it needs no descriptor and no message, and can be withdrawn when an exec fails.
 *
 * A module gets a copy only if some word of the stack points into its code. So a process with many
 * modules pays for the few that have a call open.
 *
 * A process that has never had a second thread ends without any system call from here. That is
 * quick, and safe even under a seccomp filter that the runtime has not been told of.
 *
 * A region has room for stacks only if the agent asks for them. Otherwise nothing here makes a
 * system call. No function changes errno.
 */
#pragma once

#include "counters/region.h"

/* The first four need the hub locked, outside a sandbox. */

/* A module has shared its first region. `load_count` is as in its `struct image`. */
void profkeep_stack_note_module(const struct region *region, uint64_t load_count);
/* A child has moved to its own regions. With `is_empty`, it has been given a new stack. */
void profkeep_stack_note_child(bool is_empty);
/* Call these around a reset. The calls that are open then end in one region, and begin the next. */
void profkeep_stack_note_reset(struct region *region);
void profkeep_stack_note_resumed(struct region *region, bool has_moved);

/* The rest need no hub. */

/* A child is about to run in this memory, as after vfork(). Its stacks are not taken. */
void profkeep_stack_note_guest(void);

/* The process is about to end or to call exec. `flags` is of `enum slot_flags`. */
void profkeep_stack_before_end(uint32_t flags);
void profkeep_stack_after_failed_exec(void);
/*
 * The module that has these handlers is being unloaded, or the process is in exit(). `callers` is
 * the frame address of its destructor, whose own call does not count as open.
 */
void profkeep_stack_before_unload(const struct fork_handlers *handlers, const void *callers);
