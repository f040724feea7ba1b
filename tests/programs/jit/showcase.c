/*
 * A JIT for the tests of viewers: `showcase THREAD CALLER CALLEE...`. In a thread of that name it
 * runs each callee, through the one caller. The callees have the same size.
 *
 * The caller's call lies at the very end of the inlined function "around_call". A callee spends
 * half of its time in "deep", which is inlined into the inlined "shallow".
 */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "expect.h"

#define ROUNDS 60000000
#define SLOT_BYTES 256

/* clang-format off */
static const uint8_t caller_code[] = {
	0x55, 0x48, 0x89, 0xe5,			/* push %rbp; mov %rsp, %rbp */
	0xff, 0xd2,				/* 4: call *%rdx */
	0x5d, 0xc3,				/* 6: pop %rbp; ret */
};
static const uint8_t callee_code[] = {
	0x55, 0x48, 0x89, 0xe5,			/* push %rbp; mov %rsp, %rbp */
	0x48, 0xff, 0xcf, 0x75, 0xfb,		/* 4: dec %rdi; jnz 4 */
	0x48, 0xff, 0xce, 0x75, 0xfb,		/* 9: dec %rsi; jnz 9 */
	0x5d, 0xc3,				/* 14: pop %rbp; ret */
};
/* clang-format on */

static const struct profkeep_jit_line lines[] = {{0, 1, "/showcase.src"}};
static const struct profkeep_jit_inline in_caller[] = {
	{4, 2, 0, 1, "/showcase.src", "around_call"},
};
static const struct profkeep_jit_inline in_callee[] = {
	{9, 5, 0, 1, "/showcase.src", "shallow"},
	{9, 5, 1, 1, "/showcase.src", "deep"},
};

static void load(struct profkeep_jit *jit, const char *name, uint8_t *slot, bool is_caller)
{
	struct profkeep_jit_function function = {
		.struct_size = sizeof(function),
		.name = name,
		.address = (uintptr_t)slot,
		.size = is_caller ? sizeof(caller_code) : sizeof(callee_code),
		.lines = lines,
		.line_count = COUNT(lines),
		.inlines = is_caller ? in_caller : in_callee,
		.inline_count = is_caller ? COUNT(in_caller) : COUNT(in_callee),
	};

	memcpy(slot, is_caller ? caller_code : callee_code, function.size);
	OK(profkeep_jit_register(jit, &function, NULL));
}

int main(int argc, char **argv)
{
	struct profkeep_jit *jit = open_jit(0);
	uint8_t *arena = mmap(NULL, (size_t)argc * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*caller)(long, long, void *) = (void (*)(long, long, void *))arena;

	TRUE(argc > 3 && arena != MAP_FAILED);
	OK(prctl(PR_SET_NAME, argv[1]));
	load(jit, argv[2], arena, true);
	for (size_t i = 3; argv[i]; i++) {
		load(jit, argv[i], arena + i * SLOT_BYTES, false);
		caller(ROUNDS, ROUNDS, arena + i * SLOT_BYTES);
	}
	return 0;
}
