#include "object.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>

#include "bytes.h"

struct elf_object {
	struct jit_reader file;
	Elf64_Ehdr header;
	uint64_t section_count;
	struct jit_reader symbols;
	struct jit_reader strings;
	struct jit_reader large_indexes; /* for symbols in sections past SHN_LORESERVE */
};

static bool get_section(const struct elf_object *object, uint64_t index, Elf64_Shdr *section)
{
	struct jit_reader in = object->file;

	jit_take(&in, object->header.e_shoff);
	jit_take(&in, index * sizeof(*section));
	return jit_get(&in, section, sizeof(*section)) && index < object->section_count;
}

static struct jit_reader content(const struct elf_object *object, const Elf64_Shdr *section)
{
	return jit_slice(object->file, section->sh_offset, section->sh_size);
}

/* Finds the symbols and their names, preferring .symtab to .dynsym. */
static int find_tables(struct elf_object *object)
{
	struct jit_reader in = object->file;
	Elf64_Ehdr *header = &object->header;
	Elf64_Shdr section, strings;
	bool has_full_table = false;

	if (!jit_get(&in, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;
	object->section_count = 1;
	if (header->e_shentsize != sizeof(section) || !get_section(object, 0, &section))
		return -EBADMSG;
	/* A count that is too large for the header is kept in section 0. */
	object->section_count = header->e_shnum ? header->e_shnum : section.sh_size;
	for (uint64_t i = 0; i < object->section_count; i++) {
		if (!get_section(object, i, &section))
			return -EBADMSG;
		if (section.sh_type == SHT_SYMTAB_SHNDX)
			object->large_indexes = content(object, &section);
		if (has_full_table ||
		    (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM))
			continue;
		if (!get_section(object, section.sh_link, &strings))
			return -EBADMSG;
		has_full_table = section.sh_type == SHT_SYMTAB;
		object->symbols = content(object, &section);
		object->strings = content(object, &strings);
	}
	return object->symbols.failed || object->strings.failed ? -EBADMSG : 0;
}

/*
 * Returns 1 for a function that was loaded, 0 for any other symbol, or -EBADMSG. A function without
 * a size is taken to run to its section's end.
 */
static int read_symbol(const struct elf_object *object, size_t index,
		       struct profkeep_jit_function *out)
{
	struct jit_reader in =
		jit_slice(object->symbols, index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
	struct jit_reader text = object->strings;
	Elf64_Shdr section;
	Elf64_Sym symbol;

	jit_get(&in, &symbol, sizeof(symbol));

	uint64_t number = symbol.st_shndx;

	if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || number == SHN_UNDEF)
		return 0;
	jit_take(&text, symbol.st_name);
	*out = (struct profkeep_jit_function){.struct_size = sizeof(*out),
					      .name = jit_get_text(&text),
					      .address = symbol.st_value,
					      .size = symbol.st_size};
	if (text.failed || out->address + out->size < out->address)
		return -EBADMSG;
	if (number == SHN_XINDEX) {
		in = jit_slice(object->large_indexes, index * 4, 4);
		number = jit_get_uint(&in, 4);
	} else if (number >= SHN_LORESERVE) {
		return number == SHN_ABS && out->name[0] && out->address && out->size;
	}
	if (!get_section(object, number, &section))
		return -EBADMSG;
	if (!section.sh_addr || !out->name[0])
		return 0;
	if (object->header.e_type == ET_REL)
		out->address += section.sh_addr;

	uint64_t offset = out->address - section.sh_addr;

	if (section.sh_addr + section.sh_size < section.sh_addr)
		return -EBADMSG;
	if (offset > section.sh_size || out->size > section.sh_size - offset)
		return -EBADMSG;
	if (!out->size)
		out->size = section.sh_size - offset;
	return out->size != 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct profkeep_jit_function *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

/* Drops aliases, and ends each function where the next begins. Returns how many are left. */
static size_t separate(struct profkeep_jit_function *functions, size_t count)
{
	size_t kept = 0;

	qsort(functions, count, sizeof(*functions), compare_functions);
	for (size_t i = 0; i < count; i++) {
		struct profkeep_jit_function *last = kept ? &functions[kept - 1] : NULL;

		if (last && last->address == functions[i].address)
			continue;
		if (last && last->size > functions[i].address - last->address)
			last->size = functions[i].address - last->address;
		functions[kept++] = functions[i];
	}
	return kept;
}

int jit_object_functions(const void *data, size_t size, struct profkeep_jit_function **functions,
			 size_t *count)
{
	struct elf_object object = {.file = {data, size, false}};
	int r = find_tables(&object);

	if (r < 0)
		return r;

	size_t symbol_count = object.symbols.size / sizeof(Elf64_Sym), found = 0;
	struct profkeep_jit_function *list = malloc((symbol_count + 1) * sizeof(*list));

	if (!list)
		return -ENOMEM;
	for (size_t i = 0; i < symbol_count; i++, found += r) {
		r = read_symbol(&object, i, &list[found]);
		if (r < 0) {
			free(list);
			return r;
		}
	}
	*count = separate(list, found);
	*functions = list;
	return 0;
}
