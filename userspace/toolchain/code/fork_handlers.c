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
	return fork && !at[LIBC_START];
}
