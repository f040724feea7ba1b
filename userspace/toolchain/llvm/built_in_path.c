#include "toolchain/llvm/built_in_path.h"

#include <limits.h>
#include <string.h>

#include "toolchain/code/references.h"

#define VARIABLE "LLVM_PROFILE_FILE"

/* Reads the string at `address`. False if it is empty, unterminated or has a control character. */
static bool read_text(struct code *code, uint64_t address, char text[PATH_MAX])
{
	const Elf64_Phdr *segment = elf_file_segment(code->file, address, 1);

	if (!segment)
		return false;

	size_t size = MIN(PATH_MAX, segment->p_memsz - (address - segment->p_vaddr)), length = 0;

	code_read(code, address, text, size);
	while (length < size && (unsigned char)text[length] >= ' ')
		length++;
	return length && length < size && !text[length];
}

/*
 * One function of the stock runtime chooses between LLVM_PROFILE_FILE and the built-in path. It
 * uses just two strings: the variable's name, which is at `variable`, and the path. Returns the
 * address of the path, or 0 unless `function` uses exactly one other string.
 */
static uint64_t find_in_function(struct code *code, struct function function, uint64_t variable)
{
	struct references operands;
	char text[PATH_MAX];
	uint64_t path = 0;

	references_from(code, function, &operands);
	FOR_EACH_REFERENCE(operand, &operands) {
		if (operand->kind != REFERENCE_OPERAND || operand->to == variable ||
		    !code_is_in_section(code, operand->to, ".rodata") ||
		    !read_text(code, operand->to, text))
			continue;
		if (path && path != operand->to)
			return 0;
		path = operand->to;
	}
	return path;
}

static uint64_t find_without_symbols(struct code *code)
{
	struct references strings = {0}, users;

	code_find_bytes(code, AREA_DATA, VARIABLE, sizeof(VARIABLE), &strings);
	if (!strings.count)
		return 0;

	/*
	 * The program may name the variable too. The runtime is linked after the program, so the
	 * last copy of the string and its last use are the runtime's.
	 */
	uint64_t variable = strings.items[strings.count - 1].from, last_use = 0;

	references_to(code, variable, &users);
	FOR_EACH_REFERENCE(user, &users)
		last_use = MAX(last_use, user->from);
	return find_in_function(code, code_function_at(code, last_use), variable);
}

char *llvm_built_in_path(struct code *code)
{
	static const char *const name = "__llvm_profile_filename";
	char path[PATH_MAX];
	struct error ignored;
	uint64_t address;

	if (elf_file_symbols(code->file, &name, &address, 1, &ignored) < 0)
		return NULL;
	if (!address && !elf_file_has_symbols(code->file))
		address = find_without_symbols(code);
	/* These two are what clang and rustc build in when the user names nothing. */
	if (!address || !read_text(code, address, path) || !strcmp(path, "default_%m.profraw") ||
	    !strcmp(path, "default_%m_%p.profraw"))
		return NULL;
	return strdup(path);
}
