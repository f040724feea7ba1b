#include "image.h"

/* DWARF 4. */
enum {
	TAG_COMPILE_UNIT = 0x11,
	TAG_SUBPROGRAM = 0x2e,
	AT_NAME = 0x03,
	AT_STMT_LIST = 0x10,
	AT_LOW_PC = 0x11,
	AT_HIGH_PC = 0x12,
	AT_EXTERNAL = 0x3f,
	FORM_ADDR = 0x01,
	FORM_DATA4 = 0x06,
	FORM_STRING = 0x08,
	FORM_SEC_OFFSET = 0x17,
	FORM_FLAG_PRESENT = 0x19,
	LINE_COPY = 1,
	LINE_ADVANCE_PC = 2,
	LINE_ADVANCE_LINE = 3,
	LINE_SET_FILE = 4,
	LINE_END_SEQUENCE = 1,
	LINE_SET_ADDRESS = 2,
	ABBREV_UNIT = 1,
	ABBREV_FUNCTION = 2,
};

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
	/* clang-format off */
	static const uint8_t abbrevs[] = {
		ABBREV_UNIT, TAG_COMPILE_UNIT, true,
		AT_NAME, FORM_STRING, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_STMT_LIST, FORM_SEC_OFFSET, 0, 0,
		ABBREV_FUNCTION, TAG_SUBPROGRAM, false,
		AT_NAME, FORM_STRING, AT_LOW_PC, FORM_ADDR, AT_HIGH_PC, FORM_DATA4,
		AT_EXTERNAL, FORM_FLAG_PRESENT, 0, 0,
		0,
	};
	/* clang-format on */

	(void)list;
	jit_put(out, abbrevs, sizeof(abbrevs));
}

static bool starts_file(const struct jit_details *details, size_t i)
{
	return i == 0 || details->lines[i].file != details->lines[i - 1].file;
}

static void put_line_header(struct jit_writer *out, const struct jit_details *details)
{
	/*
	 * The instruction size, operations per instruction, is_stmt, line base, line range and
	 * first special opcode; then how many operands each of the four standard opcodes has.
	 */
	static const uint8_t rules[] = {1, 1, 1, 0, 1, LINE_SET_FILE + 1, 0, 1, 1, 1};
	size_t start = jit_begin_length(out);

	jit_put(out, rules, sizeof(rules));
	jit_put_text(out, ""); /* no directories */
	for (size_t i = 0; i < details->line_count; i++) {
		if (starts_file(details, i)) {
			jit_put_text(out, details->lines[i].file);
			jit_put(out, NULL, 3); /* directory, time, size */
		}
	}
	jit_put_text(out, "");
	jit_end_length(out, start);
}

static void put_line_step(struct jit_writer *out, uint8_t opcode, int64_t operand)
{
	jit_put_uint(out, opcode, 1);
	jit_put_leb(out, operand);
}

static void put_line_table(struct jit_writer *out, const struct jit_function *function)
{
	const struct jit_details *details = function->details;
	struct profkeep_jit_line last = {.line = 1};
	size_t start = jit_begin_length(out), file = 0;

	jit_put_uint(out, 4, 2);
	put_line_header(out, details);
	jit_put(out, (const uint8_t[]){0, 9, LINE_SET_ADDRESS}, 3);
	jit_put_uint(out, function->address, 8);
	for (size_t i = 0; i < details->line_count; last = details->lines[i++]) {
		if (starts_file(details, i))
			put_line_step(out, LINE_SET_FILE, ++file);
		put_line_step(out, LINE_ADVANCE_PC, details->lines[i].offset - last.offset);
		put_line_step(out, LINE_ADVANCE_LINE, (int64_t)details->lines[i].line - last.line);
		jit_put_uint(out, LINE_COPY, 1);
	}
	put_line_step(out, LINE_ADVANCE_PC, function->size - last.offset);
	jit_put(out, (const uint8_t[]){0, 1, LINE_END_SEQUENCE}, 3);
	jit_end_length(out, start);
}

static void put_lines(struct jit_writer *out, const struct function_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (jit_function_has_lines(list->functions[i]))
			put_line_table(out, list->functions[i]);
}

static void put_named_range(struct jit_writer *out, uint8_t abbrev, const char *name,
			    const struct jit_function *function)
{
	jit_put_uint(out, abbrev, 1);
	jit_put_text(out, name);
	jit_put_uint(out, function->address, 8);
	jit_put_uint(out, function->size, 4);
}

static void put_units(struct jit_writer *out, const struct function_list *list)
{
	struct jit_writer lines = {0};

	for (size_t i = 0; i < list->count; i++) {
		const struct jit_function *function = list->functions[i];

		if (!jit_function_has_lines(function))
			continue;

		size_t start = jit_begin_length(out);

		jit_put_uint(out, 4, 2); /* version */
		jit_put_uint(out, 0, 4); /* where the abbreviations are */
		jit_put_uint(out, 8, 1); /* address size */
		put_named_range(out, ABBREV_UNIT, function->details->lines[0].file, function);
		jit_put_uint(out, lines.size, 4);
		put_named_range(out, ABBREV_FUNCTION, function->name, function);
		jit_put_uint(out, 0, 1);
		jit_end_length(out, start);
		put_line_table(&lines, function);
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
