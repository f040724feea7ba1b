/*
 * Finding the rule for an address. The unwind tables decide where they have a row. Some code never
 * has one, and is recognised by its instructions or its place:
 *
 * - the trampoline that a signal handler returns to, in musl and in arm64's vDSO;
 * - the PLT, as lld writes it and as every linker does for arm64;
 * - the system call in glibc's clone(), and the instructions that part parent and child;
 * - the entry point of the dynamic loader;
 * - a function that was compiled without tables, if it begins by setting up a frame pointer.
 *
 * The frame pointer is trusted nowhere else. In a function that does not set it, it holds either
 * the caller's, and then a frame would be skipped, or any value at all.
 */
#pragma once

#include "source/stack/code_file.h"

/* Fills an empty draft. `pc` is the file's own address; `is_in_call` is as in a thread_stack. */
void rule_search(struct code_file *code, uint64_t pc, bool is_in_call, struct rule_draft *draft);

/* Fills an empty draft for the first instruction of any function. */
void rule_at_entry(uint16_t machine, struct rule_draft *draft);
/* Fills an empty draft for the call in the runtime's gate; see PROTOCOL_GATE_NAME. */
void rule_in_gate(uint16_t machine, struct rule_draft *draft);
/* Fills an empty draft for a 32-bit program in a system call, which it makes through the vDSO. */
void rule_in_vsyscall(struct rule_draft *draft);
