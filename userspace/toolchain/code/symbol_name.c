#include "toolchain/code/symbol_name.h"

#include <string.h>

#include "base/file.h"
#include "base/macros.h"

#define MAX_NAME_BYTES 4096

/* Reads a symbol. Returns its name's offset if it is a function that holds `address`, or else 0. */
static uint32_t match_next(const struct elf_file *file, struct cursor *table, uint64_t address)
{
	Elf64_Sym symbol;
	Elf32_Sym narrow;

	if (file->pointer_size == 4) {
		cursor_copy(table, &narrow, sizeof(narrow));
		symbol = (Elf64_Sym){.st_name = narrow.st_name,
				     .st_info = narrow.st_info,
				     .st_value = narrow.st_value,
				     .st_size = narrow.st_size};
	} else {
		cursor_copy(table, &symbol, sizeof(symbol));
	}
	if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
	    address - symbol.st_value >= symbol.st_size)
		return 0;
	return symbol.st_name;
}

static char *read_name(const struct elf_file *file, const struct elf_section *strings,
		       uint32_t offset)
{
	char name[MAX_NAME_BYTES];

	if (offset >= strings->size)
		return NULL;

	size_t size = MIN(sizeof(name), strings->size - offset);

	if (file_read_at(file->fd, name, size, strings->offset + offset) < 0)
		return NULL;
	return strndup(name, size);
}

char *symbol_name_find(const struct elf_file *file, uint64_t address)
{
	const struct elf_section *section =
		elf_file_section(file, elf_file_has_symbols(file) ? ".symtab" : ".dynsym");
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	struct error ignored;

	if (!section || section->link >= file->section_count ||
	    elf_file_read_section(file, section, &bytes, &ignored) < 0)
		return NULL;

	struct cursor table = cursor_make(section->name, bytes.data, bytes.size);

	while (cursor_left(&table) >= elf_file_symbol_size(file)) {
		uint32_t name = match_next(file, &table, address);

		if (name)
			return read_name(file, &file->sections[section->link], name);
	}
	return NULL;
}
