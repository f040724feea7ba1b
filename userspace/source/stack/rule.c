#include "source/stack/rule.h"

#include <dwarf.h>
#include <errno.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define MAX_DEPTH 16
#define RED_ZONE_BYTES 128

uint32_t rule_callee_saved(uint16_t machine)
{
	if (machine == EM_X86_64)
		return 1U << 3 | 1U << 6 | 0xfU << 12; /* rbx, rbp, r12 to r15 */
	if (machine == EM_386)
		return 1U << 3 | 7U << 5; /* ebx, ebp, esi, edi */
	return 0x7ffU << 19;		  /* x19 to x29 */
}

static bool add(struct rule_draft *draft, struct operation operation)
{
	if (draft->count == RULE_MAX_OPERATIONS)
		return false;
	draft->operations[draft->count++] = operation;
	return true;
}

static void end_expression(struct rule_draft *draft, unsigned target)
{
	draft->operations[draft->count - 1].is_last = true;
	draft->operations[draft->count - 1].target = target;
	if (target < REGISTER_COUNT)
		draft->preserved &= ~(1U << target);
}

void rule_add_sum(struct rule_draft *draft, unsigned target, unsigned base, int64_t offset)
{
	add(draft, (struct operation){.code = DW_OP_bregx, .number = base, .operand = offset});
	end_expression(draft, target);
}

void rule_add_saved(struct rule_draft *draft, unsigned target, unsigned base, int64_t offset)
{
	add(draft, (struct operation){.code = DW_OP_bregx, .number = base, .operand = offset});
	add(draft, (struct operation){.code = DW_OP_deref});
	end_expression(draft, target);
}

/* Gives the many forms of a register and of a constant one form each. */
static struct operation simplify(const Dwarf_Op *op)
{
	uint64_t number, offset = 0;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return (struct operation){.code = DW_OP_constu, .operand = op->atom - DW_OP_lit0};
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return (struct operation){.code = DW_OP_constu, .operand = op->number};
	if (op->atom == DW_OP_call_frame_cfa)
		return (struct operation){.code = DW_OP_bregx, .number = RULE_CFA};
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		number = op->atom - DW_OP_breg0;
		offset = op->number;
	} else if (op->atom == DW_OP_bregx) {
		number = op->number;
		offset = op->number2;
	} else if (op->atom == DW_OP_regx) {
		number = op->number;
	} else {
		return (struct operation){.code = op->atom, .operand = op->number};
	}
	return (struct operation){.code = DW_OP_bregx,
				  .number = number < REGISTER_COUNT ? number : UINT8_MAX,
				  .operand = offset};
}

/* For a register, libdw gives the place where it is kept, unless the last operation says not. */
static bool add_expression(struct rule_draft *draft, unsigned target, const Dwarf_Op *ops,
			   size_t count)
{
	bool is_value = target == RULE_CFA || ops[count - 1].atom == DW_OP_regx;

	if (ops[count - 1].atom == DW_OP_stack_value) {
		is_value = true;
		count--;
	}
	for (size_t i = 0; i < count; i++)
		if (!add(draft, simplify(&ops[i])))
			return false;
	if (!count || (!is_value && !add(draft, (struct operation){.code = DW_OP_deref})))
		return false;
	end_expression(draft, target);
	return true;
}

static enum rule_kind read_row(struct rule_draft *draft, Dwarf_Frame *row, uint16_t machine)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal;
	int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);

	if (return_column < 0 || return_column >= REGISTER_COUNT ||
	    dwarf_frame_cfa(row, &ops, &count) < 0 || !count ||
	    !add_expression(draft, RULE_CFA, ops, count) ||
	    dwarf_frame_register(row, return_column, room, &ops, &count) < 0)
		return RULE_NONE;
	if (!count && ops)
		return RULE_OUTERMOST;
	if (!count)
		rule_add_sum(draft, RULE_PC, return_column, 0);
	else if (!add_expression(draft, RULE_PC, ops, count))
		return RULE_NONE;

	/*
	 * A callee-saved register that the row does not mention is unchanged. libdw's own defaults
	 * cannot be used for that: version 0.188 leaves rbx out.
	 */
	uint32_t wanted = rule_callee_saved(machine) | 1U << registers_sp_number(machine);

	draft->preserved = rule_callee_saved(machine);
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		if (!is_signal && !(wanted >> number & 1))
			continue;
		if (dwarf_frame_register(row, number, room, &ops, &count) < 0 ||
		    (count && !add_expression(draft, number, ops, count)))
			return RULE_NONE;
	}
	return is_signal ? RULE_SIGNAL : RULE_CALL;
}

bool rule_from_tables(struct rule_draft *draft, Dwarf_CFI *tables, uint16_t machine,
		      uint64_t address)
{
	_cleanup_free_ Dwarf_Frame *row = NULL;

	if (!tables || dwarf_cfi_addrframe(tables, address, &row) != 0)
		return false;
	draft->kind = read_row(draft, row, machine);
	return true;
}

/* The state of one expression. */
struct evaluation {
	const struct thread_stack *stack;
	const struct registers *registers;
	uint64_t cfa;
	uint64_t values[MAX_DEPTH];
	size_t depth;
	uint64_t missing; /* the address of a word that the stack lacks */
};

static int push(struct evaluation *state, uint64_t value)
{
	if (state->depth == MAX_DEPTH)
		return -EINVAL;
	state->values[state->depth++] =
		state->registers->machine == EM_386 ? (uint32_t)value : value;
	return 0;
}

static int push_register(struct evaluation *state, unsigned number, uint64_t offset)
{
	const struct registers *registers = state->registers;

	if (number == RULE_CFA)
		return push(state, state->cfa + offset);
	/* The linker's rule for the PLT on x86 computes with the program counter. */
	if ((registers->machine == EM_X86_64 && number == 16) ||
	    (registers->machine == EM_386 && number == 8))
		return push(state, registers->pc + offset);
	if (number >= REGISTER_COUNT || !(registers->known >> number & 1))
		return -EINVAL;
	return push(state, registers->values[number] + offset);
}

static int push_combined(struct evaluation *state, uint8_t code, uint64_t a, uint64_t b)
{
	switch (code) {
	case DW_OP_plus:
		return push(state, a + b);
	case DW_OP_minus:
		return push(state, a - b);
	case DW_OP_mul:
		return push(state, a * b);
	case DW_OP_and:
		return push(state, a & b);
	case DW_OP_or:
		return push(state, a | b);
	case DW_OP_shl:
		return push(state, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(state, b < 64 ? a >> b : 0);
	case DW_OP_ge:
		return push(state, (int64_t)a >= (int64_t)b);
	default:
		return -EINVAL;
	}
}

/* Knows the operations that compilers, linkers and libraries use in unwind tables. */
static int evaluate(struct evaluation *state, const struct operation *operation)
{
	if (operation->code == DW_OP_bregx)
		return push_register(state, operation->number, operation->operand);
	if (operation->code == DW_OP_constu)
		return push(state, operation->operand);
	if (!state->depth)
		return -EINVAL;

	uint64_t top = state->values[--state->depth], word;

	switch (operation->code) {
	case DW_OP_drop:
		return 0;
	case DW_OP_dup:
		state->depth++;
		return push(state, top);
	case DW_OP_plus_uconst:
		return push(state, top + operation->operand);
	case DW_OP_deref:
		if (thread_stack_read(state->stack, top, &word))
			return push(state, word);
		state->missing = top;
		return -EFAULT;
	default:
		if (!state->depth)
			return -EINVAL;
		state->depth--;
		return push_combined(state, operation->code, state->values[state->depth], top);
	}
}

/* Evaluates the expression at *next, and leaves *next at its last operation. */
static int evaluate_expression(struct evaluation *state, const struct operation **next,
			       uint64_t *value)
{
	int r;

	state->depth = 0;
	for (r = evaluate(state, *next); !(*next)->is_last;) {
		++*next;
		if (r == 0)
			r = evaluate(state, *next);
	}
	if (r < 0)
		return r;
	if (!state->depth)
		return -EINVAL;
	*value = state->values[state->depth - 1];
	return 0;
}

/*
 * In an epilogue, the tables go on naming the slot of a register that has been popped. A copy of
 * the stack may begin above that slot.
 */
static bool is_popped(const struct registers *registers, uint64_t slot)
{
	uint64_t sp = registers->values[registers_sp_number(registers->machine)];

	return slot < sp && sp - slot <= RED_ZONE_BYTES;
}

int rule_apply(const struct rule *rule, const struct thread_stack *stack,
	       struct registers *registers, uint64_t *cfa)
{
	struct evaluation state = {.stack = stack, .registers = registers};
	struct registers caller = *registers;
	unsigned sp = registers_sp_number(registers->machine);

	*cfa = 0;
	caller.known &= rule->preserved;
	for (const struct operation *next = rule->operations; next < rule->operations + rule->count;
	     next++) {
		uint64_t value = 0;
		int r = evaluate_expression(&state, &next, &value);

		if (r < 0 && next->target >= RULE_PC)
			return r;
		if (next->target == RULE_CFA) {
			*cfa = state.cfa = caller.values[sp] = value;
			caller.known |= 1U << sp;
		} else if (next->target == RULE_PC) {
			caller.pc = value;
		} else if (r == 0) {
			caller.values[next->target] = value;
			caller.known |= 1U << next->target;
		} else if (r == -EFAULT && is_popped(registers, state.missing)) {
			caller.known |= registers->known & 1U << next->target;
		}
	}
	*registers = caller;
	return 0;
}
