#include "toolchain/code/graph/x86_operands.h"

#include "base/macros.h"

static bool is_high_byte(unsigned name)
{
	return name == X86_REG_AH || name == X86_REG_CH || name == X86_REG_DH || name == X86_REG_BH;
}

uint16_t x86_register(unsigned name)
{
	static const uint16_t first_eight[8][5] = {
		{X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
		{X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
		{X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
		{X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
		{X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
		{X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
		{X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
		{X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
	};
	static const uint16_t second_eight[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
	static const uint16_t vectors[] = {X86_REG_XMM0, X86_REG_YMM0, X86_REG_ZMM0};

	if (name == X86_REG_INVALID || name == X86_REG_RIZ || name == X86_REG_EIZ)
		return REGISTER_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(second_eight); i++)
		if (name - second_eight[i] < 8)
			return 8 + name - second_eight[i];
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		if (name - vectors[i] < 32)
			return vector_lane(name - vectors[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(first_eight); i++)
		for (size_t size = 0; size < ARRAY_SIZE(first_eight[i]); size++)
			if (first_eight[i][size] == name)
				return first_eight[i][0] == X86_REG_RSP ? REGISTER_STACK : i;
	return REGISTER_UNKNOWN;
}

static bool is_lane(uint16_t number)
{
	return number >= REGISTER_VECTORS && number < REGISTER_TARGET;
}

bool x86_is_vector(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG && is_lane(x86_register(operand->reg));
}

void x86_forget(struct x86_translation *at, unsigned name)
{
	uint16_t number = x86_register(name);

	if (number < REGISTER_TARGET)
		emit_forget(at->listing, number, is_lane(number) ? VECTOR_LANES : 1);
}

struct x86_sum x86_address(struct x86_translation *at, const cs_x86_op *operand)
{
	const x86_op_mem *memory = &operand->mem;
	uint16_t base = x86_register(memory->base), index = x86_register(memory->index);

	if (memory->segment == X86_REG_FS || memory->segment == X86_REG_GS || is_lane(index))
		return (struct x86_sum){REGISTER_UNKNOWN, 0};
	if (memory->base == X86_REG_RIP)
		return (struct x86_sum){REGISTER_NONE,
					at->decoded->address + at->decoded->size + memory->disp};
	if (index == REGISTER_NONE)
		return (struct x86_sum){base, memory->disp};
	if (memory->scale > 1) {
		listing_emit(at->listing, OPERATION_SHIFT_LEFT, at->pointer_size, REGISTER_ADDRESS,
			     index, REGISTER_NONE, __builtin_ctz(memory->scale));
		index = REGISTER_ADDRESS;
	}
	listing_emit(at->listing, OPERATION_ADD, at->pointer_size, REGISTER_ADDRESS, index, base,
		     memory->disp);
	return (struct x86_sum){REGISTER_ADDRESS, 0};
}

struct x86_sum x86_read(struct x86_translation *at, const cs_x86_op *operand, uint16_t scratch)
{
	if (operand->type == X86_OP_IMM)
		return (struct x86_sum){REGISTER_NONE, operand->imm};
	if (operand->type == X86_OP_REG && !is_high_byte(operand->reg))
		return (struct x86_sum){x86_register(operand->reg), 0};
	if (operand->type != X86_OP_MEM)
		return (struct x86_sum){REGISTER_UNKNOWN, 0};

	struct x86_sum address = x86_address(at, operand);

	emit_load(at->listing, operand->size, scratch, address.base, address.number);
	return (struct x86_sum){scratch, 0};
}

uint16_t x86_read_register(struct x86_translation *at, const cs_x86_op *operand, uint16_t scratch)
{
	if (operand->type != X86_OP_IMM)
		return x86_read(at, operand, scratch).base;
	emit_number(at->listing, scratch, operand->imm);
	return scratch;
}

void x86_write(struct x86_translation *at, const cs_x86_op *operand, uint16_t from)
{
	if (operand->type == X86_OP_MEM) {
		struct x86_sum address = x86_address(at, operand);

		emit_store(at->listing, operand->size, from, address.base, address.number);
		return;
	}
	if (operand->type != X86_OP_REG)
		return;

	uint16_t to = x86_register(operand->reg);

	if (to > REGISTER_STACK || is_high_byte(operand->reg))
		x86_forget(at, operand->reg);
	else if (operand->size < 4)
		listing_emit(at->listing, OPERATION_MERGE, operand->size, to, REGISTER_NONE, from,
			     0);
	else
		emit_move(at->listing, operand->size, to, from);
}

void x86_read_lanes(struct x86_translation *at, const cs_x86_op *operand, uint16_t to,
		    unsigned count)
{
	if (operand->type == X86_OP_MEM) {
		struct x86_sum address = x86_address(at, operand);
		/* With AVX-512's broadcast, every lane comes from the same word. */
		uint64_t step = operand->avx_bcast == X86_AVX_BCAST_INVALID ? 8 : 0;

		for (unsigned i = 0; i < count; i++)
			emit_load(at->listing, 8, to + i, address.base, address.number + i * step);
	} else if (x86_is_vector(operand)) {
		for (unsigned i = 0; i < count; i++)
			emit_move(at->listing, 8, to + i, x86_register(operand->reg) + i);
	} else {
		emit_forget(at->listing, to, count);
		emit_move(at->listing, 8, to, x86_read_register(at, operand, to));
	}
}

void x86_write_lanes(struct x86_translation *at, const cs_x86_op *operand, uint16_t from,
		     unsigned count)
{
	if (operand->type == X86_OP_MEM) {
		struct x86_sum address = x86_address(at, operand);

		for (unsigned i = 0; i < count; i++)
			emit_store(at->listing, 8, from + i, address.base,
				   address.number + i * 8ULL);
	} else if (x86_is_vector(operand)) {
		x86_forget(at, operand->reg);
		for (unsigned i = 0; i < count; i++)
			emit_move(at->listing, 8, x86_register(operand->reg) + i, from + i);
	} else {
		x86_write(at, operand, from);
	}
}
