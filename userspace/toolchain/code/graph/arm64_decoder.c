/*
 * arm64's instructions have one size and regular fields, so they are decoded here. Capstone 4 lacks
 * the atomic additions that counters use, and its interface for arm64 changes in versions 5 and 6.
 * The groups and their order are those of the Arm architecture's "A64 instruction set encoding".
 */
#include "toolchain/code/graph/arm64_decoder.h"

#include <errno.h>
#include <string.h>

#include "toolchain/code/graph/arm64_fields.h"

#define NOP 0xd503201f

static unsigned size_of(uint32_t word)
{
	return bits(word, 31, 1) ? 8 : 4;
}

static uint64_t ones(unsigned count)
{
	return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

static void forget_result(struct listing *listing, uint32_t word)
{
	emit_forget(listing, register_or_zero(word, FIELD_TO), 1);
}

/* add, sub, and their forms that set the flags, which bits 29 and 30 tell apart. */
static void add_or_subtract(struct listing *listing, uint32_t word, bool allows_stack,
			    uint16_t right, uint64_t number)
{
	bool subtracts = bits(word, 30, 1), sets_flags = bits(word, 29, 1);
	uint16_t to = register_or_zero(word, FIELD_TO), left = register_or_zero(word, FIELD_FIRST);

	if (allows_stack)
		left = register_or_stack(word, FIELD_FIRST);
	if (allows_stack && !sets_flags)
		to = register_or_stack(word, FIELD_TO);
	if (sets_flags && subtracts)
		emit_compare(listing, size_of(word), left, right, number);
	else if (sets_flags)
		emit_forget_flags(listing);
	listing_emit(listing, subtracts ? OPERATION_SUBTRACT : OPERATION_ADD, size_of(word), to,
		     left, right, number);
}

/* and, orr, eor and ands. */
static void combine_bits(struct listing *listing, uint32_t word, uint16_t to, uint16_t right,
			 uint64_t number)
{
	static const uint8_t kinds[] = {OPERATION_AND, OPERATION_OR, OPERATION_XOR, OPERATION_AND};
	uint16_t left = register_or_zero(word, FIELD_FIRST);
	unsigned kind = bits(word, 29, 2), size = size_of(word);

	if (kinds[kind] == OPERATION_OR && left == REGISTER_NONE) {
		listing_emit(listing, OPERATION_MOVE, size, to, REGISTER_NONE, right, number);
		return;
	}
	listing_emit(listing, kinds[kind], size, REGISTER_LEFT, left, right, number);
	if (kind == 3)
		emit_compare(listing, size, REGISTER_LEFT, REGISTER_NONE, 0);
	emit_move(listing, size, to, REGISTER_LEFT);
}

/* A logical constant is a run of ones, rotated within an element that is repeated. */
static uint64_t logical_constant(uint32_t word)
{
	uint32_t pattern = bits(word, 22, 1) << 6 | bits(~word, 10, 6);
	unsigned width = 1U << (31 - __builtin_clz(pattern | 1));
	unsigned rotation = bits(word, 16, 6) % width;
	uint64_t element = ones(bits(word, 10, 6) % width + 1);

	if (rotation)
		element = (element >> rotation | element << (width - rotation)) & ones(width);
	for (; width < 64; width *= 2)
		element |= element << width;
	return element;
}

static void move_wide(struct listing *listing, uint32_t word)
{
	unsigned shift = 16 * bits(word, 21, 2), size = size_of(word);
	uint64_t number = (uint64_t)bits(word, 5, 16) << shift;
	uint16_t to = register_or_zero(word, FIELD_TO);

	if (bits(word, 29, 2) == 3) {
		listing_emit(listing, OPERATION_AND, size, to, to, REGISTER_NONE,
			     ~(0xffffULL << shift));
		listing_emit(listing, OPERATION_OR, size, to, to, REGISTER_NONE, number);
	} else {
		listing_emit(listing, OPERATION_MOVE, size, to, REGISTER_NONE, REGISTER_NONE,
			     bits(word, 30, 1) ? number : ~number);
	}
}

/* ubfm and sbfm, of which shifts by a constant and extensions are special cases. */
static void move_bits(struct listing *listing, uint32_t word)
{
	unsigned size = size_of(word), rotation = bits(word, 16, 6), count = bits(word, 10, 6) + 1;
	uint16_t to = register_or_zero(word, FIELD_TO), from = register_or_zero(word, FIELD_FIRST);
	bool is_signed = bits(word, 29, 2) == 0, shifts_left = count <= rotation;

	if (bits(word, 29, 1)) {
		forget_result(listing, word);
		return;
	}
	if ((count == 8 || count == 16 || count == 32) && (shifts_left || !rotation)) {
		listing_emit(listing, is_signed ? OPERATION_EXTEND_SIGN : OPERATION_MOVE, count / 8,
			     to, REGISTER_NONE, from, 0);
	} else if (is_signed) {
		forget_result(listing, word);
		return;
	} else if (count == rotation || count == 8 * size) {
		emit_move(listing, size, to, from);
	} else if (shifts_left || !rotation) {
		listing_emit(listing, OPERATION_AND, size, to, from, REGISTER_NONE, ones(count));
	} else {
		listing_emit(listing, OPERATION_SHIFT_RIGHT, size, to, from, REGISTER_NONE,
			     rotation);
		listing_emit(listing, OPERATION_AND, size, to, to, REGISTER_NONE,
			     ones(count - rotation));
		return;
	}
	if (shifts_left)
		listing_emit(listing, OPERATION_SHIFT_LEFT, size, to, to, REGISTER_NONE,
			     8 * size - rotation);
	else if (rotation)
		listing_emit(listing, OPERATION_SHIFT_RIGHT, size, to, to, REGISTER_NONE, rotation);
	else
		emit_move(listing, size, to, to);
}

static void translate_immediate(struct listing *listing, uint32_t word, uint64_t address)
{
	uint64_t offset = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
	uint16_t to = register_or_zero(word, FIELD_TO);

	switch (bits(word, 23, 3)) {
	case 0:
	case 1: /* adr, and adrp, which counts in pages */
		emit_number(listing, to,
			    bits(word, 31, 1) ? (address & ~0xfffULL) + (offset << 12)
					      : address + offset);
		break;
	case 2:
		add_or_subtract(listing, word, true, REGISTER_NONE,
				bits(word, 10, 12) << 12 * bits(word, 22, 1));
		break;
	case 4:
		if (bits(word, 29, 2) != 3)
			to = register_or_stack(word, FIELD_TO);
		combine_bits(listing, word, to, REGISTER_NONE, logical_constant(word));
		break;
	case 5:
		move_wide(listing, word);
		break;
	case 6:
		move_bits(listing, word);
		break;
	default:
		forget_result(listing, word);
	}
}

/* The second register, shifted as bits 22 and 23 say. */
static uint16_t shifted_second(struct listing *listing, uint32_t word)
{
	uint16_t second = register_or_zero(word, FIELD_SECOND);
	unsigned type = bits(word, 22, 2), count = bits(word, 10, 6);

	if (!count)
		return second;
	if (type > 1)
		return REGISTER_UNKNOWN;
	listing_emit(listing, type ? OPERATION_SHIFT_RIGHT : OPERATION_SHIFT_LEFT, size_of(word),
		     REGISTER_RIGHT, second, REGISTER_NONE, count);
	return REGISTER_RIGHT;
}

static uint16_t inverted(struct listing *listing, uint32_t word, uint16_t from)
{
	listing_emit(listing, OPERATION_XOR, size_of(word), REGISTER_RIGHT, from, REGISTER_NONE,
		     UINT64_MAX);
	return REGISTER_RIGHT;
}

static void translate_registers(struct listing *listing, uint32_t word)
{
	uint16_t to = register_or_zero(word, FIELD_TO), right;

	if ((word & 0x1f000000) == 0x0a000000) {
		right = shifted_second(listing, word);
		if (bits(word, 21, 1))
			right = inverted(listing, word, right);
		combine_bits(listing, word, to, right, 0);
	} else if ((word & 0x1f200000) == 0x0b000000) {
		add_or_subtract(listing, word, false, shifted_second(listing, word), 0);
	} else if ((word & 0x1f200000) == 0x0b200000) {
		emit_extended(listing, word, bits(word, 10, 3));
		add_or_subtract(listing, word, true, REGISTER_RIGHT, 0);
	} else if ((word & 0x1fe00000) == 0x1a800000) { /* csel, csinc, csinv and csneg */
		right = register_or_zero(word, FIELD_SECOND);
		if (bits(word, 30, 1))
			right = inverted(listing, word, right);
		listing_emit(listing, OPERATION_CHOOSE, size_of(word), to,
			     register_or_zero(word, FIELD_FIRST), right, bits(word, 10, 1));
	} else {
		/* A conditional comparison has flags where the others name their result. */
		if ((word & 0x1fe00000) != 0x1a400000)
			forget_result(listing, word);
		if (bits(word, 29, 1))
			emit_forget_flags(listing);
	}
}

static enum condition condition_of(uint32_t word)
{
	static const uint8_t pairs[8] = {
		[0] = CONDITION_EQUAL,	  [1] = CONDITION_NOT_BELOW, [4] = CONDITION_ABOVE,
		[5] = CONDITION_NOT_LESS, [6] = CONDITION_GREATER,
	};

	return pairs[bits(word, 1, 3)] ^ bits(word, 0, 1);
}

/* cbz and tbz leave the real flags alone, but the listing's flags then stand for their test. */
static void branch_on_register(struct listing *listing, uint32_t word,
			       struct instruction *instruction)
{
	uint16_t tested = register_or_zero(word, FIELD_TO);
	bool tests_bit = bits(word, 25, 1);

	if (tests_bit) {
		listing_emit(listing, OPERATION_AND, size_of(word), REGISTER_LEFT, tested,
			     REGISTER_NONE, 1ULL << (bits(word, 31, 1) << 5 | bits(word, 19, 5)));
		tested = REGISTER_LEFT;
	}
	emit_compare(listing, size_of(word), tested, REGISTER_NONE, 0);
	instruction->control = CONTROL_BRANCH;
	instruction->condition = CONDITION_EQUAL ^ bits(word, 24, 1);
	instruction->has_own_test = true;
	instruction->target = instruction->address + 4 * signed_bits(word, 5, tests_bit ? 14 : 19);
}

static void translate_control(struct listing *listing, uint32_t word,
			      struct instruction *instruction)
{
	if ((word & 0x7c000000) == 0x14000000) {
		instruction->control = bits(word, 31, 1) ? CONTROL_CALL : CONTROL_JUMP;
		instruction->target = instruction->address + 4 * signed_bits(word, 0, 26);
	} else if ((word & 0x7c000000) == 0x34000000) {
		branch_on_register(listing, word, instruction);
	} else if ((word & 0xff000000) == 0x54000000) {
		instruction->control = CONTROL_BRANCH;
		instruction->condition = condition_of(word);
		instruction->target = instruction->address + 4 * signed_bits(word, 5, 19);
	} else if ((word & 0xfe000000) == 0xd6000000) { /* with pointer authentication too */
		static const uint8_t controls[] = {CONTROL_JUMP, CONTROL_CALL, CONTROL_RETURN,
						   CONTROL_RETURN};

		instruction->control = controls[bits(word, 21, 2)];
		emit_move(listing, 8, REGISTER_TARGET, register_or_zero(word, FIELD_FIRST));
	} else if ((word & 0xffe00000) == 0xd4000000) { /* svc */
		emit_forget(listing, 0, 1);
	} else if ((word & 0xff000000) == 0xd4000000) { /* brk and hlt */
		instruction->control = CONTROL_TRAP;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		forget_result(listing, word);
	} else {
		instruction->is_padding = word == NOP;
	}
}

/* Of the scalable extensions, only what may be overwritten. Few of them write a general register.
 */
static void translate_scalable(struct listing *listing, uint32_t word)
{
	emit_forget(listing, vector_in(word, FIELD_TO), VECTOR_LANES);
	if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl */
		emit_forget(listing, register_or_stack(word, FIELD_TO), 1);
	else if (!bits(word, 31, 1))
		forget_result(listing, word);
	emit_forget_flags(listing);
}

int arm64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct listing *listing)
{
	if (size % 4 || address % 4)
		return -EBADMSG;
	for (size_t at = 0; at < size && !listing->failed; at += 4) {
		struct instruction instruction = {.address = address + at, .size = 4};
		uint32_t word;

		memcpy(&word, bytes + at, sizeof(word));
		if (word >> 16 == 0) /* udf */
			instruction.control = CONTROL_TRAP;
		else if (bits(word, 26, 3) == 4)
			translate_immediate(listing, word, instruction.address);
		else if (bits(word, 26, 3) == 5)
			translate_control(listing, word, &instruction);
		else if (bits(word, 25, 3) == 5)
			translate_registers(listing, word);
		else if (bits(word, 25, 3) == 7)
			arm64_translate_vector(listing, word);
		else if (bits(word, 27, 1))
			arm64_translate_memory(listing, word, &instruction);
		else
			translate_scalable(listing, word);
		listing_append(listing, instruction);
	}
	return 0;
}
