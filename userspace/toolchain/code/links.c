#include "toolchain/code/links.h"

#include "base/array.h"
#include "base/cursor.h"

struct dynamic_symbol {
	const char *name;
	uint64_t address; /* 0 for an import */
};

static size_t symbol_count(const struct code *code)
{
	return code->symbols.size / elf_file_symbol_size(code->file);
}

static struct dynamic_symbol symbol_at(const struct code *code, uint64_t index)
{
	struct cursor at = cursor_make(".dynsym", code->symbols.data, code->symbols.size);

	cursor_seek(&at, index * elf_file_symbol_size(code->file));

	struct elf_symbol symbol = elf_file_next_symbol(code->file, &at);

	/* links_read() has ended the strings with a zero. */
	if (symbol.name >= code->names.size)
		return (struct dynamic_symbol){"", symbol.address};
	return (struct dynamic_symbol){(char *)code->names.data + symbol.name, symbol.address};
}

static void add(struct code *code, struct relocation relocation)
{
	if (ARRAY_RESERVE(code->relocations, code->relocation_capacity,
			  code->relocation_count + 1) < 0 ||
	    code->relocation_count > code->file->size / code->file->pointer_size)
		code->failed = true;
	else
		code->relocations[code->relocation_count++] = relocation;
}

static enum relocation_kind kind_of(uint16_t machine, uint32_t type)
{
	_Static_assert(R_386_GLOB_DAT == R_X86_64_GLOB_DAT && R_386_JMP_SLOT == R_X86_64_JUMP_SLOT,
		       "both kinds of x86 number these alike");
	bool is_arm = machine == EM_AARCH64;

	if (type == (is_arm ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT))
		return RELOCATION_SLOT;
	if (type == (is_arm ? R_AARCH64_JUMP_SLOT : R_X86_64_JUMP_SLOT))
		return RELOCATION_CALL_SLOT;
	return RELOCATION_POINTER;
}

/*
 * Some formats keep a relocation's addend in the pointer itself. This cache of the nearby bytes
 * saves a read for each pointer.
 */
struct addend_cache {
	uint64_t address;
	size_t size;
	uint8_t data[4096];
};

static uint64_t addend_in_place(struct code *code, struct addend_cache *cache, uint64_t place)
{
	size_t width = code->file->pointer_size;
	uint64_t value = 0;

	if (cache->size < width || place - cache->address > cache->size - width) {
		const Elf64_Phdr *segment = elf_file_segment(code->file, place, width);

		if (!segment)
			return 0;
		cache->address = place;
		cache->size =
			MIN(sizeof(cache->data), segment->p_memsz - (place - segment->p_vaddr));
		code_read(code, place, cache->data, cache->size);
	}
	memcpy(&value, cache->data + (place - cache->address), width);
	return value;
}

static void read_table(struct code *code, struct cursor at, bool has_addends)
{
	size_t width = code->file->pointer_size;
	struct addend_cache cache = {0};

	while (cursor_left(&at) && !code->failed) {
		uint64_t place = cursor_uint(&at, width), info = cursor_uint(&at, width);
		uint32_t type = width == 4 ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info);
		struct relocation next = {
			.place = place,
			.symbol = width == 4 ? ELF32_R_SYM(info) : ELF64_R_SYM(info),
			.kind = kind_of(code->file->machine, type),
		};

		if (has_addends)
			next.value = cursor_uint(&at, width);
		else if (!next.symbol)
			next.value = addend_in_place(code, &cache, place);
		if (next.symbol) {
			uint64_t address = symbol_at(code, next.symbol).address;

			next.value = address ? address + next.value : 0;
		}
		add(code, next);
	}
}

/*
 * Reads SHT_RELR. An even entry is a pointer's place. An odd entry is a bitmap, which says which of
 * the words that follow are pointers too.
 */
static void read_packed_table(struct code *code, struct cursor at)
{
	size_t width = code->file->pointer_size;
	struct addend_cache cache = {0};
	uint64_t next = 0;

	while (cursor_left(&at) && !code->failed) {
		uint64_t entry = cursor_uint(&at, width), bits = entry >> 1;
		uint64_t place = next;

		if (entry & 1) {
			next += (8 * width - 1) * width;
		} else {
			place = entry;
			bits = 1;
			next = entry + width;
		}
		for (; bits; bits >>= 1, place += width)
			if (bits & 1)
				add(code, (struct relocation){
						  .place = place,
						  .value = addend_in_place(code, &cache, place)});
	}
}

static void read_section(struct code *code, const struct elf_section *section, struct buffer *out)
{
	struct error ignored;

	if (section->size > code->budget_bytes ||
	    elf_file_read_section(code->file, section, out, &ignored) < 0)
		code->failed = true;
	else
		code->budget_bytes -= section->size;
}

static int compare_relocations(const void *left, const void *right)
{
	const struct relocation *a = left, *b = right;

	return COMPARE(a->place, b->place);
}

void links_read(struct code *code)
{
	const struct elf_file *file = code->file;
	const struct elf_section *symbols = elf_file_section(file, ".dynsym");

	if (symbols && symbols->link < file->section_count) {
		read_section(code, symbols, &code->symbols);
		read_section(code, &file->sections[symbols->link], &code->names);
		if (!buffer_zeros(&code->names, 1)) {
			buffer_deinit(&code->names);
			code->failed = true;
		}
	}
	for (size_t i = 0; i < file->section_count && !code->failed; i++) {
		const struct elf_section *table = &file->sections[i];
		_cleanup_(buffer_deinit) struct buffer bytes = {0};

		if (!(table->flags & SHF_ALLOC) ||
		    (table->type != SHT_RELA && table->type != SHT_REL && table->type != SHT_RELR))
			continue;
		read_section(code, table, &bytes);

		struct cursor at = cursor_make(table->name, bytes.data, bytes.size);

		if (table->type == SHT_RELR)
			read_packed_table(code, at);
		else
			read_table(code, at, table->type == SHT_RELA);
	}
	array_sort_nearly_sorted(code->relocations, code->relocation_count,
				 sizeof(*code->relocations), compare_relocations);
}

const char *links_name(const struct code *code, const struct relocation *relocation)
{
	return relocation->symbol ? symbol_at(code, relocation->symbol).name : NULL;
}

const struct relocation *links_at(const struct code *code, uint64_t place)
{
	if (!code->relocation_count)
		return NULL;
	return bsearch(&(struct relocation){.place = place}, code->relocations,
		       code->relocation_count, sizeof(*code->relocations), compare_relocations);
}

bool links_imports(const struct code *code, const char *name)
{
	for (size_t i = 1; i < symbol_count(code); i++) {
		struct dynamic_symbol symbol = symbol_at(code, i);

		if (!symbol.address && !strcmp(symbol.name, name))
			return true;
	}
	return false;
}

bool links_exports(const struct code *code, uint64_t address)
{
	for (size_t i = 1; i < symbol_count(code); i++)
		if (symbol_at(code, i).address == address)
			return true;
	return false;
}
