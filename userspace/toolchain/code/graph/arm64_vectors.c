/* The vector instructions with which arm64 code raises two counters at once. */
#include "toolchain/code/graph/arm64_fields.h"

static void set_lanes(struct listing *listing, uint32_t word, uint16_t low, uint16_t high)
{
	uint16_t to = vector_in(word, FIELD_TO);

	emit_move(listing, 8, REGISTER_LEFT, high);
	emit_move(listing, 8, to, low);
	emit_move(listing, 8, to + 1, REGISTER_LEFT);
}

static void add_or_subtract(struct listing *listing, uint32_t word, unsigned lanes)
{
	uint16_t to = vector_in(word, FIELD_TO);

	for (unsigned i = 0; i < lanes; i++)
		listing_emit(listing, bits(word, 29, 1) ? OPERATION_SUBTRACT : OPERATION_ADD, 8,
			     to + i, vector_in(word, FIELD_FIRST) + i,
			     vector_in(word, FIELD_SECOND) + i, 0);
	if (lanes == 1)
		emit_number(listing, to + 1, 0);
}

/* movi and mvni, where they give zeros or ones in every bit. */
static bool fill(struct listing *listing, uint32_t word)
{
	unsigned byte = bits(word, 16, 3) << 5 | bits(word, 5, 5), mode = bits(word, 12, 4);
	bool inverts = bits(word, 29, 1);
	uint64_t number;

	if (mode == 14 && (byte == 0 || byte == 0xff))
		number = byte ? UINT64_MAX : 0;
	else if (mode == 0 && byte == 0)
		number = inverts ? UINT64_MAX : 0;
	else
		return false;
	emit_number(listing, REGISTER_RIGHT, number);
	set_lanes(listing, word, REGISTER_RIGHT,
		  bits(word, 30, 1) ? REGISTER_RIGHT : REGISTER_NONE);
	return true;
}

static bool move_with_general(struct listing *listing, uint32_t word)
{
	uint16_t from = register_or_zero(word, FIELD_FIRST), to = register_or_zero(word, FIELD_TO);
	unsigned lane = bits(word, 20, 1);

	if ((word & 0xffeffc00) == 0x4e080c00) /* dup */
		set_lanes(listing, word, from, from);
	else if ((word & 0xffeffc00) == 0x4e081c00) /* ins */
		emit_move(listing, 8, vector_in(word, FIELD_TO) + lane, from);
	else if ((word & 0xffeffc00) == 0x4e083c00) /* umov */
		emit_move(listing, 8, to, vector_in(word, FIELD_FIRST) + lane);
	else if ((word & 0xfffffc00) == 0x9e670000) /* fmov d, x */
		set_lanes(listing, word, from, REGISTER_NONE);
	else if ((word & 0xfffffc00) == 0x9e660000) /* fmov x, d */
		emit_move(listing, 8, to, vector_in(word, FIELD_FIRST));
	else
		return false;
	return true;
}

static bool move_lanes(struct listing *listing, uint32_t word)
{
	uint16_t first = vector_in(word, FIELD_FIRST), second = vector_in(word, FIELD_SECOND);
	unsigned lane = bits(word, 20, 1);

	if ((word & 0xbfe0fc00) == 0x0ea01c00 && first == second) /* mov */
		set_lanes(listing, word, first, bits(word, 30, 1) ? first + 1 : REGISTER_NONE);
	else if ((word & 0xfffffc00) == 0x1e604000) /* fmov d, d */
		set_lanes(listing, word, first, REGISTER_NONE);
	else if ((word & 0xffeffc00) == 0x5e080400) /* mov d, v.d[lane] */
		set_lanes(listing, word, first + lane, REGISTER_NONE);
	else if ((word & 0xffeffc00) == 0x4e080400) /* dup */
		set_lanes(listing, word, first + lane, first + lane);
	else if ((word & 0xffefbc00) == 0x6e080400) /* ins */
		emit_move(listing, 8, vector_in(word, FIELD_TO) + lane, first + bits(word, 14, 1));
	else if ((word & 0xffe0fc00) == 0x6e004000) /* ext, by 8 bytes */
		set_lanes(listing, word, first + 1, second);
	else if ((word & 0xffe0bc00) == 0x4ec03800) /* zip1 and zip2 */
		set_lanes(listing, word, first + bits(word, 14, 1), second + bits(word, 14, 1));
	else
		return false;
	return true;
}

static bool writes_general_register(uint32_t word)
{
	unsigned conversion = bits(word, 16, 3);

	if ((word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000)
		return conversion != 2 && conversion != 3 && conversion != 7;
	return (word & 0xbfe0ec00) == 0x0e002c00; /* smov and umov */
}

static bool is_comparison(uint32_t word)
{
	return (word & 0xff203c00) == 0x1e202000 || (word & 0xff200c00) == 0x1e200400;
}

void arm64_translate_vector(struct listing *listing, uint32_t word)
{
	if (move_with_general(listing, word) || move_lanes(listing, word) ||
	    ((word & 0x9ff80c00) == 0x0f000400 && fill(listing, word)))
		return;
	if ((word & 0xcfe0fc00) == 0x4ee08400)
		add_or_subtract(listing, word, bits(word, 28, 1) ? 1 : 2);
	else if (is_comparison(word))
		emit_forget_flags(listing);
	else if (writes_general_register(word))
		emit_forget(listing, register_or_zero(word, FIELD_TO), 1);
	else
		emit_forget(listing, vector_in(word, FIELD_TO), VECTOR_LANES);
}
