/*
 * A program that can reset its counters may never do so. A witness is a counter that settles the
 * question: as long as it is not zero, there has been no reset. The counter of main()'s entry is a
 * witness if it is raised only once, and before any reset. Both facts must be proved from x86-64
 * code:
 * - Only the start-up code refers to main(). Only main()'s opening instructions use the counter,
 *   and nothing jumps back to them, as it would where the compiler has made recursion a loop.
 * - No code can reach the reset function until main() runs. Every chain of references to the reset
 *   function, followed backwards, must end in main(). A pointer in data or an exported function
 *   makes the proof fail, since a constructor could use it.
 */
#include "toolchain/llvm/witness.h"

#include "toolchain/code/links.h"
#include "toolchain/code/references.h"

#define MAX_OPENING_BYTES 128
#define MAX_CALLERS 16 /* each costs a search of the whole file */
#define SHORT_JUMP_REACH 130

/* The functions that can lead to a reset. */
struct callers {
	struct function items[MAX_CALLERS];
	size_t count;
};

/* The start-up code passes main() to the C library in %rdi. */
static struct function find_main(struct code *code, struct function start)
{
	struct references operands;

	references_from(code, start, &operands);
	FOR_EACH_REFERENCE(operand, &operands) {
		struct function function = code_function_at(code, operand->to);
		uint8_t modrm = code_read_uint(code, operand->from - 1, 1);

		if (operand->kind == REFERENCE_OPERAND && function.start == operand->to &&
		    (modrm == 0x3d || modrm == 0xc7 || modrm == 0xbf))
			return function;
	}
	return (struct function){0};
}

/* The first place in `range` that may be a jump into `target` with a one-byte distance, or 0. */
static uint64_t find_short_jump(struct code *code, struct function range, struct function target)
{
	for (uint64_t at = range.start; at < range.end; at++) {
		uint16_t bytes = code_read_uint(code, at, 2);
		bool is_jump = (bytes & 0xff) == 0xeb || (bytes & 0xf0) == 0x70;

		if (is_jump && function_holds(target, at + 2 + (int8_t)(bytes >> 8)))
			return at;
	}
	return 0;
}

/* Whether `range` may have a jump into `target` with a four-byte distance. */
static bool has_long_jump(struct code *code, struct function range, struct function target)
{
	uint8_t bytes[CODE_MAX_FUNCTION_BYTES];
	size_t size = range.end - range.start;

	if (size > sizeof(bytes) || !code_read(code, range.start, bytes, size))
		return true;
	for (size_t at = 1; at + 5 <= size; at++) {
		bool is_jump =
			bytes[at] == 0xe9 || (bytes[at - 1] == 0x0f && (bytes[at] & 0xf0) == 0x80);
		int32_t distance;

		memcpy(&distance, bytes + at + 1, sizeof(distance));
		if (is_jump && function_holds(target, range.start + at + 5 + distance))
			return true;
	}
	return false;
}

/*
 * Whether the instruction is a lea, or a mov of a constant, which leave the address in a register.
 */
static bool takes_address(struct code *code, const struct reference *use)
{
	uint16_t lead = code_read_uint(code, use->from - 2, 2);

	return (lead & 0xff) == 0x8d || (lead & 0xf800) == 0xb800 || (lead & 0xf8ff) == 0xc0c7;
}

/*
 * Whether a reference to the counter's address really means the boundary of a section. That can
 * happen when the counter is the first in its section: the runtime's getter returns its address as
 * the start of the counters, and the start-up code may use it as the end of the section before.
 */
static bool means_section(struct code *code, const struct reference *use)
{
	if (code_is_in_section(code, use->to - 1, "__llvm_prf_cnts"))
		return false;
	return !code_function_at(code, use->from).start ||
	       (takes_address(code, use) && code_read_uint(code, use->from + 4, 1) == 0xc3);
}

/* Whether only main()'s opening instructions use the counter, and nothing leads back to them. */
static bool is_raised_once(struct code *code, struct function main_code, uint64_t counter)
{
	struct function opening = {main_code.start, main_code.start};
	struct references found;

	references_to(code, counter, &found);
	FOR_EACH_REFERENCE(use, &found) {
		if (means_section(code, use))
			continue;
		if (!function_holds(main_code, use->from) || takes_address(code, use))
			return false;
		opening.end = MAX(opening.end, use->from + 4);
	}
	if (opening.end == opening.start || opening.end - opening.start > MAX_OPENING_BYTES)
		return false;
	references_calls(code, opening, &found);

	struct function nearby = {opening.end, MIN(main_code.end, opening.end + SHORT_JUMP_REACH)};

	return !found.count && !find_short_jump(code, nearby, opening) &&
	       !has_long_jump(code, main_code, opening);
}

/* Adds the function around an address. False when there is none, or the list is full. */
static bool add_caller(struct code *code, struct callers *callers, uint64_t address)
{
	struct function function = code_function_at(code, address);

	for (size_t i = 0; i < callers->count; i++)
		if (callers->items[i].start == function.start)
			return true;
	if (!function.start || callers->count == MAX_CALLERS)
		return false;
	callers->items[callers->count++] = function;
	return true;
}

/*
 * Adds the functions that reach `function` by a short jump, which a search for references misses.
 * The assembler uses such a jump for a tail call within one object file.
 */
static bool add_neighbours(struct code *code, struct callers *callers, struct function function)
{
	struct function entry = {function.start, function.start + 1};
	struct function range = {function.start - SHORT_JUMP_REACH,
				 function.start + SHORT_JUMP_REACH};

	for (uint64_t jump; (jump = find_short_jump(code, range, entry)); range.start = jump + 1)
		if (code_function_at(code, jump).start && !add_caller(code, callers, jump))
			return false;
	return true;
}

/*
 * Follows `references` backwards, and adds each function on the way to `callers`. The search stops
 * at main(), which must be the first item of `callers`. Returns false when anything other than
 * main() could lead to the references.
 */
static bool trace_callers(struct code *code, struct references references, struct callers *callers)
{
	for (size_t next = 1;; next++) {
		FOR_EACH_REFERENCE(reference, &references)
			if (!add_caller(code, callers, reference->from))
				return false;
		if (next == callers->count)
			return true;

		struct function function = callers->items[next];

		if (links_exports(code, function.start) ||
		    function_holds(function, code->file->entry) ||
		    function.start == elf_file_dynamic(code->file, DT_INIT) ||
		    !add_neighbours(code, callers, function))
			return false;
		references_to(code, function.start, &references);
		/*
		 * Code that nothing refers to may be a function's cold part, entered in its middle.
		 */
		if (!references.count)
			return false;
	}
}

/* Whether only the start-up code refers to main(). */
static bool is_entered_once(struct code *code, struct function start, struct function main_code)
{
	struct callers neighbours = {.items = {main_code}, .count = 1};
	struct references users;

	references_to(code, main_code.start, &users);
	return references_sole_source(code, &users).start == start.start &&
	       !links_exports(code, main_code.start) &&
	       add_neighbours(code, &neighbours, main_code) && neighbours.count == 1;
}

uint64_t llvm_witness_candidate(const struct llvm_module *module)
{
	if (!module->main_function)
		return 0;
	return module->counters.address + 8ULL * module->main_function->first_counter;
}

uint64_t llvm_witness_find(struct code *code, const struct llvm_module *module,
			   const struct references *resets)
{
	/* Only the front end's instrumentation always begins a function with its first counter. */
	if (code->file->machine != EM_X86_64 || !module->main_function ||
	    module->records.version_word & (LLVM_FLAG_IR | LLVM_FLAG_SINGLE_BYTE))
		return 0;

	uint64_t counter = llvm_witness_candidate(module);
	struct function start = code_function_at(code, code->file->entry);
	struct function main_code = find_main(code, start);
	struct callers callers = {.items = {main_code}, .count = 1};

	if (!main_code.start || !is_entered_once(code, start, main_code) ||
	    !is_raised_once(code, main_code, counter) || !trace_callers(code, *resets, &callers) ||
	    code->failed)
		return 0;
	return counter;
}
