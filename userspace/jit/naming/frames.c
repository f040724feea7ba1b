#include "jit/naming/frames.h"

#include "base/text.h"

/* DWARF's rules. The frame's address, or CFA, is the stack pointer's value before the call. */
enum {
	UNCHANGED = 0x08,     /* a register has its caller's value */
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

#ifdef __x86_64__
/*
 * CPython calls each function through a copy of a trampoline, which may start with the 4 bytes of
 * an endbr64. Up to 3.13 the rest is "sub $8, %rsp; call *%rcx; add $8, %rsp; ret", and from 3.14
 * on it is "push %rbp; mov %rsp, %rbp; call *%rcx; pop %rbp; ret".
 */
#define AFTER_SUB(start)                                                                           \
	{                                                                                          \
		ADVANCE + (start) + 4, CFA_OFFSET_IS, 16, ADVANCE + 6, CFA_OFFSET_IS, 8            \
	}
#define AFTER_PUSH(start)                                                                          \
	{                                                                                          \
		ADVANCE + (start) + 1, CFA_OFFSET_IS, 16, SAVED + FRAME_POINTER, 2, ADVANCE + 6,   \
			CFA_OFFSET_IS, 8, UNCHANGED, FRAME_POINTER                                 \
	}

static const struct trampoline {
	uint8_t size;
	uint8_t rules[10]; /* the zeros at the end do nothing */
} trampolines[] = {{11, AFTER_SUB(0)}, {15, AFTER_SUB(4)}, {8, AFTER_PUSH(0)}, {12, AFTER_PUSH(4)}};
#endif

bool frames_recognise(const char *name _unused_, uint64_t size _unused_,
		      struct jit_frame *frame _unused_)
{
#ifdef __x86_64__
	static const uint8_t at_entry[] = {CFA_IS, STACK_POINTER, 8, SAVED + RETURN_ADDRESS, 1};

	for (size_t i = 0; i < ARRAY_SIZE(trampolines); i++) {
		if (size != trampolines[i].size || !text_starts_with(name, "py::"))
			continue;
		*frame = (struct jit_frame){.version = 1,
					    .factors = SPAN(factors),
					    .cie_program = SPAN(at_entry),
					    .fde_program = SPAN(trampolines[i].rules)};
		return true;
	}
#endif
	return false;
}
