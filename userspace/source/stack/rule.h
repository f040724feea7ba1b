/*
 * How to get from the registers at one address to those of the caller: one row of DWARF's call
 * frame information, in a form that outlives the file it came from.
 */
#pragma once

#include <elfutils/libdw.h>

#include "source/stack/thread_stack.h"

/* What a rule can recover besides the numbered registers. */
#define RULE_PC REGISTER_COUNT
#define RULE_CFA (REGISTER_COUNT + 1)

#define RULE_MAX_OPERATIONS 192

enum rule_kind {
	RULE_NONE,	/* nothing says where the caller is */
	RULE_NO_CALL,	/* it is said to be a return address, but follows no call */
	RULE_OUTERMOST, /* there is no caller */
	RULE_CALL,
	RULE_SIGNAL, /* the "caller" was interrupted by a signal */
	/* At or just after the system call of libc's clone(). As RULE_CALL in the parent; the child
	 * has a new stack. */
	RULE_CLONE,
};

/* One step of a DWARF expression. */
struct operation {
	uint8_t code;	/* a DW_OP_ constant */
	uint8_t number; /* the register of DW_OP_bregx */
	/* The operation that ends an expression names the register which gets the result. */
	bool is_last;
	uint8_t target;
	uint64_t operand;
};

/* The expressions follow one another, and that of the CFA is the first. */
struct rule {
	enum rule_kind kind;
	uint32_t preserved; /* a bit for each register that the caller has unchanged */
	size_t count;
	const struct operation *operations;
};

/* A rule that is being made. Start it zeroed. */
struct rule_draft {
	enum rule_kind kind;
	uint32_t preserved;
	size_t count;
	struct operation operations[RULE_MAX_OPERATIONS];
};

/* The registers that a function must give back unchanged, as bits. */
uint32_t rule_callee_saved(uint16_t machine);

/* Adds that `target` is the value of register `base`, or of RULE_CFA, plus `offset`. */
void rule_add_sum(struct rule_draft *draft, unsigned target, unsigned base, int64_t offset);
/* The same, but `target` is saved in memory at that address. */
void rule_add_saved(struct rule_draft *draft, unsigned target, unsigned base, int64_t offset);
/* Fills an empty draft. False when the tables have no row for the address. */
bool rule_from_tables(struct rule_draft *draft, Dwarf_CFI *tables, uint16_t machine,
		      uint64_t address);

/*
 * Replaces `registers` with the caller's. *cfa is set even after a failure, to 0 if not known.
 * Returns 0, -EFAULT when the stack lacks a word that is needed, or -EINVAL.
 */
int rule_apply(const struct rule *rule, const struct thread_stack *stack,
	       struct registers *registers, uint64_t *cfa);
