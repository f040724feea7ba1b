#include "jit/naming/frames.h"

#include "base/text.h"

/* DWARF's rules. The frame's address, or CFA, is the stack pointer's value before the call. */
enum {
	CFA_IS = 0x0c,	      /* a register, plus a number of bytes */
	CFA_OFFSET_IS = 0x0e, /* the same register, plus another number of bytes */
	ADVANCE = 0x40,	      /* plus the bytes of code after which the next rules hold */
	SAVED = 0x80,	      /* plus a register; then how many words below the CFA it is */
};

enum {
#ifdef __aarch64__
	FRAME_POINTER = 29,
	RETURN_ADDRESS = 30,
#else
	FRAME_POINTER = 6,
	STACK_POINTER = 7,
	RETURN_ADDRESS = 16,
#endif
};

#define SPAN(array) ((struct jit_reader){array, sizeof(array), false})

/* Code is measured in bytes, and the stack in steps of -8. */
static const uint8_t factors[] = {1, 0x78, RETURN_ADDRESS};

struct jit_frame frames_follow_pointer(void)
{
	static const uint8_t rules[] = {CFA_IS, FRAME_POINTER,	       16, SAVED + RETURN_ADDRESS,
					1,	SAVED + FRAME_POINTER, 2};

	return (struct jit_frame){
		.version = 1, .factors = SPAN(factors), .cie_program = SPAN(rules)};
}

/*
 * CPython calls each function through a copy of a trampoline. On x86-64, before it was given a
 * frame pointer, that was "sub $8, %rsp; call *%rcx; add $8, %rsp; ret", perhaps after an endbr64.
 */
bool frames_recognise(const char *name _unused_, uint64_t size _unused_,
		      struct jit_frame *frame _unused_)
{
#ifdef __x86_64__
	static const uint8_t at_entry[] = {CFA_IS, STACK_POINTER, 8, SAVED + RETURN_ADDRESS, 1};
	static const uint8_t plain[] = {ADVANCE + 4, CFA_OFFSET_IS, 16,
					ADVANCE + 6, CFA_OFFSET_IS, 8};
	static const uint8_t guarded[] = {ADVANCE + 8, CFA_OFFSET_IS, 16,
					  ADVANCE + 6, CFA_OFFSET_IS, 8};

	if (text_starts_with(name, "py::") && (size == 11 || size == 15)) {
		*frame =
			(struct jit_frame){.version = 1,
					   .factors = SPAN(factors),
					   .cie_program = SPAN(at_entry),
					   .fde_program = size == 11 ? SPAN(plain) : SPAN(guarded)};
		return true;
	}
#endif
	return false;
}
