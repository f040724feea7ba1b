#include "image.h"

#include "dwarf.h"

/*
 * The sections' indexes. Each function gets a .text section of its own, since a section that
 * spanned several functions could also cover unrelated code between them.
 */
enum {
	NAMES = 1,
	SYMBOLS,
	STRINGS,
	ABBREVS,
	UNITS,
	LINES,
	FRAMES,
	FIRST_TEXT
};

struct function_list {
	struct jit_function *const *functions;
	size_t count;
};

static void put_symbols(struct jit_writer *out, const struct function_list *list)
{
	Elf64_Sym symbol = {.st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)};

	jit_put(out, NULL, sizeof(symbol));
	for (size_t i = 0; i < list->count; i++) {
		symbol.st_shndx = FIRST_TEXT + i;
		symbol.st_value = list->functions[i]->address;
		symbol.st_size = list->functions[i]->size;
		jit_put(out, &symbol, sizeof(symbol));
		symbol.st_name += list->functions[i]->name_length + 1;
	}
}

static void put_strings(struct jit_writer *out, const struct function_list *list)
{
	jit_put_text(out, "");
	for (size_t i = 0; i < list->count; i++)
		jit_put_text(out, list->functions[i]->name);
}

static void put_abbrevs(struct jit_writer *out, const struct function_list *list)
{
	(void)list;
	jit_dwarf_put_abbrevs(out);
}

static struct profkeep_jit_function describe(const struct jit_function *function)
{
	return (struct profkeep_jit_function){
		.name = function->name,
		.address = function->address,
		.size = function->size,
		.lines = function->details->lines,
		.line_count = function->details->line_count,
		.inlines = function->details->inlines,
		.inline_count = function->details->inline_count,
	};
}

static void put_lines(struct jit_writer *out, const struct function_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		struct profkeep_jit_function function = describe(list->functions[i]);

		if (function.line_count)
			jit_dwarf_put_lines(out, &function);
	}
}

static void put_units(struct jit_writer *out, const struct function_list *list)
{
	struct jit_writer lines = {0};

	for (size_t i = 0; i < list->count; i++) {
		struct profkeep_jit_function function = describe(list->functions[i]);

		if (!function.line_count)
			continue;
		jit_dwarf_put_unit(out, &function, lines.size);
		jit_dwarf_put_lines(&lines, &function);
	}
}

static void put_frames(struct jit_writer *out, const struct function_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct jit_function *function = list->functions[i];

		if (jit_function_has_frame(function))
			jit_frame_put(out, &function->details->frame, function->address,
				      function->size);
	}
	jit_put_uint(out, 0, 4);
}

static void put_names(struct jit_writer *out, const struct function_list *list);

static const struct {
	const char *name;
	uint32_t type;
	void (*put)(struct jit_writer *out, const struct function_list *list);
} sections[] = {
	{"", SHT_NULL, NULL},
	[NAMES] = {".shstrtab", SHT_STRTAB, put_names},
	[SYMBOLS] = {".symtab", SHT_SYMTAB, put_symbols},
	[STRINGS] = {".strtab", SHT_STRTAB, put_strings},
	[ABBREVS] = {".debug_abbrev", SHT_PROGBITS, put_abbrevs},
	[UNITS] = {".debug_info", SHT_PROGBITS, put_units},
	[LINES] = {".debug_line", SHT_PROGBITS, put_lines},
	[FRAMES] = {".eh_frame", SHT_PROGBITS, put_frames},
	[FIRST_TEXT] = {".text", SHT_NOBITS, NULL},
};

static void put_names(struct jit_writer *out, const struct function_list *list)
{
	(void)list;
	for (size_t i = 0; i <= FIRST_TEXT; i++)
		jit_put_text(out, sections[i].name);
}

void jit_image_put(struct jit_writer *out, struct jit_function *const *functions, size_t count)
{
	const struct function_list list = {functions, count};
	const Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_EXEC,
		.e_machine = JIT_MACHINE,
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = FIRST_TEXT + count,
		.e_shstrndx = NAMES,
	};
	struct jit_writer table = {out->data, header.e_shoff + sizeof(Elf64_Shdr)};
	uint32_t name = 1;

	jit_put(out, &header, sizeof(header));
	jit_put(out, NULL, header.e_shnum * sizeof(Elf64_Shdr));
	for (size_t i = NAMES; i < FIRST_TEXT; name += strlen(sections[i++].name) + 1) {
		Elf64_Shdr section = {
			.sh_name = name,
			.sh_type = sections[i].type,
			.sh_offset = out->size,
			.sh_addralign = 1,
		};

		if (i == SYMBOLS) {
			section.sh_link = STRINGS;
			section.sh_info = 1;
			section.sh_entsize = sizeof(Elf64_Sym);
		}
		sections[i].put(out, &list);
		section.sh_size = out->size - section.sh_offset;
		jit_put_padding(out, 0);
		jit_put(&table, &section, sizeof(section));
	}
	for (size_t i = 0; i < count; i++) {
		Elf64_Shdr text = {
			.sh_name = name,
			.sh_type = sections[FIRST_TEXT].type,
			.sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			.sh_addr = functions[i]->address,
			.sh_size = functions[i]->size,
			.sh_addralign = 1,
		};

		jit_put(&table, &text, sizeof(text));
	}
}
