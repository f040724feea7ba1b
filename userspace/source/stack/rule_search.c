#include "source/stack/rule_search.h"

#define X86_64_BX 3
#define X86_64_BP 6
#define X86_64_SP 7
#define I386_SP 4
#define I386_BP 5
#define ARM64_X19 19
#define ARM64_FP 29
#define ARM64_LR 30
#define ARM64_SP 31

#define ARM64_SVC 0xd4000001
#define ARM64_MOV_X8(number) (0xd2800008 | (number) << 5)

/* How far from the loader's entry point it calls the constructors of libraries. */
#define ENTRY_BYTES 80

/* How much code is read on each side of an address. */
#define NEARBY_BYTES 16

#define STARTS_WITH(code, text) (memcmp(code, text, sizeof(text) - 1) == 0)

/* The arm64 instruction that lies `index` instructions from `at`. */
static uint32_t instruction(const uint8_t *at, ptrdiff_t index)
{
	uint32_t word;

	memcpy(&word, at + 4 * index, sizeof(word));
	return word;
}

/* The length of an x86 "call r/m" that starts here, without prefixes; or 0. */
static int indirect_call_length(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, operand = code[1] & 7;
	bool has_index = mode != 3 && operand == 4;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 2 || (mode == 0 && (has_index ? code[2] & 7 : operand) == 5))
		return 6 + has_index;
	return 2 + has_index + (mode == 1);
}

static bool follows_call(uint16_t machine, const uint8_t *at)
{
	if (machine == EM_AARCH64) {
		uint32_t last = instruction(at, -1);

		/* bl; or blr, with or without pointer authentication */
		return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000;
	}
	for (int length = 2; length <= 7; length++)
		if (indirect_call_length(at - length) == length)
			return true;
	return at[-5] == 0xe8;
}

/* The offsets are those of the kernel's `struct rt_sigframe`, which the stack pointer is at. */
static bool try_signal_return(uint16_t machine, const uint8_t *at, struct rule_draft *draft)
{
	if (machine == EM_X86_64 && STARTS_WITH(at, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05")) {
		static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2};

		rule_add_saved(draft, RULE_CFA, X86_64_SP, 160);
		rule_add_saved(draft, RULE_PC, X86_64_SP, 168);
		for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
			rule_add_saved(draft, saved[i], X86_64_SP, 40 + 8 * i);
	} else if (machine == EM_AARCH64 && instruction(at, 0) == ARM64_MOV_X8(139) &&
		   instruction(at, 1) == ARM64_SVC) {
		rule_add_saved(draft, RULE_CFA, ARM64_SP, 560);
		rule_add_saved(draft, RULE_PC, ARM64_SP, 568);
		for (size_t i = 0; i < ARM64_SP; i++)
			rule_add_saved(draft, i, ARM64_SP, 312 + 8 * i);
	} else {
		return false;
	}
	draft->kind = RULE_SIGNAL;
	return true;
}

/* For code that has saved nothing, and has put `pushed` bytes on the stack. */
static void make_leaf(uint16_t machine, int64_t pushed, struct rule_draft *draft)
{
	int64_t word = machine == EM_386 ? 4 : 8;

	draft->kind = RULE_CALL;
	draft->preserved = rule_callee_saved(machine);
	if (machine == EM_AARCH64) {
		rule_add_sum(draft, RULE_CFA, ARM64_SP, pushed);
		rule_add_sum(draft, RULE_PC, ARM64_LR, 0);
	} else {
		rule_add_sum(draft, RULE_CFA, registers_sp_number(machine), pushed + word);
		rule_add_saved(draft, RULE_PC, RULE_CFA, -word);
	}
}

void rule_at_entry(uint16_t machine, struct rule_draft *draft)
{
	make_leaf(machine, 0, draft);
}

void rule_in_gate(uint16_t machine, struct rule_draft *draft)
{
	unsigned saved = machine == EM_AARCH64 ? ARM64_X19 : X86_64_BX;

	draft->kind = RULE_CALL;
	draft->preserved = rule_callee_saved(machine) & ~(1U << saved);
	rule_add_sum(draft, RULE_CFA, registers_sp_number(machine), 16);
	rule_add_saved(draft, RULE_PC, RULE_CFA, -8);
	rule_add_saved(draft, saved, RULE_CFA, -16);
}

/* __kernel_vsyscall() has pushed ecx, edx and ebp. */
void rule_in_vsyscall(struct rule_draft *draft)
{
	make_leaf(EM_386, 12, draft);
	rule_add_saved(draft, I386_BP, I386_SP, 0);
}

static bool is_clone_call(uint16_t machine, const uint8_t *at)
{
	if (machine == EM_X86_64) /* syscall; test %rax,%rax; jl; jz */
		return STARTS_WITH(at, "\x0f\x05\x48\x85\xc0\x7c") && at[7] == 0x74;
	/* clone or clone3; svc; cmp x0,#0 */
	return machine == EM_AARCH64 &&
	       (instruction(at, -1) == ARM64_MOV_X8(220) ||
		instruction(at, -1) == ARM64_MOV_X8(435)) &&
	       instruction(at, 0) == ARM64_SVC && instruction(at, 1) == 0xf100001f;
}

/* glibc has no unwind tables from the system call of clone() to where parent and child part. */
static bool try_clone(uint16_t machine, const uint8_t *at, struct rule_draft *draft)
{
	int step = machine == EM_AARCH64 ? 4 : 1, last = machine == EM_AARCH64 ? 8 : 9;
	bool is_clone = false;

	for (int back = 0; back <= last; back += step)
		is_clone |= is_clone_call(machine, at - back);
	if (!is_clone)
		return false;
	make_leaf(machine, 0, draft);
	draft->kind = RULE_CLONE;
	return true;
}

static bool section_has(const struct code_file *code, const char *name, uint64_t address,
			uint64_t *offset)
{
	const struct elf_section *section = elf_file_section(code->file, name);

	if (!section)
		return false;
	*offset = address - section->address;
	return *offset < section->size;
}

/*
 * A stub only jumps, unless its symbol is not bound yet. Then on x86 it pushes a number and jumps
 * to the section's header, which pushes another word. On arm64 only the header pushes.
 */
static bool try_plt(const struct code_file *code, uint64_t pc, const uint8_t *at,
		    struct rule_draft *draft)
{
	uint16_t machine = code->file->machine;
	int64_t word = code->file->pointer_size, pushed = 0;
	uint64_t offset;

	if (section_has(code, ".plt", pc, &offset)) {
		if (machine == EM_AARCH64 && offset < 32)
			return false;
		if (machine != EM_AARCH64 && offset < 16)
			pushed = offset ? 2 * word : word;
		else if (machine != EM_AARCH64 && offset % 16 >= 5 && at[-5] == 0x68)
			pushed = word;
	} else if (!section_has(code, ".plt.sec", pc, &offset) &&
		   !section_has(code, ".plt.got", pc, &offset) &&
		   !section_has(code, ".iplt", pc, &offset)) {
		return false;
	}
	make_leaf(machine, pushed, draft);
	return true;
}

/* How far the CFA lies above the frame pointer that this prologue sets; 0 when it sets none. */
static int64_t frame_size(uint16_t machine, const uint8_t *code)
{
	if (machine != EM_AARCH64) {
		if (STARTS_WITH(code, "\xf3\x0f\x1e")) /* endbr */
			code += 4;
		if (machine == EM_386)
			return STARTS_WITH(code, "\x55\x89\xe5") ? 8 : 0;
		return STARTS_WITH(code, "\x55\x48\x89\xe5") ? 16 : 0;
	}
	if ((instruction(code, 0) & 0xfffff01f) == 0xd503201f) /* a hint, such as paciasp */
		code += 4;

	uint32_t first = instruction(code, 0), second = instruction(code, 1);

	/* stp x29,x30,[sp,#-N]!; mov x29,sp */
	if ((first & 0xffe07fff) == 0xa9a07bfd && second == 0x910003fd)
		return 8 * (int64_t)(128 - (first >> 15 & 127));

	/* sub sp,sp,#N; stp x29,x30,[sp,#M]; add x29,sp,#M */
	uint32_t whole = first >> 10 & 0xfff, below = 8 * (second >> 15 & 63);

	if ((first & 0xffc003ff) == 0xd10003ff && (second & 0xffe07fff) == 0xa9007bfd &&
	    instruction(code, 2) == (0x910003fd | below << 10) && whole > below)
		return whole - below;
	return 0;
}

/* Only a call is sure to lie after the prologue and before the epilogue. */
static bool try_frame_pointer(struct code_file *code, uint64_t pc, bool is_in_call,
			      struct rule_draft *draft)
{
	uint16_t machine = code->file->machine;
	uint64_t start = code_file_find_function(code, pc - is_in_call);
	uint8_t prologue[16];

	if (!start || (!is_in_call && pc != start))
		return false;
	code_file_read(code, start, prologue, sizeof(prologue));

	int64_t size = frame_size(machine, prologue);
	unsigned pointer = ARM64_FP;

	if (!size)
		return false;
	if (!is_in_call) {
		rule_at_entry(machine, draft);
		return true;
	}
	if (machine != EM_AARCH64)
		pointer = machine == EM_386 ? I386_BP : X86_64_BP;
	draft->kind = RULE_CALL;
	rule_add_sum(draft, RULE_CFA, pointer, size);
	rule_add_saved(draft, RULE_PC, pointer, code->file->pointer_size);
	rule_add_saved(draft, pointer, pointer, 0);
	return true;
}

static bool is_at_entry_point(struct code_file *code, uint64_t pc)
{
	struct rule_draft other = {0};

	return code->file->entry && pc - code->file->entry < ENTRY_BYTES &&
	       !code_file_find_row(code, code->file->entry, &other);
}

void rule_search(struct code_file *code, uint64_t pc, bool is_in_call, struct rule_draft *draft)
{
	uint16_t machine = code->file->machine;
	uint8_t nearby[2 * NEARBY_BYTES];
	const uint8_t *at = nearby + NEARBY_BYTES;

	code_file_read(code, pc - NEARBY_BYTES, nearby, sizeof(nearby));
	if (try_signal_return(machine, at, draft) || (!is_in_call && try_clone(machine, at, draft)))
		return;

	/* A call that never returns may be the last instruction of its function. */
	bool has_row = code_file_find_row(code, pc - is_in_call, draft);

	if (is_in_call && draft->kind != RULE_SIGNAL && !follows_call(machine, at)) {
		draft->kind = RULE_NO_CALL;
		return;
	}
	if (has_row || (!is_in_call && try_plt(code, pc, at, draft)) ||
	    try_frame_pointer(code, pc, is_in_call, draft))
		return;
	if (is_at_entry_point(code, pc))
		draft->kind = RULE_OUTERMOST;
}
