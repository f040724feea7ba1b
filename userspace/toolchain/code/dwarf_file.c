#include "toolchain/code/dwarf_file.h"

#include <endian.h>
#include <gelf.h>

#include "base/file.h"
#include "base/macros.h"

/* Where the size lies in a section that is compressed in GNU's older way, after "ZLIB". */
#define ZDEBUG_SIZE_OFFSET 4

static uint64_t inflated_bytes(const struct elf_file *file, Elf *elf, size_t index)
{
	const struct elf_section *section = &file->sections[index];
	uint64_t size = 0;
	GElf_Chdr header;

	if (section->size > ELF_MAX_SECTION_BYTES)
		return section->size;
	if (section->flags & SHF_COMPRESSED && gelf_getchdr(elf_getscn(elf, index), &header))
		size = header.ch_size;
	else if (strstr(section->name, ".z") == section->name &&
		 file_read_at(file->fd, &size, sizeof(size),
			      section->offset + ZDEBUG_SIZE_OFFSET) == 0)
		size = be64toh(size);
	return MAX(size, section->size);
}

uint64_t dwarf_file_bytes(const struct elf_file *file, Elf *elf)
{
	uint64_t total = 0;

	/* libdw knows several spellings, such as .zdebug_info and .gnu.debuglto_.debug_info. */
	for (size_t i = 0; i < file->section_count; i++)
		if (strstr(file->sections[i].name, "debug"))
			total += MIN(inflated_bytes(file, elf, i), ELF_MAX_SECTION_BYTES + 1);
	return total;
}

/* libdw 0.188 reads past the end of a table whose last string has no terminator. */
static bool has_whole_strings(const struct elf_file *file, Elf *elf)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const char *name = file->sections[i].name;

		if (!strstr(name, "debug") || !strstr(name, "_str") || strstr(name, "_str_offsets"))
			continue;

		const Elf_Data *data = elf_getdata(elf_getscn(elf, i), NULL);

		/* It stays compressed if libdw has no use for it, or could not inflate it. */
		if (data && data->d_buf && data->d_size && data->d_type == ELF_T_BYTE &&
		    ((const char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

Dwarf *dwarf_file_begin(const struct elf_file *file, Elf *elf)
{
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (!dwarf || !has_whole_strings(file, elf)) {
		dwarf_end(dwarf);
		return NULL;
	}
	dwarf_setalt(dwarf, dwarf);
	return dwarf;
}
