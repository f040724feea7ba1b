#include "jit/probe/debug_object.h"

#include <errno.h>
#include <gelf.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "runtime/jit/frame.h"
#include "runtime/jit/object.h"

/* An entry of a DWARF line table. */
struct line_row {
	uint64_t address;
	size_t position; /* in the tables, to keep the order of rows with one address */
	struct profkeep_jit_line line;
};

/* Returns a section's name, or "" if the section is missing or damaged. Also fills in `header`. */
static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names) < 0)
		return "";

	const char *name = elf_strptr(elf, names, header->sh_name);

	return name ? name : "";
}

/* The bytes that a relocation writes, or 0 for a type that debug information does not use. */
static size_t relocation_width(unsigned machine, unsigned type, bool *is_relative)
{
	static const struct {
		uint16_t machine, type;
		uint8_t width;
		bool is_relative;
	} kinds[] = {
		{EM_X86_64, R_X86_64_64, 8, false},	 {EM_X86_64, R_X86_64_32, 4, false},
		{EM_X86_64, R_X86_64_PC64, 8, true},	 {EM_X86_64, R_X86_64_PC32, 4, true},
		{EM_AARCH64, R_AARCH64_ABS64, 8, false}, {EM_AARCH64, R_AARCH64_ABS32, 4, false},
		{EM_AARCH64, R_AARCH64_PREL64, 8, true}, {EM_AARCH64, R_AARCH64_PREL32, 4, true},
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].machine == machine && kinds[i].type == type) {
			*is_relative = kinds[i].is_relative;
			return kinds[i].width;
		}
	}
	return 0;
}

/*
 * Applies the relocations in `table` to their section, as if that lay at `target_address`. libdwfl
 * would do this, but it ignores the load addresses that the JIT has given the sections.
 */
static void relocate_section(Elf *elf, unsigned machine, Elf_Scn *table, const GElf_Shdr *header,
			     uint64_t target_address)
{
	Elf_Data *relocations = elf_getdata(table, NULL);
	Elf_Data *symbols = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
	Elf_Data *target = elf_getdata(elf_getscn(elf, header->sh_info), NULL);
	GElf_Rela entry;

	for (int i = 0; target && target->d_buf && gelf_getrela(relocations, i, &entry); i++) {
		bool is_relative;
		size_t width = relocation_width(machine, GELF_R_TYPE(entry.r_info), &is_relative);
		GElf_Shdr home;
		GElf_Sym symbol;

		if (!width || width > target->d_size || entry.r_offset > target->d_size - width ||
		    !gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol))
			continue;

		uint64_t value = symbol.st_value + entry.r_addend;

		if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) &&
		    home.sh_flags & SHF_ALLOC)
			value += home.sh_addr;
		if (is_relative)
			value -= target_address + entry.r_offset;
		memcpy((char *)target->d_buf + entry.r_offset, &value, width);
	}
}

/* Relocates the debug sections and .eh_frame, which a JIT leaves as the compiler made them. */
static void relocate(Elf *elf, unsigned machine, uint64_t frames_address)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header, target;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
			continue;

		const char *name = section_name(elf, elf_getscn(elf, header.sh_info), &target);

		if (text_starts_with(name, ".debug_") || !strcmp(name, ".eh_frame"))
			relocate_section(elf, machine, section, &header, frames_address);
	}
}

static int compare_with_function(const void *key, const void *item)
{
	const struct profkeep_jit_function *function = item;
	uint64_t address = *(const uint64_t *)key;

	if (address < function->address)
		return -1;
	return address - function->address >= function->size;
}

static struct profkeep_jit_function *function_at(struct debug_object *object, uint64_t address)
{
	return bsearch(&address, object->functions, object->count, sizeof(*object->functions),
		       compare_with_function);
}

/* False for a row that names no line. */
static bool read_row(Dwarf_Line *line, struct line_row *row)
{
	bool is_end;
	int number;

	row->line.file = dwarf_linesrc(line, NULL, NULL);
	if (!row->line.file || !row->line.file[0] || dwarf_lineaddr(line, &row->address) < 0 ||
	    dwarf_lineno(line, &number) < 0 || dwarf_lineendsequence(line, &is_end) < 0)
		return false;
	row->line.line = number;
	return !is_end && number >= 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct line_row *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(a->position, b->position);
}

/* Sorts the rows of all the line tables by address, and gives each function its run of them. */
static int read_lines(struct debug_object *object)
{
	_cleanup_free_ struct line_row *rows = NULL;
	size_t count = 0, capacity = 0, line_count;
	Dwarf_Lines *lines;
	Dwarf_CU *unit = NULL;
	Dwarf_Off offset = 0;

	while (dwarf_next_lines(object->dwarf, offset, &offset, &unit, NULL, NULL, &lines,
				&line_count) == 0) {
		for (size_t i = 0; i < line_count; i++) {
			if (ARRAY_RESERVE(rows, capacity, count + 1) < 0)
				return -ENOMEM;
			rows[count].position = count;
			count += read_row(dwarf_onesrcline(lines, i), &rows[count]);
		}
	}
	if (!count)
		return 0;
	qsort(rows, count, sizeof(*rows), compare_rows);
	object->lines = calloc(count, sizeof(*object->lines));
	if (!object->lines)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct profkeep_jit_function *function = function_at(object, rows[i].address);

		if (!function)
			continue;
		object->lines[i] = rows[i].line;
		object->lines[i].offset = rows[i].address - function->address;
		if (!function->line_count++)
			function->lines = &object->lines[i];
	}
	return 0;
}

/*
 * Gives each function an .eh_frame of its own, made of a CIE (the common entry) and an FDE (the
 * function's entry). When `out->data` is NULL, this only measures the size that is needed.
 */
static void put_frames(struct debug_object *object, struct jit_frame_walk walk,
		       struct jit_writer *out)
{
	struct jit_frame frame;
	uint64_t address;

	while (jit_frame_next(&walk, &frame, &address) > 0 &&
	       out->size < PROFKEEP_JIT_MAX_CODE_BYTES) {
		struct profkeep_jit_function *function = function_at(object, address);
		size_t start = out->size;

		if (!function || function->address != address)
			continue;
		jit_frame_put(out, &frame, address, function->size);
		function->eh_frame = out->data ? out->data + start : NULL;
		function->eh_frame_size = out->size - start;
	}
}

/* `address` is the address that .eh_frame was relocated for, or 0 to use the section's own. */
static int read_frames(struct debug_object *object, uint64_t address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	do
		section = elf_nextscn(object->elf, section);
	while (section && strcmp(section_name(object->elf, section, &header), ".eh_frame") != 0);

	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return 0;

	struct jit_frame_walk walk = {
		.section = {data->d_buf, data->d_size, false},
		.address = address ? address : header.sh_addr,
	};
	struct jit_writer out = {0};

	put_frames(object, walk, &out);
	out = (struct jit_writer){buffer_zeros(&object->frames, out.size), 0};
	if (!out.data)
		return -ENOMEM;
	put_frames(object, walk, &out);
	return 0;
}

int debug_object_init(struct debug_object *object, const void *bytes, size_t size)
{
	uint64_t frames_address = 0;
	GElf_Ehdr header;

	*object = (struct debug_object){0};

	int r = jit_object_functions(bytes, size, &object->functions, &object->count);

	if (r < 0 || !object->count)
		return r;
	/* Relocate a copy: the names point into `bytes`, and a bad relocation could change them. */
	buffer_bytes(&object->relocated, bytes, size);
	if (object->relocated.failed)
		return -ENOMEM;
	elf_version(EV_CURRENT);
	object->elf = elf_memory((char *)object->relocated.data, size);
	if (!gelf_getehdr(object->elf, &header))
		return 0;
	if (header.e_type == ET_REL) {
		/* Not every JIT gives .eh_frame an address; any within reach of the code serves. */
		frames_address = object->functions[0].address;
		relocate(object->elf, header.e_machine, frames_address);
	}
	object->dwarf = dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
	if (object->dwarf) {
		/* Otherwise libdw opens whatever file the object's .gnu_debugaltlink names. */
		dwarf_setalt(object->dwarf, object->dwarf);
		r = read_lines(object);
		if (r < 0)
			return r;
	}
	return read_frames(object, frames_address);
}

void debug_object_deinit(struct debug_object *object)
{
	buffer_deinit(&object->frames);
	free(object->lines);
	dwarf_end(object->dwarf);
	elf_end(object->elf);
	buffer_deinit(&object->relocated);
	free(object->functions);
}
