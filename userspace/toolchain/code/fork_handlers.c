/*
 * In glibc, pthread_atfork() is a small function that is linked into each file that calls it, and
 * that passes its arguments on to __register_atfork(). In musl it is the real thing.
 */
#include "toolchain/code/fork_handlers.h"

#include "toolchain/code/links.h"
#include "toolchain/code/references.h"

enum symbol {
	ATFORK,
	REGISTER,
	LIBC_START,
	SYMBOL_COUNT
};

static const char *const names[SYMBOL_COUNT] = {
	[ATFORK] = "pthread_atfork",
	[REGISTER] = "__register_atfork",
	[LIBC_START] = "__libc_start_main",
};

static bool is_zero_filled(const struct code *code, uint64_t address)
{
	const Elf64_Phdr *segment = elf_file_segment(code->file, address, 1);

	return segment && address - segment->p_vaddr >= segment->p_filesz;
}

/* Of the functions that use this variable, the one that can return ENOMEM; or 0. */
static uint64_t find_register_function(struct code *code, uint64_t variable)
{
	struct references users;

	references_to(code, variable, &users);
	FOR_EACH_REFERENCE(user, &users) {
		struct function function = code_function_at(code, user->from);

		/* mov $12, %reg */
		if (code_function_matches(code, function, "\xb8\x0c\0\0\0", "\xf8\xff\xff\xff\xff",
					  5))
			return function.start;
	}
	return 0;
}

/*
 * A static glibc has __register_atfork() whether it is called or not. fork() begins by calling the
 * function that runs the handlers, and that shares its variables with __register_atfork().
 */
static bool stripped_libc_registers(struct code *code, uint64_t fork)
{
	struct references found;
	uint64_t registers = 0;

	references_calls(code, code_function_at(code, fork), &found);
	if (!found.count)
		return true;
	references_from(code, code_function_at(code, found.items[0].to), &found);
	FOR_EACH_REFERENCE(operand, &found)
		if (!registers && is_zero_filled(code, operand->to))
			registers = find_register_function(code, operand->to);
	if (!registers)
		return true;
	references_to(code, registers, &found);
	return found.count;
}

bool fork_handlers_exist(struct code *code, uint64_t fork)
{
	uint64_t at[SYMBOL_COUNT];
	struct references callers;
	struct error ignored;

	if (elf_file_symbols(code->file, names, at, SYMBOL_COUNT, &ignored) < 0 ||
	    references_name(code, names[ATFORK]) || references_name(code, names[REGISTER]))
		return true;
	for (enum symbol symbol = ATFORK; symbol <= REGISTER; symbol++) {
		if (!at[symbol])
			continue;
		references_to(code, at[symbol], &callers);
		FOR_EACH_REFERENCE(caller, &callers)
			if (!at[ATFORK] || code_function_at(code, caller->from).start != at[ATFORK])
				return true;
	}
	return fork && !at[LIBC_START] && stripped_libc_registers(code, fork);
}
