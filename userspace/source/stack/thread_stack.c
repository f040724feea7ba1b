#include "source/stack/thread_stack.h"

#include <elf.h>
#include <string.h>

#include "base/macros.h"

#if defined(__x86_64__)
/* The words of `struct pt_regs`. */
enum {
	R15,
	R14,
	R13,
	R12,
	BP,
	BX,
	R11,
	R10,
	R9,
	R8,
	AX,
	CX,
	DX,
	SI,
	DI,
	CALL,
	IP,
	CS,
	FLAGS,
	SP
};

#define CODE_SEGMENT_32 0x23

void registers_from_kernel(struct registers *registers, const uint64_t *pt_regs)
{
	static const uint8_t wide[] = {AX, DX, CX,  BX,	 SI,  DI,  BP,	SP,
				       R8, R9, R10, R11, R12, R13, R14, R15};
	static const uint8_t narrow[] = {AX, CX, DX, BX, SP, BP, SI, DI};
	bool is_narrow = (uint16_t)pt_regs[CS] == CODE_SEGMENT_32;
	size_t count = is_narrow ? ARRAY_SIZE(narrow) : ARRAY_SIZE(wide);

	*registers = (struct registers){
		.machine = is_narrow ? EM_386 : EM_X86_64,
		.pc = pt_regs[IP],
		.known = (1U << count) - 1,
	};
	for (size_t i = 0; i < count; i++)
		registers->values[i] = is_narrow ? (uint32_t)pt_regs[narrow[i]] : pt_regs[wide[i]];
}
#else
void registers_from_kernel(struct registers *registers, const uint64_t *pt_regs)
{
	*registers = (struct registers){
		.machine = EM_AARCH64, .pc = pt_regs[REGISTER_COUNT], .known = UINT32_MAX};
	memcpy(registers->values, pt_regs, sizeof(registers->values));
}
#endif

unsigned registers_sp_number(uint16_t machine)
{
	if (machine == EM_X86_64)
		return 7;
	return machine == EM_386 ? 4 : 31;
}

bool thread_stack_read(const struct thread_stack *stack, uint64_t address, uint64_t *word)
{
	size_t size = stack->registers.machine == EM_386 ? 4 : 8;

	*word = 0;
	for (size_t i = 0; i < stack->piece_count; i++) {
		const struct stack_piece *piece = &stack->pieces[i];
		uint64_t offset = address - piece->address;

		if (offset < piece->size && piece->size - offset >= size) {
			memcpy(word, (const uint8_t *)piece->bytes + offset, size);
			return true;
		}
	}
	return stack->read && stack->read(stack->context, address, word, size);
}
