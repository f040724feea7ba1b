#include "toolchain/code/graph/x86_vectors.h"

#include "base/macros.h"

/* The lanes of the two sources are copied here, and the result replaces the first. */
#define FIRST REGISTER_LANES
#define SECOND (REGISTER_LANES + VECTOR_LANES)

/* How many lanes the instruction works on, or 0. Capstone's sizes of memory are less reliable. */
static unsigned lane_count(const struct x86_translation *at)
{
	for (unsigned i = 0; i < at->operand_count; i++)
		if (x86_is_vector(&at->operands[i]))
			return MIN(at->operands[i].size / 8, VECTOR_LANES);
	return 0;
}

static bool is_masked(const struct x86_translation *at)
{
	for (unsigned i = 0; i < at->operand_count; i++)
		if (at->operands[i].type == X86_OP_REG &&
		    (unsigned)at->operands[i].reg - X86_REG_K0 < 8)
			return true;
	return false;
}

/* Reads the last two operands before any constant. In SSE the first is the destination too. */
static void read_sources(struct x86_translation *at, unsigned first_lanes, unsigned second_lanes)
{
	unsigned last = at->operand_count - 1;

	if (last > 1 && at->operands[last].type == X86_OP_IMM)
		last--;
	x86_read_lanes(at, &at->operands[last - 1], FIRST, first_lanes);
	x86_read_lanes(at, &at->operands[last], SECOND, second_lanes);
}

static bool has_equal_sources(const struct x86_translation *at)
{
	const cs_x86_op *last = &at->operands[at->operand_count - 1];

	return x86_is_vector(last) && x86_is_vector(last - 1) && last->reg == last[-1].reg;
}

static bool fill(struct x86_translation *at, unsigned lanes, uint64_t number)
{
	for (unsigned i = 0; i < lanes; i++)
		emit_number(at->listing, FIRST + i, number);
	return true;
}

static bool combine(struct x86_translation *at, unsigned lanes, enum operation_kind kind)
{
	read_sources(at, lanes, lanes);
	for (unsigned i = 0; i < lanes; i++)
		listing_emit(at->listing, kind, 8, FIRST + i, FIRST + i, SECOND + i, 0);
	return true;
}

/* Makes two lanes out of the sources' lanes `low` and `high`. */
static bool pick(struct x86_translation *at, unsigned lanes, uint16_t low, uint16_t high)
{
	const cs_x86_op *last = &at->operands[at->operand_count - 1];

	if (lanes != 2)
		return false;
	read_sources(at, 2, last->type == X86_OP_MEM && last->size == 8 ? 1 : 2);
	emit_move(at->listing, 8, REGISTER_LEFT, high);
	emit_move(at->listing, 8, FIRST, low);
	emit_move(at->listing, 8, FIRST + 1, REGISTER_LEFT);
	return true;
}

/* pshufd picks 32-bit quarters. Compilers use it to move whole lanes too. */
static uint16_t shuffled_lane(uint64_t selector)
{
	if ((selector & 0xf) == 0x4)
		return SECOND;
	return (selector & 0xf) == 0xe ? SECOND + 1 : REGISTER_UNKNOWN;
}

/* Computes the result's lanes from FIRST on. */
static bool compute(struct x86_translation *at, unsigned lanes)
{
	const cs_x86_op *last = &at->operands[at->operand_count - 1];
	uint64_t constant = last->type == X86_OP_IMM ? last->imm : 0;

	switch (at->decoded->id) {
	case X86_INS_MOVDQA:
	case X86_INS_MOVDQU:
	case X86_INS_MOVAPS:
	case X86_INS_MOVUPS:
	case X86_INS_MOVAPD:
	case X86_INS_MOVUPD:
	case X86_INS_VMOVDQA:
	case X86_INS_VMOVDQU:
	case X86_INS_VMOVDQA64:
	case X86_INS_VMOVDQU64:
	case X86_INS_VMOVAPS:
	case X86_INS_VMOVUPS:
		x86_read_lanes(at, last, FIRST, lanes);
		return true;
	case X86_INS_PADDQ:
	case X86_INS_VPADDQ:
		return combine(at, lanes, OPERATION_ADD);
	case X86_INS_PSUBQ:
	case X86_INS_VPSUBQ:
		return combine(at, lanes, OPERATION_SUBTRACT);
	case X86_INS_PXOR:
	case X86_INS_VPXOR:
	case X86_INS_XORPS:
	case X86_INS_VXORPS:
		return has_equal_sources(at) && fill(at, lanes, 0);
	case X86_INS_PCMPEQD:
	case X86_INS_VPCMPEQD:
		return has_equal_sources(at) && fill(at, lanes, UINT64_MAX);
	case X86_INS_MOVDDUP:
	case X86_INS_VMOVDDUP:
	case X86_INS_VPBROADCASTQ:
		if (lanes > 2 && at->decoded->id != X86_INS_VPBROADCASTQ)
			return false;
		x86_read_lanes(at, last, FIRST, 1);
		for (unsigned i = 1; i < lanes; i++)
			emit_move(at->listing, 8, FIRST + i, FIRST);
		return true;
	case X86_INS_PUNPCKLQDQ:
	case X86_INS_VPUNPCKLQDQ:
	case X86_INS_MOVLHPS:
	case X86_INS_MOVHPS:
	case X86_INS_VMOVHPS:
		return pick(at, lanes, FIRST, SECOND);
	case X86_INS_PUNPCKHQDQ:
	case X86_INS_VPUNPCKHQDQ:
		return pick(at, lanes, FIRST + 1, SECOND + 1);
	case X86_INS_MOVHLPS:
		return pick(at, lanes, SECOND + 1, FIRST + 1);
	case X86_INS_MOVLPS:
	case X86_INS_VMOVLPS:
		return pick(at, lanes, SECOND, FIRST + 1);
	case X86_INS_SHUFPD:
		return pick(at, lanes, FIRST + (constant & 1), SECOND + (constant >> 1 & 1));
	case X86_INS_PSHUFD:
	case X86_INS_VPSHUFD:
		return pick(at, lanes, shuffled_lane(constant), shuffled_lane(constant >> 4));
	case X86_INS_PINSRQ:
	case X86_INS_VPINSRQ:
		read_sources(at, 2, 1);
		emit_move(at->listing, 8, FIRST + (constant & 1), SECOND);
		return true;
	case X86_INS_VINSERTI128:
		read_sources(at, 4, 2);
		for (unsigned i = 0; i < 2; i++)
			emit_move(at->listing, 8, FIRST + 2 * (constant & 1) + i, SECOND + i);
		return true;
	default:
		return false;
	}
}

/* Moves some lanes of the second operand, from `lane` on, to the first operand. */
static bool extract(struct x86_translation *at, unsigned lane, unsigned count)
{
	x86_read_lanes(at, &at->operands[1], FIRST, lane + count);
	x86_write_lanes(at, &at->operands[0], FIRST + lane, count);
	return true;
}

bool x86_translate_vector(struct x86_translation *at)
{
	unsigned lanes = lane_count(at);

	if (!lanes || at->operand_count < 2 || is_masked(at))
		return false;

	const cs_x86_op *to = &at->operands[0], *last = &at->operands[at->operand_count - 1];

	switch (at->decoded->id) {
	case X86_INS_MOVD: /* Capstone 4's name for movq with a general register */
	case X86_INS_MOVQ:
	case X86_INS_VMOVQ:
		if (to->size == 4 || last->size == 4)
			return false;
		extract(at, 0, 1);
		if (x86_is_vector(to))
			emit_number(at->listing, x86_register(to->reg) + 1, 0);
		return true;
	case X86_INS_PEXTRQ:
	case X86_INS_VPEXTRQ:
		return extract(at, last->imm & 1, 1);
	case X86_INS_VEXTRACTI128:
		return extract(at, 2 * (last->imm & 1), 2);
	case X86_INS_MOVLPS:
	case X86_INS_VMOVLPS:
		if (to->type == X86_OP_MEM)
			return extract(at, 0, 1);
		break;
	case X86_INS_MOVHPS:
	case X86_INS_VMOVHPS:
		if (to->type == X86_OP_MEM)
			return extract(at, 1, 1);
		break;
	default:
		break;
	}
	if (!compute(at, lanes))
		return false;
	x86_write_lanes(at, to, FIRST, lanes);
	return true;
}
