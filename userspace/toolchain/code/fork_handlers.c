/*
 * In glibc, pthread_atfork() is a small function that is linked into each file that calls it, and
 * that passes its arguments on to __register_atfork(). In musl, pthread_atfork() registers the
 * handlers itself.
 */
#include "toolchain/code/fork_handlers.h"

#include "toolchain/code/links.h"
#include "toolchain/code/references.h"

#define MAX_STUB_BYTES 48

enum symbol {
	ATFORK,
	REGISTER,
	LIBC_START,
	/* The functions in which clang's sanitizers register their handlers. */
	ASAN_INSTALLER,
	MSAN_INSTALLER,
	TSAN_INSTALLER,
	SYMBOL_COUNT
};

static const char *const names[SYMBOL_COUNT] = {
	[ATFORK] = "pthread_atfork",
	[REGISTER] = "__register_atfork",
	[LIBC_START] = "__libc_start_main",
	[ASAN_INSTALLER] = "_ZN6__asan20InstallAtForkHandlerEv",
	[MSAN_INSTALLER] = "_ZN6__msan20InstallAtForkHandlerEv",
	[TSAN_INSTALLER] = "_ZN6__tsan22InitializeInterceptorsEv",
};

static bool is_zero_filled(const struct code *code, uint64_t address)
{
	const Elf64_Phdr *segment = elf_file_segment(code->file, address, 1);

	return segment && address - segment->p_vaddr >= segment->p_filesz;
}

/* Of the functions that use this variable, the first that can return ENOMEM (12); or 0. */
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
 * Finds __register_atfork() in a stripped static glibc, which has that function whether it is
 * called or not. Returns 0 on failure. fork() begins by calling the function that runs the
 * handlers, and that function shares its variables with __register_atfork().
 */
static uint64_t find_in_stripped_libc(struct code *code, uint64_t fork)
{
	struct references found;
	uint64_t registers = 0;

	references_calls(code, code_function_at(code, fork), &found);
	if (!found.count)
		return 0;
	references_from(code, code_function_at(code, found.items[0].to), &found);
	FOR_EACH_REFERENCE(operand, &found)
		if (!registers && is_zero_filled(code, operand->to))
			registers = find_register_function(code, operand->to);
	return registers;
}

static void add_all(struct code *code, const struct references *found, struct references *out)
{
	FOR_EACH_REFERENCE(reference, found)
		code_add_reference(code, out, *reference);
}

/*
 * Adds the references, and the callers of each referring function that is small enough to be
 * glibc's pthread_atfork().
 */
static void add_with_callers(struct code *code, const struct references *found,
			     struct references *out)
{
	struct references callers;

	add_all(code, found, out);
	FOR_EACH_REFERENCE(reference, found) {
		struct function function = code_function_at(code, reference->from);

		if (!function.start || function.end - function.start > MAX_STUB_BYTES)
			continue;
		references_to(code, function.start, &callers);
		FOR_EACH_REFERENCE(caller, &callers)
			if (code_function_at(code, caller->from).start)
				code_add_reference(code, out, *caller);
	}
}

/* A sanitizer's handlers only take its own locks. */
static void drop_sanitizers(const struct code *code, const uint64_t at[SYMBOL_COUNT],
			    struct references *list)
{
	size_t kept = 0;

	FOR_EACH_REFERENCE(reference, list) {
		uint64_t function = code_function_at(code, reference->from).start;
		bool is_sanitizers = false;

		for (enum symbol symbol = ASAN_INSTALLER; function && symbol < SYMBOL_COUNT;
		     symbol++)
			is_sanitizers |= function == at[symbol];
		if (!is_sanitizers)
			list->items[kept++] = *reference;
	}
	list->count = kept;
}

bool fork_handlers_find(struct code *code, uint64_t fork, struct references *out)
{
	uint64_t at[SYMBOL_COUNT];
	struct references found;
	struct error ignored;

	out->count = 0;
	if (elf_file_symbols(code->file, names, at, SYMBOL_COUNT, &ignored) < 0)
		return false;
	if (fork && !at[LIBC_START] && !(at[REGISTER] = find_in_stripped_libc(code, fork)))
		return false;
	for (enum symbol symbol = ATFORK; symbol <= REGISTER; symbol++) {
		if (references_has_string(code, names[symbol]))
			return false;
		if (at[symbol])
			references_to(code, at[symbol], &found);
		else
			references_to_import(code, names[symbol], &found);
		drop_sanitizers(code, at, &found);
		add_with_callers(code, &found, out);
	}
	drop_sanitizers(code, at, out);
	return true;
}
