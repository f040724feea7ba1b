/* arm64's loads and stores. */
#include "toolchain/code/graph/arm64_fields.h"

/* What moves between one register and memory. */
struct transfer {
	unsigned size;
	bool is_load;
	bool is_vector;
	unsigned signed_size; /* of the register, when a load extends the sign; else 0 */
};

static void transfer_register(struct listing *listing, uint32_t word, unsigned field,
			      struct transfer how, uint64_t offset)
{
	uint16_t number = how.is_vector ? vector_in(word, field) : register_or_zero(word, field);

	if (how.is_vector && how.is_load)
		emit_forget(listing, number, VECTOR_LANES);
	for (unsigned done = 0; done < how.size; done += 8) {
		unsigned size = how.size < 8 ? how.size : 8;

		if (how.is_load)
			emit_load(listing, size, number + done / 8, REGISTER_ADDRESS,
				  offset + done);
		else
			emit_store(listing, size, number + done / 8, REGISTER_ADDRESS,
				   offset + done);
	}
	if (how.signed_size) {
		listing_emit(listing, OPERATION_EXTEND_SIGN, how.size, number, REGISTER_NONE,
			     number, 0);
		emit_move(listing, how.signed_size, number, number);
	}
}

/* Puts the address into REGISTER_ADDRESS. The offset can be added to the base before, or after. */
static void address_with_offset(struct listing *listing, uint32_t word, uint64_t offset,
				bool updates_base, bool adds_after)
{
	uint16_t base = register_or_stack(word, FIELD_FIRST);

	listing_emit(listing, OPERATION_ADD, 8, REGISTER_ADDRESS, base, REGISTER_NONE,
		     updates_base && adds_after ? 0 : offset);
	if (updates_base)
		listing_emit(listing, OPERATION_ADD, 8, base, base, REGISTER_NONE, offset);
}

static void translate_pair(struct listing *listing, uint32_t word)
{
	struct transfer how = {.is_load = bits(word, 22, 1), .is_vector = bits(word, 26, 1)};
	unsigned kind = bits(word, 30, 2);

	how.size = 4 << (how.is_vector ? kind : kind / 2);
	if (how.size > 16)
		return;
	if (!how.is_vector && kind == 1 && how.is_load)
		how.signed_size = 8;
	address_with_offset(listing, word, signed_bits(word, 15, 7) * how.size, bits(word, 23, 1),
			    !bits(word, 24, 1));
	transfer_register(listing, word, FIELD_TO, how, 0);
	transfer_register(listing, word, FIELD_THIRD, how, how.size);
}

/* ldadd, and the other operations of the large system extensions. */
static void translate_atomic(struct listing *listing, uint32_t word)
{
	unsigned size = 1 << bits(word, 30, 2), kind = bits(word, 12, 4);
	uint16_t base = register_or_stack(word, FIELD_FIRST);

	emit_load(listing, size, REGISTER_LEFT, base, 0);
	listing_emit(listing, OPERATION_ADD, size, REGISTER_RIGHT, REGISTER_LEFT,
		     register_or_zero(word, FIELD_SECOND), 0);
	if (kind != 12) /* ldapr only loads */
		emit_store(listing, size, kind ? REGISTER_UNKNOWN : REGISTER_RIGHT, base, 0);
	emit_move(listing, size, register_or_zero(word, FIELD_TO), REGISTER_LEFT);
}

static void translate_single(struct listing *listing, uint32_t word,
			     struct instruction *instruction)
{
	struct transfer how = {.is_vector = bits(word, 26, 1)};
	unsigned scale = bits(word, 30, 2), kind = bits(word, 22, 2), mode = bits(word, 10, 2);
	bool has_register = !bits(word, 24, 1) && bits(word, 21, 1);

	if (has_register && mode != 2) {
		instruction->is_atomic = true;
		if (mode == 0)
			translate_atomic(listing, word);
		else
			emit_forget(listing, register_or_zero(word, FIELD_TO), 1);
		return;
	}
	if (!how.is_vector && scale == 3 && kind >= 2) /* a prefetch */
		return;
	if (how.is_vector && kind >= 2)
		scale = 4;
	else if (kind >= 2)
		how.signed_size = kind == 2 ? 8 : 4;
	how.size = 1 << scale;
	how.is_load = kind & 1 || how.signed_size;
	if (has_register) {
		emit_extended(listing, word, scale * bits(word, 12, 1));
		listing_emit(listing, OPERATION_ADD, 8, REGISTER_ADDRESS,
			     register_or_stack(word, FIELD_FIRST), REGISTER_RIGHT, 0);
	} else if (bits(word, 24, 1)) {
		address_with_offset(listing, word, bits(word, 10, 12) << scale, false, false);
	} else {
		address_with_offset(listing, word, signed_bits(word, 12, 9), mode & 1, mode == 1);
	}
	transfer_register(listing, word, FIELD_TO, how, 0);
}

/* ldxr and stxr, with their ordered forms, their pairs, and compare-and-swap. */
static void translate_exclusive(struct listing *listing, uint32_t word)
{
	struct transfer how = {.size = 1 << bits(word, 30, 2), .is_load = bits(word, 22, 1)};

	address_with_offset(listing, word, 0, false, false);
	if (bits(word, 21, 1)) {
		emit_forget(listing, register_or_zero(word, FIELD_TO), 1);
		emit_forget(listing, register_or_zero(word, FIELD_THIRD), 1);
		emit_forget(listing, register_or_zero(word, FIELD_SECOND), 2);
		return;
	}
	transfer_register(listing, word, FIELD_TO, how, 0);
	emit_forget(listing, register_or_zero(word, FIELD_SECOND), 1); /* whether it stored */
}

/* ld1 to ld4 and st1 to st4. Of these, counters use one register's 64-bit lanes. */
static void translate_structure(struct listing *listing, uint32_t word)
{
	uint16_t vector = vector_in(word, FIELD_TO), base = register_or_stack(word, FIELD_FIRST);
	unsigned high = bits(word, 30, 1), size = 0;
	bool is_load = bits(word, 22, 1);

	address_with_offset(listing, word, 0, false, false);
	if ((word & 0x0120fc00) == 0x01008400) { /* one lane */
		size = 8;
		if (is_load)
			emit_load(listing, 8, vector + high, REGISTER_ADDRESS, 0);
		else
			emit_store(listing, 8, vector + high, REGISTER_ADDRESS, 0);
	} else if ((word & 0x0160fc00) == 0x0140cc00) { /* ld1r, to both lanes */
		size = 8;
		emit_load(listing, 8, vector, REGISTER_ADDRESS, 0);
		emit_move(listing, 8, vector + 1, vector);
	} else if ((word & 0x0120f000) == 0x00007000) { /* the whole register */
		size = 8 << high;
		transfer_register(listing, word, FIELD_TO,
				  (struct transfer){size, is_load, true, 0}, 0);
	} else if (is_load) {
		for (unsigned i = 0; i < 4; i++)
			emit_forget(listing, vector_in(word + i, FIELD_TO), VECTOR_LANES);
	} else {
		emit_store(listing, 16, REGISTER_UNKNOWN, REGISTER_ADDRESS, 0);
	}
	if (bits(word, 23, 1) && size && bits(word, FIELD_SECOND, 5) == 31)
		listing_emit(listing, OPERATION_ADD, 8, base, base, REGISTER_NONE, size);
	else if (bits(word, 23, 1))
		emit_forget(listing, base, 1);
}

static void translate_literal(struct listing *listing, uint32_t word, uint64_t address)
{
	struct transfer how = {.is_load = true, .is_vector = bits(word, 26, 1)};
	unsigned kind = bits(word, 30, 2);

	if (kind == 3) /* a prefetch */
		return;
	how.size = 4 << (how.is_vector ? kind : kind % 2);
	if (!how.is_vector && kind == 2)
		how.signed_size = 8;
	emit_number(listing, REGISTER_ADDRESS, address + 4 * signed_bits(word, 5, 19));
	transfer_register(listing, word, FIELD_TO, how, 0);
}

void arm64_translate_memory(struct listing *listing, uint32_t word, struct instruction *instruction)
{
	if (bits(word, 28, 2) == 3) {
		translate_single(listing, word, instruction);
	} else if (bits(word, 28, 2) == 2) {
		translate_pair(listing, word);
	} else if ((word & 0x3b000000) == 0x18000000) {
		translate_literal(listing, word, instruction->address);
	} else if ((word & 0x3f000000) == 0x08000000) {
		instruction->is_atomic = true;
		translate_exclusive(listing, word);
	} else if ((word & 0xbe000000) == 0x0c000000) {
		translate_structure(listing, word);
	} else {
		emit_forget(listing, register_or_zero(word, FIELD_TO), 1);
	}
}
