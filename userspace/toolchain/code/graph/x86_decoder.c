#include "toolchain/code/graph/x86_decoder.h"

#include <errno.h>

#include "toolchain/code/graph/x86_vectors.h"

#define RAX 0
#define RBP 5
#define GENERAL_REGISTERS 16

struct x86_decoder {
	csh handle;
	cs_insn *decoded;
};

int x86_decoder_create(size_t pointer_size, struct x86_decoder **out)
{
	struct x86_decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder)
		return -ENOMEM;

	cs_err error =
		cs_open(CS_ARCH_X86, pointer_size == 8 ? CS_MODE_64 : CS_MODE_32, &decoder->handle);

	if (error == CS_ERR_OK)
		error = cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (error == CS_ERR_OK)
		decoder->decoded = cs_malloc(decoder->handle);
	if (!decoder->decoded) {
		x86_decoder_destroy(decoder);
		return error == CS_ERR_OK || error == CS_ERR_MEM ? -ENOMEM : -ENOTSUP;
	}
	*out = decoder;
	return 0;
}

void x86_decoder_destroy(struct x86_decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->decoded)
		cs_free(decoder->decoded, 1);
	if (decoder->handle)
		cs_close(&decoder->handle);
	free(decoder);
}

static enum condition condition_of(unsigned id)
{
	static const uint16_t branches[] = {
		[CONDITION_EQUAL] = X86_INS_JE,	  [CONDITION_NOT_EQUAL] = X86_INS_JNE,
		[CONDITION_ABOVE] = X86_INS_JA,	  [CONDITION_NOT_ABOVE] = X86_INS_JBE,
		[CONDITION_BELOW] = X86_INS_JB,	  [CONDITION_NOT_BELOW] = X86_INS_JAE,
		[CONDITION_GREATER] = X86_INS_JG, [CONDITION_NOT_GREATER] = X86_INS_JLE,
		[CONDITION_LESS] = X86_INS_JL,	  [CONDITION_NOT_LESS] = X86_INS_JGE,
	};

	for (size_t i = CONDITION_EQUAL; i < ARRAY_SIZE(branches); i++)
		if (branches[i] == id)
			return i;
	return CONDITION_OTHER;
}

static void move_stack(struct x86_translation *at, int64_t words)
{
	listing_emit(at->listing, OPERATION_ADD, at->pointer_size, REGISTER_STACK, REGISTER_STACK,
		     REGISTER_NONE, words * at->pointer_size);
}

static void push(struct x86_translation *at, uint16_t from)
{
	emit_store(at->listing, at->pointer_size, from, REGISTER_STACK, -(int64_t)at->pointer_size);
	move_stack(at, -1);
}

static void pop(struct x86_translation *at, uint16_t to)
{
	emit_load(at->listing, at->pointer_size, to, REGISTER_STACK, 0);
	move_stack(at, 1);
}

static bool transfer(struct x86_translation *at, enum control control)
{
	at->instruction.control = control;
	if (at->operand_count != 1)
		return true;
	if (at->operands[0].type == X86_OP_IMM)
		at->instruction.target = at->operands[0].imm;
	else
		emit_move(at->listing, at->pointer_size, REGISTER_TARGET,
			  x86_read(at, &at->operands[0], REGISTER_TARGET).base);
	return true;
}

/*
 * i386 code learns its own address with a call: of the next instruction, or of a function that is
 * only `mov (%esp), %reg; ret`.
 */
static bool translate_address_call(struct x86_translation *at, struct image *image)
{
	uint64_t next = at->decoded->address + at->decoded->size, thunk;

	if (at->pointer_size != 4 || at->operand_count != 1 || at->operands[0].type != X86_OP_IMM)
		return false;
	if ((uint64_t)at->operands[0].imm == next) {
		emit_number(at->listing, REGISTER_LEFT, next);
		push(at, REGISTER_LEFT);
		return true;
	}
	if (!image_read(image, at->operands[0].imm, 4, &thunk) ||
	    (thunk & 0xffffc7ff) != 0xc324048b)
		return false;
	emit_number(at->listing, thunk >> 11 & 7, next);
	return true;
}

static bool translate_control(struct x86_translation *at, struct image *image)
{
	switch (at->decoded->id) {
	case X86_INS_CALL:
		return translate_address_call(at, image) || transfer(at, CONTROL_CALL);
	case X86_INS_JMP:
		return transfer(at, CONTROL_JUMP);
	case X86_INS_RET:
		at->instruction.control = CONTROL_RETURN;
		return true;
	case X86_INS_UD0:
	case X86_INS_UD2:
	case X86_INS_HLT:
		at->instruction.control = CONTROL_TRAP;
		return true;
	case X86_INS_NOP:
	case X86_INS_INT3: /* a debugger or a handler may let the program go on */
		at->instruction.is_padding = true;
		return true;
	default:
		break;
	}
	if (!cs_insn_group(image->x86->handle, at->decoded, X86_GRP_JUMP) &&
	    !cs_insn_group(image->x86->handle, at->decoded, X86_GRP_BRANCH_RELATIVE))
		return false;
	at->instruction.condition = condition_of(at->decoded->id);
	return transfer(at, CONTROL_BRANCH);
}

/* Computes `first operand = first operand KIND right`. */
static bool update(struct x86_translation *at, enum operation_kind kind, struct x86_sum right)
{
	const cs_x86_op *to = &at->operands[0];
	uint16_t left = x86_read_register(at, to, REGISTER_LEFT);

	if (kind == OPERATION_SUBTRACT)
		emit_compare(at->listing, to->size, left, right.base, right.number);
	else if (kind != OPERATION_CHOOSE)
		emit_forget_flags(at->listing);
	listing_emit(at->listing, kind, to->size, REGISTER_LEFT, left, right.base, right.number);
	x86_write(at, to, REGISTER_LEFT);
	return true;
}

static bool update_with_second(struct x86_translation *at, enum operation_kind kind)
{
	const cs_x86_op *to = &at->operands[0], *from = &at->operands[1];
	bool is_same = to->type == X86_OP_REG && from->type == X86_OP_REG && to->reg == from->reg;

	if (is_same && (kind == OPERATION_XOR || kind == OPERATION_SUBTRACT)) {
		emit_forget_flags(at->listing);
		emit_number(at->listing, REGISTER_LEFT, 0);
		x86_write(at, to, REGISTER_LEFT);
		return true;
	}
	if (is_same && kind == OPERATION_ADD)
		return update(at, OPERATION_SHIFT_LEFT, (struct x86_sum){REGISTER_NONE, 1});
	return update(at, kind, x86_read(at, from, REGISTER_RIGHT));
}

/* adc and sbb add or subtract the second operand, or one more than that. */
static bool update_with_carry(struct x86_translation *at, enum operation_kind kind)
{
	const cs_x86_op *to = &at->operands[0], *from = &at->operands[1];

	if (kind == OPERATION_SUBTRACT && to->type == X86_OP_REG && from->type == X86_OP_REG &&
	    to->reg == from->reg) {
		listing_emit(at->listing, OPERATION_CHOOSE, to->size, REGISTER_LEFT, REGISTER_NONE,
			     REGISTER_NONE, UINT64_MAX);
		x86_write(at, to, REGISTER_LEFT);
	} else {
		uint16_t right = x86_read_register(at, from, REGISTER_RIGHT);

		listing_emit(at->listing, OPERATION_CHOOSE, to->size, REGISTER_RIGHT, right, right,
			     1);
		update(at, kind, (struct x86_sum){REGISTER_RIGHT, 0});
	}
	emit_forget_flags(at->listing);
	return true;
}

static bool extend(struct x86_translation *at, enum operation_kind kind)
{
	listing_emit(at->listing, kind, at->operands[1].size, REGISTER_LEFT, REGISTER_NONE,
		     x86_read_register(at, &at->operands[1], REGISTER_LEFT), 0);
	x86_write(at, &at->operands[0], REGISTER_LEFT);
	return true;
}

/* xchg, and xadd, which stores the sum. */
static bool exchange(struct x86_translation *at, bool adds)
{
	const cs_x86_op *first = &at->operands[0], *second = &at->operands[1];

	emit_move(at->listing, first->size, REGISTER_LEFT, x86_read(at, first, REGISTER_LEFT).base);
	emit_move(at->listing, first->size, REGISTER_RIGHT,
		  x86_read(at, second, REGISTER_RIGHT).base);
	if (adds) {
		listing_emit(at->listing, OPERATION_ADD, first->size, REGISTER_RIGHT, REGISTER_LEFT,
			     REGISTER_RIGHT, 0);
		emit_forget_flags(at->listing);
	}
	x86_write(at, first, REGISTER_RIGHT);
	x86_write(at, second, REGISTER_LEFT);
	return true;
}

static bool compare(struct x86_translation *at, bool tests_bits)
{
	uint16_t left = x86_read_register(at, &at->operands[0], REGISTER_LEFT);
	struct x86_sum right = x86_read(at, &at->operands[1], REGISTER_RIGHT);
	unsigned size = at->operands[0].size;

	if (tests_bits) {
		listing_emit(at->listing, OPERATION_AND, size, REGISTER_LEFT, left, right.base,
			     right.number);
		emit_compare(at->listing, size, REGISTER_LEFT, REGISTER_NONE, 0);
	} else {
		emit_compare(at->listing, size, left, right.base, right.number);
	}
	return true;
}

static bool translate_two_operands(struct x86_translation *at)
{
	const cs_x86_op *to = &at->operands[0], *from = &at->operands[1];
	struct x86_sum address;

	switch (at->decoded->id) {
	case X86_INS_MOV:
	case X86_INS_MOVABS:
		x86_write(at, to, x86_read_register(at, from, REGISTER_LEFT));
		return true;
	case X86_INS_MOVZX:
		return extend(at, OPERATION_MOVE);
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
		return extend(at, OPERATION_EXTEND_SIGN);
	case X86_INS_LEA:
		address = x86_address(at, from);
		listing_emit(at->listing, OPERATION_MOVE, to->size, REGISTER_LEFT, REGISTER_NONE,
			     address.base, address.number);
		x86_write(at, to, REGISTER_LEFT);
		return true;
	case X86_INS_ADD:
		return update_with_second(at, OPERATION_ADD);
	case X86_INS_SUB:
		return update_with_second(at, OPERATION_SUBTRACT);
	case X86_INS_AND:
		return update_with_second(at, OPERATION_AND);
	case X86_INS_OR:
		return update_with_second(at, OPERATION_OR);
	case X86_INS_XOR:
		return update_with_second(at, OPERATION_XOR);
	case X86_INS_SHL:
	case X86_INS_SAL:
		return update_with_second(at, OPERATION_SHIFT_LEFT);
	case X86_INS_SHR:
		return update_with_second(at, OPERATION_SHIFT_RIGHT);
	case X86_INS_ADC:
		return update_with_carry(at, OPERATION_ADD);
	case X86_INS_SBB:
		return update_with_carry(at, OPERATION_SUBTRACT);
	case X86_INS_XADD:
		return exchange(at, true);
	case X86_INS_XCHG:
		return exchange(at, false);
	case X86_INS_CMP:
		return compare(at, false);
	case X86_INS_TEST:
		return compare(at, true);
	default:
		return !strncmp(at->decoded->mnemonic, "cmov", strlen("cmov")) &&
		       update_with_second(at, OPERATION_CHOOSE);
	}
}

static bool translate_one_operand(struct x86_translation *at)
{
	const cs_x86_op *operand = &at->operands[0];

	switch (at->decoded->id) {
	case X86_INS_INC:
		return update(at, OPERATION_ADD, (struct x86_sum){REGISTER_NONE, 1});
	case X86_INS_DEC:
		return update(at, OPERATION_ADD, (struct x86_sum){REGISTER_NONE, UINT64_MAX});
	case X86_INS_NOT:
		return update(at, OPERATION_XOR, (struct x86_sum){REGISTER_NONE, UINT64_MAX});
	case X86_INS_PUSH:
		push(at, x86_read_register(at, operand, REGISTER_LEFT));
		return true;
	case X86_INS_POP:
		pop(at, REGISTER_LEFT);
		x86_write(at, operand, REGISTER_LEFT);
		return true;
	default:
		if (strncmp(at->decoded->mnemonic, "set", strlen("set")) != 0)
			return false;
		listing_emit(at->listing, OPERATION_CHOOSE, 1, REGISTER_LEFT, REGISTER_NONE,
			     REGISTER_NONE, 1);
		x86_write(at, operand, REGISTER_LEFT);
		return true;
	}
}

static bool translate_no_operand(struct x86_translation *at)
{
	switch (at->decoded->id) {
	case X86_INS_CDQE:
		listing_emit(at->listing, OPERATION_EXTEND_SIGN, 4, RAX, REGISTER_NONE, RAX, 0);
		return true;
	case X86_INS_LEAVE:
		emit_move(at->listing, at->pointer_size, REGISTER_STACK, RBP);
		pop(at, RBP);
		return true;
	case X86_INS_SYSCALL:
		emit_forget(at->listing, RAX, 1);
		return true;
	case X86_INS_VZEROUPPER: /* the lanes that it clears are dead */
		return true;
	default:
		return false;
	}
}

static bool translate_known(struct x86_translation *at)
{
	if (x86_translate_vector(at))
		return true;
	if (at->operand_count == 0)
		return translate_no_operand(at);
	if (at->operand_count == 1)
		return translate_one_operand(at);
	return at->operand_count == 2 && translate_two_operands(at);
}

/*
 * Forgets what any other instruction overwrites. Capstone's account of that has gaps, so the first
 * of several operands always counts as written.
 */
static void translate_other(struct x86_translation *at)
{
	const cs_detail *detail = at->decoded->detail;
	unsigned id = at->decoded->id;

	for (unsigned i = 0; i < at->operand_count; i++)
		if (at->operands[i].access & CS_AC_WRITE ||
		    (i == 0 && at->operand_count > 1 && id != X86_INS_BT))
			x86_write(at, &at->operands[i], REGISTER_UNKNOWN);
	for (unsigned i = 0; i < detail->regs_write_count; i++)
		x86_forget(at, detail->regs_write[i]);
	if (id == X86_INS_CMPXCHG)
		emit_forget(at->listing, RAX, 1);
	emit_forget_flags(at->listing);
}

/*
 * The length of an instruction with a VEX or EVEX prefix, or 0. Capstone does not know all of
 * AVX-512, but these encodings are regular, and none of them is a jump.
 */
static size_t vector_instruction_size(const uint8_t *bytes, size_t size)
{
	struct cursor at = cursor_make("code", bytes, size);
	uint8_t prefix = cursor_u8(&at), map = cursor_u8(&at) & 7;

	if (prefix == 0xc5)
		map = 1;
	else if (prefix == 0xc4 || prefix == 0x62)
		cursor_bytes(&at, prefix == 0xc4 ? 1 : 2);
	else
		return 0;

	uint8_t opcode = cursor_u8(&at), modrm = cursor_u8(&at), mode = modrm >> 6,
		base = modrm & 7;

	if (mode != 3 && base == 4)
		base = cursor_u8(&at) & 7;
	if (mode == 1)
		cursor_bytes(&at, 1);
	else if (mode == 2 || (mode == 0 && base == 5))
		cursor_bytes(&at, 4);
	if (map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
				      (opcode >= 0xc4 && opcode <= 0xc6))))
		cursor_bytes(&at, 1);
	return at.failed ? 0 : at.offset;
}

/* Appends an instruction that Capstone does not know. Returns its size, or 0. */
static size_t skip_unknown(const uint8_t *bytes, size_t size, uint64_t address,
			   struct listing *listing)
{
	size_t skipped = vector_instruction_size(bytes, size);

	if (!skipped)
		return 0;
	emit_forget(listing, 0, GENERAL_REGISTERS);
	emit_forget(listing, REGISTER_VECTORS, REGISTER_TARGET - REGISTER_VECTORS);
	emit_forget_flags(listing);
	listing_append(listing, (struct instruction){.address = address, .size = skipped});
	return skipped;
}

int x86_decode(struct image *image, const uint8_t *bytes, size_t size, uint64_t address,
	       struct listing *listing)
{
	cs_insn *decoded = image->x86->decoded;

	while (size && !listing->failed) {
		if (!cs_disasm_iter(image->x86->handle, &bytes, &size, &address, decoded)) {
			size_t skipped = skip_unknown(bytes, size, address, listing);

			if (!skipped)
				return -EBADMSG;
			bytes += skipped;
			address += skipped;
			size -= skipped;
			continue;
		}

		const cs_x86 *x86 = &decoded->detail->x86;
		struct x86_translation at = {
			.listing = listing,
			.decoded = decoded,
			.operands = x86->operands,
			.operand_count = x86->op_count,
			.pointer_size = image->file->pointer_size,
			.instruction = {.address = decoded->address,
					.size = decoded->size,
					.is_atomic = x86->prefix[0] == X86_PREFIX_LOCK},
		};

		if (!translate_control(&at, image) && !translate_known(&at))
			translate_other(&at);
		listing_append(listing, at.instruction);
	}
	return 0;
}
