#include "source/stack/code_file.h"

#include <errno.h>
#include <gelf.h>

#include "toolchain/code/dwarf_file.h"

int code_file_create(int fd, struct code_file **out)
{
	_cleanup_(code_file_destroy_p) struct code_file *code = calloc(1, sizeof(*code));
	struct error error;

	if (!code)
		return -ENOMEM;

	int r = elf_file_create(fd, "a file with code", &code->file, &error);

	if (r < 0)
		return r;
	/* A mapped file that is truncated would raise SIGBUS. */
	code->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!code->elf)
		return -ENOMEM;
	*out = TAKE_PTR(code);
	return 0;
}

void code_file_destroy(struct code_file *code)
{
	if (code->eh_frame)
		dwarf_cfi_end(code->eh_frame);
	dwarf_end(code->dwarf);
	elf_end(code->elf);
	if (code->file)
		elf_file_destroy(code->file);
	free(code);
}

/* How much memory the sections take whose names start like this. */
static uint64_t size_of_sections(const struct code_file *code, const char *prefix)
{
	uint64_t total = 0;

	for (size_t i = 0; i < code->file->section_count; i++) {
		const struct elf_section *section = &code->file->sections[i];

		if (strncmp(section->name, prefix, strlen(prefix)) == 0)
			total += MIN(section->size, CODE_FILE_MAX_BYTES + 1);
	}
	return total;
}

static bool may_load(struct code_file *code, uint64_t size)
{
	if (size > CODE_FILE_MAX_BYTES)
		return false;
	code->loaded_bytes += size;
	return true;
}

static Dwarf_CFI *eh_frame(struct code_file *code)
{
	if (code->has_tried_eh_frame)
		return code->eh_frame;
	code->has_tried_eh_frame = true;

	const struct elf_file *file = code->file;
	bool has_section = file->has_section_headers && elf_file_section(file, ".eh_frame");

	if (!has_section && !elf_file_segment_of_type(file, PT_GNU_EH_FRAME))
		return NULL;
	if (!may_load(code, has_section ? size_of_sections(code, ".eh_frame") : file->size))
		return NULL;
	/* libdw would read the whole file later, and libelf then leaks the sections that it has. */
	if (!has_section)
		elf_rawfile(code->elf, NULL);
	code->eh_frame = dwarf_getcfi_elf(code->elf);
	return code->eh_frame;
}

static Dwarf_CFI *debug_frame(struct code_file *code)
{
	if (code->has_tried_debug_frame)
		return code->debug_frame;
	code->has_tried_debug_frame = true;
	/* libdw reads all of the debug sections at once. */
	if (elf_file_section(code->file, ".debug_frame") &&
	    may_load(code, dwarf_file_bytes(code->file, code->elf)))
		code->dwarf = dwarf_file_begin(code->file, code->elf);
	if (code->dwarf)
		code->debug_frame = dwarf_getcfi(code->dwarf);
	return code->debug_frame;
}

bool code_file_find_row(struct code_file *code, uint64_t address, struct rule_draft *draft)
{
	return rule_from_tables(draft, eh_frame(code), code->file->machine, address) ||
	       rule_from_tables(draft, debug_frame(code), code->file->machine, address);
}

void code_file_read(const struct code_file *code, uint64_t address, void *out, size_t size)
{
	struct error error;

	if (elf_file_read(code->file, address, out, size, &error) == 0)
		return;
	for (uint8_t *byte = out; byte < (uint8_t *)out + size; byte++)
		if (elf_file_read(code->file, address++, byte, 1, &error) < 0)
			*byte = 0;
}

uint64_t code_file_find_function(struct code_file *code, uint64_t address)
{
	const struct elf_section *table = elf_file_section(code->file, ".symtab");

	if (!table)
		table = elf_file_section(code->file, ".dynsym");
	if (!table || (!code->has_read_symbols && !may_load(code, table->size)))
		return 0;
	code->has_read_symbols = true;

	Elf_Data *data = elf_getdata(elf_getscn(code->elf, table - code->file->sections), NULL);
	GElf_Sym symbol;

	for (int i = 0; data && data->d_buf && gelf_getsym(data, i, &symbol); i++)
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    address - symbol.st_value < symbol.st_size)
			return symbol.st_value;
	return 0;
}
