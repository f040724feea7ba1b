/*
 * A walk through x86-64 code, to learn what calls it would make, and with what arguments.
 *
 * clang describes an object's counters only in a function that passes them to its runtime (see
 * writeout.h). The optimizer turns that function into a loop over tables, a loop over some of them,
 * or a run of calls with constants, so no pattern finds them all. But the function has no input. So
 * this file interprets it, and stops at each call instead of making it.
 *
 * Each value is either known or not. An instruction that is not listed here, or a branch or a load
 * that depends on an unknown value, fails the walk. So a walk can fail, but cannot mislead.
 *
 * The agent walks a file, and the runtime its own memory, so this uses nothing of libc.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The walk has a stack of its own, at an address that no module can have. */
#define WALK_STACK_BYTES 256
#define WALK_STACK_BASE 0x7f00000000000000ULL
#define WALK_STACK_TOP (WALK_STACK_BASE + WALK_STACK_BYTES - 8) /* at the return address */
#define WALK_MAX_STEPS 256					/* from one call to the next */
#define WALK_ARGUMENTS 3

enum walk_register {
	WALK_RAX,
	WALK_RCX,
	WALK_RDX,
	WALK_RBX,
	WALK_RSP,
	WALK_RBP,
	WALK_RSI,
	WALK_RDI,
	WALK_R11 = 11,
	WALK_REGISTERS = 16,
};

/* In the order in which x86 numbers them. */
enum walk_operation {
	WALK_ADD,
	WALK_OR,
	WALK_AND = 4,
	WALK_SUBTRACT,
	WALK_XOR,
	WALK_COMPARE,
};

struct walk_value {
	uint64_t bits;
	bool is_known;
};

struct walk_call {
	uint64_t target;
	struct walk_value arguments[WALK_ARGUMENTS];
};

enum walk_event {
	WALK_GOES_ON,
	WALK_CALLS,
	WALK_RETURNS,
	WALK_FAILS,
};

/* Reads a number of 1 to 8 bytes of the module. False if the module has no such address. */
typedef bool walk_reader(void *context, uint64_t address, size_t size, uint64_t *value);

struct walk {
	walk_reader *read;
	void *context;
	uint64_t next; /* the address of the next byte of code */
	bool has_failed, has_returned;
	struct walk_value registers[WALK_REGISTERS];
	uint32_t stack[WALK_STACK_BYTES / 4];
	uint64_t known_cells; /* a bit for each item of `stack` */
	struct walk_flags {
		bool are_known, zero, carry, less;
	} flags;

	/* The instruction at hand. */
	uint8_t rex;  /* its prefix that widens it and extends its register numbers, or 0 */
	size_t width; /* of its operands: 4 or 8 bytes */
};

/* What an instruction's ModRM byte names: a register, and another register or some memory. */
struct walk_operands {
	unsigned first; /* for some opcodes, this chooses the operation instead */
	unsigned second;
	bool is_memory;
	struct walk_value address;
};

static inline struct walk_value walk_known(uint64_t bits)
{
	return (struct walk_value){bits, true};
}

static inline struct walk_value walk_fail(struct walk *walk)
{
	walk->has_failed = true;
	return (struct walk_value){0};
}

static inline void walk_start(struct walk *walk, walk_reader *read, void *context,
			      uint64_t function)
{
	walk->read = read;
	walk->context = context;
	walk->next = function;
	walk->has_failed = walk->has_returned = false;
	walk->flags = (struct walk_flags){0};
	walk->known_cells = 0;
	for (size_t i = 0; i < WALK_REGISTERS; i++)
		walk->registers[i] = (struct walk_value){0};
	walk->registers[WALK_RSP] = walk_known(WALK_STACK_TOP);
}

static inline int64_t walk_signed(uint64_t bits, size_t size)
{
	unsigned unused = 64 - 8 * size;

	return (int64_t)(bits << unused) >> unused;
}

static inline uint64_t walk_unsigned(uint64_t bits, size_t size)
{
	return size == 8 ? bits : (uint32_t)bits;
}

/* Takes the next bytes of code, as a signed number. */
static inline int64_t walk_fetch(struct walk *walk, size_t size)
{
	uint64_t bits = 0;

	if (walk->has_failed || !walk->read(walk->context, walk->next, size, &bits))
		walk_fail(walk);
	walk->next += size;
	return walk_signed(bits, size);
}

/* The index in `stack` of these bytes; or -1, which fails the walk if they are near the stack. */
static inline int walk_cell(struct walk *walk, uint64_t address, size_t size)
{
	uint64_t offset = address - WALK_STACK_BASE;

	if (offset <= WALK_STACK_BYTES - size && offset % 4 == 0)
		return (int)offset / 4;
	if (offset + UINT32_MAX < 2ULL * UINT32_MAX)
		walk_fail(walk);
	return -1;
}

static inline struct walk_value walk_load(struct walk *walk, struct walk_value address, size_t size)
{
	int cell = walk_cell(walk, address.bits, size);
	struct walk_value value = walk_known(0);

	if (!address.is_known || walk->has_failed)
		return walk_fail(walk);
	if (cell < 0 && !walk->read(walk->context, address.bits, size, &value.bits))
		return walk_fail(walk);
	for (size_t i = 0; cell >= 0 && i < size / 4; i++) {
		value.is_known &= walk->known_cells >> (cell + i) & 1;
		if (value.is_known)
			value.bits |= (uint64_t)walk->stack[cell + i] << 32 * i;
	}
	return value;
}

/* A store outside the stack is dropped. It is to a counter of some other instrumentation. */
static inline void walk_store(struct walk *walk, struct walk_value address, size_t size,
			      struct walk_value value)
{
	int cell = walk_cell(walk, address.bits, size);

	if (!address.is_known)
		walk_fail(walk);
	for (size_t i = 0; cell >= 0 && i < size / 4; i++) {
		walk->stack[cell + i] = value.bits >> 32 * i;
		walk->known_cells &= ~(1ULL << (cell + i));
		walk->known_cells |= (uint64_t)value.is_known << (cell + i);
	}
}

static inline void walk_set(struct walk *walk, unsigned index, struct walk_value value)
{
	value.bits = walk_unsigned(value.bits, walk->width);
	walk->registers[index] = value;
}

/* A register's number: three bits of the instruction, and one of the REX prefix. */
static inline unsigned walk_register_number(const struct walk *walk, unsigned low, unsigned rex_bit)
{
	return (low & 7) | (walk->rex >> rex_bit & 1) << 3;
}

static inline void walk_add_register(const struct walk *walk, struct walk_value *address,
				     unsigned index, unsigned shift)
{
	address->bits += walk->registers[index].bits << shift;
	address->is_known &= walk->registers[index].is_known;
}

/* `constant_bytes` is the size of the constant that ends the instruction, or 0. */
static inline struct walk_operands walk_fetch_operands(struct walk *walk, size_t constant_bytes)
{
	uint8_t modrm = walk_fetch(walk, 1), mode = modrm >> 6, base = modrm & 7;
	struct walk_operands operands = {.first = walk_register_number(walk, modrm >> 3, 2),
					 .second = walk_register_number(walk, base, 0),
					 .is_memory = mode != 3,
					 .address = walk_known(0)};

	if (!operands.is_memory)
		return operands;
	if (mode == 0 && base == WALK_RBP) {
		int64_t distance = walk_fetch(walk, 4);

		operands.address.bits = walk->next + constant_bytes + distance;
		return operands;
	}
	/* This base stands for a further byte, with a scale, an index and the true base. */
	if (base == WALK_RSP) {
		uint8_t scaled = walk_fetch(walk, 1);
		unsigned index = walk_register_number(walk, scaled >> 3, 1);

		if (index != WALK_RSP)
			walk_add_register(walk, &operands.address, index, scaled >> 6);
		base = scaled & 7;
	}
	if (mode != 0 || base != WALK_RBP)
		walk_add_register(walk, &operands.address, walk_register_number(walk, base, 0), 0);
	if (mode == 1)
		operands.address.bits += walk_fetch(walk, 1);
	else if (mode == 2 || base == WALK_RBP)
		operands.address.bits += walk_fetch(walk, 4);
	return operands;
}

static inline struct walk_value walk_get_second(struct walk *walk,
						const struct walk_operands *operands, size_t size)
{
	if (operands->is_memory)
		return walk_load(walk, operands->address, size);
	return walk->registers[operands->second];
}

static inline void walk_set_second(struct walk *walk, const struct walk_operands *operands,
				   struct walk_value value)
{
	if (operands->is_memory)
		walk_store(walk, operands->address, walk->width, value);
	else
		walk_set(walk, operands->second, value);
}

/* Returns the new value of `left`, and sets the flags. */
static inline struct walk_value walk_compute(struct walk *walk, unsigned operation,
					     struct walk_value left, struct walk_value right)
{
	uint64_t a = walk_unsigned(left.bits, walk->width);
	uint64_t b = walk_unsigned(right.bits, walk->width);
	__int128 signed_a = walk_signed(a, walk->width), signed_b = walk_signed(b, walk->width);
	__int128 exact; /* the signed result, without overflow */

	walk->flags.carry = false;
	switch (operation) {
	case WALK_ADD:
		exact = signed_a + signed_b;
		walk->flags.carry = walk_unsigned(a + b, walk->width) < a;
		break;
	case WALK_SUBTRACT:
	case WALK_COMPARE:
		exact = signed_a - signed_b;
		walk->flags.carry = a < b;
		break;
	case WALK_OR:
		exact = signed_a | signed_b;
		break;
	case WALK_AND:
		exact = signed_a & signed_b;
		break;
	case WALK_XOR:
		exact = signed_a ^ signed_b;
		break;
	default:
		return walk_fail(walk);
	}

	struct walk_value result = {walk_unsigned(exact, walk->width),
				    left.is_known && right.is_known};

	walk->flags.are_known = result.is_known;
	walk->flags.zero = !result.bits;
	walk->flags.less = exact < 0;
	return operation == WALK_COMPARE ? left : result;
}

/* The opcodes below 0x40. Three bits choose the operation, and three the form of the operands. */
static inline void walk_arithmetic(struct walk *walk, uint8_t opcode)
{
	unsigned operation = opcode >> 3, form = opcode & 7;
	struct walk_operands operands = {.second = WALK_RAX};
	struct walk_value left, right;

	if (form == 5) {
		right = walk_known(walk_fetch(walk, 4));
	} else if (form == 1 || form == 3) {
		operands = walk_fetch_operands(walk, 0);
		right = walk->registers[operands.first];
	} else {
		right = walk_fail(walk);
	}
	left = walk_get_second(walk, &operands, walk->width);
	/* This is how a register is cleared, whatever it held. */
	if (operation == WALK_XOR && form != 5 && !operands.is_memory &&
	    operands.first == operands.second)
		left = right = walk_known(0);
	if (form == 3) {
		struct walk_value other = left;

		left = right;
		right = other;
		operands = (struct walk_operands){.second = operands.first};
	}

	struct walk_value result = walk_compute(walk, operation, left, right);

	if (operation != WALK_COMPARE)
		walk_set_second(walk, &operands, result);
}

static inline void walk_arithmetic_with_constant(struct walk *walk, size_t size)
{
	struct walk_operands operands = walk_fetch_operands(walk, size);
	struct walk_value constant = walk_known(walk_fetch(walk, size));
	unsigned operation = operands.first & 7;
	struct walk_value result = walk_compute(
		walk, operation, walk_get_second(walk, &operands, walk->width), constant);

	if (operation != WALK_COMPARE)
		walk_set_second(walk, &operands, result);
}

static inline void walk_multiply(struct walk *walk, size_t size)
{
	struct walk_operands operands = walk_fetch_operands(walk, size);
	struct walk_value value = walk_get_second(walk, &operands, walk->width);

	value.bits *= walk_fetch(walk, size);
	walk_set(walk, operands.first, value);
	walk->flags.are_known = false;
}

static inline void walk_shift(struct walk *walk)
{
	const unsigned shift_left = 4;
	struct walk_operands operands = walk_fetch_operands(walk, 1);
	struct walk_value value = walk_get_second(walk, &operands, walk->width);

	if ((operands.first & 7) != shift_left)
		walk_fail(walk);
	value.bits <<= walk_fetch(walk, 1) & (8 * walk->width - 1);
	walk_set_second(walk, &operands, value);
	walk->flags.are_known = false;
}

static inline void walk_push(struct walk *walk, struct walk_value value)
{
	walk->registers[WALK_RSP].bits -= 8;
	walk_store(walk, walk->registers[WALK_RSP], 8, value);
}

static inline void walk_pop(struct walk *walk, unsigned index)
{
	struct walk_value value = walk_load(walk, walk->registers[WALK_RSP], 8);

	walk->registers[WALK_RSP].bits += 8;
	walk->registers[index] = value;
}

/* The low bit of a condition negates it. */
static inline void walk_branch(struct walk *walk, uint8_t condition, int64_t distance)
{
	bool holds = false;

	switch (condition & 0xe) {
	case 0x2:
		holds = walk->flags.carry;
		break;
	case 0x4:
		holds = walk->flags.zero;
		break;
	case 0x6:
		holds = walk->flags.carry || walk->flags.zero;
		break;
	case 0xc:
		holds = walk->flags.less;
		break;
	case 0xe:
		holds = walk->flags.less || walk->flags.zero;
		break;
	default:
		walk_fail(walk);
	}
	if (!walk->flags.are_known)
		walk_fail(walk);
	else if (holds != (condition & 1))
		walk->next += distance;
}

/* Describes a call, and forgets what the callee may change. */
static inline enum walk_event walk_call(struct walk *walk, struct walk_value target,
					struct walk_call *call)
{
	if (!target.is_known)
		return WALK_FAILS;
	call->target = target.bits;
	call->arguments[0] = walk->registers[WALK_RDI];
	call->arguments[1] = walk->registers[WALK_RSI];
	call->arguments[2] = walk->registers[WALK_RDX];
	for (size_t i = 0; i <= WALK_R11; i++)
		if (i < WALK_RBX || i > WALK_RBP)
			walk->registers[i].is_known = false;
	walk->flags.are_known = false;
	return WALK_CALLS;
}

/* A function that makes calls has a frame. So a jump without a frame is its last call. */
static inline enum walk_event walk_jump(struct walk *walk, struct walk_value target,
					struct walk_call *call)
{
	if (walk->registers[WALK_RSP].bits == WALK_STACK_TOP) {
		walk->has_returned = true;
		return walk_call(walk, target, call);
	}
	walk->next = target.bits;
	return target.is_known ? WALK_GOES_ON : WALK_FAILS;
}

static inline struct walk_value walk_fetch_target(struct walk *walk, size_t size)
{
	int64_t distance = walk_fetch(walk, size);

	return walk_known(walk->next + distance);
}

/* The opcode 0xff: an increment, a decrement, or an indirect call or jump. */
static inline enum walk_event walk_indirect(struct walk *walk, struct walk_call *call)
{
	const unsigned decrements = 1, calls = 2, jumps = 4;
	struct walk_operands operands = walk_fetch_operands(walk, 0);
	unsigned operation = operands.first & 7;
	bool carry = walk->flags.carry;

	if (operation == calls)
		return walk_call(walk, walk_get_second(walk, &operands, 8), call);
	if (operation == jumps)
		return walk_jump(walk, walk_get_second(walk, &operands, 8), call);
	if (operation > decrements)
		return WALK_FAILS;
	walk_set_second(walk, &operands,
			walk_compute(walk, operation == decrements ? WALK_SUBTRACT : WALK_ADD,
				     walk_get_second(walk, &operands, walk->width), walk_known(1)));
	walk->flags.carry = carry;
	return WALK_GOES_ON;
}

/* The instructions whose opcode a ModRM byte follows, and that only move or test a value. */
static inline void walk_move(struct walk *walk, uint8_t opcode)
{
	struct walk_operands operands = walk_fetch_operands(walk, opcode == 0xc7 ? 4 : 0);
	struct walk_value value;

	switch (opcode) {
	case 0x63: /* movsxd */
		value = walk_get_second(walk, &operands, 4);
		value.bits = walk_signed(value.bits, 4);
		walk_set(walk, operands.first, value);
		break;
	case 0x85: /* test */
		walk_compute(walk, WALK_AND, walk->registers[operands.first],
			     walk_get_second(walk, &operands, walk->width));
		break;
	case 0x89: /* mov, from a register */
		walk_set_second(walk, &operands, walk->registers[operands.first]);
		break;
	case 0x8b: /* mov, to a register */
		walk_set(walk, operands.first, walk_get_second(walk, &operands, walk->width));
		break;
	case 0x8d: /* lea */
		walk_set(walk, operands.first, operands.address);
		break;
	default: /* mov, of a constant */
		walk_set_second(walk, &operands, walk_known(walk_fetch(walk, 4)));
	}
}

/* Takes the prefixes, and returns the opcode. One of two bytes is returned as 0x0fXX. */
static inline unsigned walk_fetch_opcode(struct walk *walk)
{
	const int max_prefixes = 14;
	bool is_narrow = false, has_short_address = false;
	unsigned opcode = (uint8_t)walk_fetch(walk, 1);

	/* 0x2e pads, 0xf0 locks, and 0xf3 begins endbr64. */
	for (int i = 0; i < max_prefixes && (opcode == 0x66 || opcode == 0x67 || opcode == 0x2e ||
					     opcode == 0xf0 || opcode == 0xf3);
	     i++) {
		is_narrow |= opcode == 0x66;
		has_short_address |= opcode == 0x67;
		opcode = (uint8_t)walk_fetch(walk, 1);
	}
	walk->rex = 0;
	if ((opcode & 0xf0) == 0x40) {
		walk->rex = opcode;
		opcode = (uint8_t)walk_fetch(walk, 1);
	}
	walk->width = walk->rex & 8 ? 8 : 4;
	if (opcode == 0x0f)
		opcode = 0x0f00 | (uint8_t)walk_fetch(walk, 1);
	/* These two prefixes mean nothing only on a nop, and on a call that a linker has padded. */
	if ((is_narrow && opcode != 0x90 && opcode != 0x0f1f) ||
	    (has_short_address && opcode != 0xe8))
		walk_fail(walk);
	return opcode;
}

/* MemorySanitizer stores constants in thread-local memory before each call. */
static inline void walk_skip_thread_store(struct walk *walk)
{
	if (walk_fetch_opcode(walk) != 0xc7)
		walk_fail(walk);
	walk_fetch_operands(walk, 4);
	walk_fetch(walk, 4);
}

static inline enum walk_event walk_step(struct walk *walk, struct walk_call *call)
{
	unsigned opcode = walk_fetch_opcode(walk);
	unsigned named = walk_register_number(walk, opcode, 0);

	switch (opcode) {
	case 0x00 ... 0x3f:
		walk_arithmetic(walk, opcode);
		break;
	case 0x50 ... 0x57:
		walk_push(walk, walk->registers[named]);
		break;
	case 0x58 ... 0x5f:
		walk_pop(walk, named);
		break;
	case 0x63:
	case 0x85:
	case 0x89:
	case 0x8b:
	case 0x8d:
	case 0xc7:
		walk_move(walk, opcode);
		break;
	case 0x68:
	case 0x6a:
		walk_push(walk, walk_known(walk_fetch(walk, opcode == 0x68 ? 4 : 1)));
		break;
	case 0x69:
	case 0x6b:
		walk_multiply(walk, opcode == 0x69 ? 4 : 1);
		break;
	case 0x70 ... 0x7f:
		walk_branch(walk, opcode, walk_fetch(walk, 1));
		break;
	case 0x0f80 ... 0x0f8f:
		walk_branch(walk, opcode, walk_fetch(walk, 4));
		break;
	case 0x81:
	case 0x83:
		walk_arithmetic_with_constant(walk, opcode == 0x81 ? 4 : 1);
		break;
	case 0x90: /* a nop, unless it names another register to exchange with */
		return named == WALK_RAX ? WALK_GOES_ON : WALK_FAILS;
	case 0x98: /* cltq */
		walk->registers[WALK_RAX].bits = walk_signed(walk->registers[WALK_RAX].bits, 4);
		return walk->width == 8 ? WALK_GOES_ON : WALK_FAILS;
	case 0x64: /* a prefix for thread-local memory */
		walk_skip_thread_store(walk);
		break;
	case 0x0f1e: /* endbr64 */
	case 0x0f1f: /* a long nop */
		walk_fetch_operands(walk, 0);
		break;
	case 0xb8 ... 0xbf:
		walk_set(walk, named, walk_known(walk_fetch(walk, walk->width)));
		break;
	case 0xc1:
		walk_shift(walk);
		break;
	case 0xc3:
		walk->has_returned = true;
		return WALK_RETURNS;
	case 0xe8:
		return walk_call(walk, walk_fetch_target(walk, 4), call);
	case 0xe9:
	case 0xeb:
		return walk_jump(walk, walk_fetch_target(walk, opcode == 0xe9 ? 4 : 1), call);
	case 0xff:
		return walk_indirect(walk, call);
	default:
		return WALK_FAILS;
	}
	return WALK_GOES_ON;
}

/* Walks on to the next call, which it describes in `call`, or to the function's end. */
static inline enum walk_event walk_on(struct walk *walk, struct walk_call *call)
{
	if (walk->has_returned)
		return WALK_RETURNS;
	for (int i = 0; i < WALK_MAX_STEPS; i++) {
		enum walk_event event = walk_step(walk, call);

		if (walk->has_failed)
			break;
		if (event != WALK_GOES_ON)
			return event;
	}
	return WALK_FAILS;
}
