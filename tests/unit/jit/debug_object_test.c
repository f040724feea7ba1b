#include "jit/probe/debug_object.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/temp_dir.h"
#include "unit.h"

enum {
	SECTION_NAMES = 1,
	TEXT,
	SYMBOLS,
	STRINGS,
	RELOCATIONS,
	ABBREVS,
	UNITS,
	LINES,
	ALT_LINK,
	SECTION_COUNT
};

/* An object with the function "leaf", whose first byte is on line 1 of a.c. */
struct sample_object {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
	Elf64_Sym symbols[2];
	Elf64_Rela relocation;
	char section_names[128];
	char strings[8];
	uint8_t abbrevs[11];
	uint8_t units[20];
	uint8_t lines[42];
	char alt_link[512];
};

#define LINE_ADDRESS_OFFSET 29
#define ADD_SECTION(object, index, name, type, field)                                              \
	add_section(object, index, name, type, offsetof(struct sample_object, field),              \
		    sizeof((object)->field))

static void add_section(struct sample_object *object, size_t index, const char *name, uint32_t type,
			size_t offset, size_t size)
{
	size_t name_offset = 1;

	while (object->section_names[name_offset])
		name_offset += strlen(object->section_names + name_offset) + 1;
	strcpy(object->section_names + name_offset, name);
	object->sections[index] = (Elf64_Shdr){
		.sh_name = name_offset, .sh_type = type, .sh_offset = offset, .sh_size = size};
}

static void make_object(struct sample_object *object)
{
	/* clang-format off */
	*object = (struct sample_object){
		.header = {
			.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
			.e_type = ET_REL,
			.e_machine = EM_X86_64,
			.e_version = EV_CURRENT,
			.e_shoff = offsetof(struct sample_object, sections),
			.e_shentsize = sizeof(Elf64_Shdr),
			.e_shnum = SECTION_COUNT,
			.e_shstrndx = SECTION_NAMES,
		},
		.symbols[1] = {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, TEXT, 0, 16},
		.relocation = {LINE_ADDRESS_OFFSET, ELF64_R_INFO(1, R_X86_64_64), 0},
		.strings = "\0leaf",
		/* A unit with a line table, and a directory whose name is in the alternate file. */
		.abbrevs = {1, 0x11, 0, 0x10, 0x17, 0x1b, 0xa1, 0x3e},
		.units = {16, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1},
		.lines = {
			38, 0, 0, 0, 4, 0, 16, 0, 0, 0, 1, 1, 1, 0, 1, 2, 0, /* the header */
			0, 'a', '.', 'c', 0, 0, 0, 0, 0,                     /* the files */
			0, 9, 2, 0, 0, 0, 0, 0, 0, 0, 0,                     /* the address */
			1, 6, 0, 1, 1,                                       /* a row; 4 bytes on, the end */
		},
	};
	/* clang-format on */
	ADD_SECTION(object, SECTION_NAMES, ".shstrtab", SHT_STRTAB, section_names);
	add_section(object, TEXT, ".text", SHT_NOBITS, 0, 16);
	ADD_SECTION(object, SYMBOLS, ".symtab", SHT_SYMTAB, symbols);
	ADD_SECTION(object, STRINGS, ".strtab", SHT_STRTAB, strings);
	ADD_SECTION(object, RELOCATIONS, ".rela", SHT_RELA, relocation);
	ADD_SECTION(object, ABBREVS, ".debug_abbrev", SHT_PROGBITS, abbrevs);
	ADD_SECTION(object, UNITS, ".debug_info", SHT_PROGBITS, units);
	ADD_SECTION(object, LINES, ".debug_line", SHT_PROGBITS, lines);
	ADD_SECTION(object, ALT_LINK, ".gnu_debugaltlink", SHT_PROGBITS, alt_link);
	object->sections[TEXT].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	object->sections[TEXT].sh_addr = 0x50000;
	object->sections[RELOCATIONS].sh_link = SYMBOLS;
	object->sections[RELOCATIONS].sh_info = LINES;
	object->sections[SYMBOLS].sh_link = STRINGS;
}

TEST(lines_are_read_without_opening_the_file_that_the_object_names)
{
	_cleanup_(temp_dir_deinit) struct temp_dir scratch = {0};
	_cleanup_(debug_object_deinit) struct debug_object read_object = {0};
	_cleanup_close_ int opens = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	struct sample_object object;
	struct inotify_event event;
	struct error error;

	make_object(&object);
	assert_int_equal(temp_dir_init(&scratch, &error), 0);
	snprintf(object.alt_link, sizeof(object.alt_link), "%s/other", scratch.path);
	assert_int_equal(file_replace(AT_FDCWD, object.alt_link, "", 0), 0);
	assert_true(inotify_add_watch(opens, object.alt_link, IN_OPEN) >= 0);

	assert_int_equal(debug_object_init(&read_object, &object, sizeof(object)), 0);
	assert_int_equal(read_object.count, 1);
	assert_int_equal(read_object.functions[0].address, 0x50000);
	assert_int_equal(read_object.functions[0].line_count, 1);
	assert_non_null(strstr(read_object.functions[0].lines[0].file, "a.c"));
	assert_int_equal(read(opens, &event, sizeof(event)), -1);
}

TEST(a_relocation_cannot_change_a_name)
{
	_cleanup_(debug_object_deinit) struct debug_object read_object = {0};
	struct sample_object object;

	make_object(&object);
	object.sections[LINES].sh_offset = offsetof(struct sample_object, strings);
	object.relocation.r_offset = 0;
	object.relocation.r_addend = 0x7878787878787878;
	assert_int_equal(debug_object_init(&read_object, &object, sizeof(object)), 0);
	assert_string_equal(read_object.functions[0].name, "leaf");
}

TEST(code_that_wraps_around_the_address_space_is_refused)
{
	_cleanup_(debug_object_deinit) struct debug_object read_object = {0};
	struct sample_object object;

	make_object(&object);
	object.sections[TEXT].sh_addr = UINT64_MAX - 8;
	assert_int_equal(debug_object_init(&read_object, &object, sizeof(object)), -EBADMSG);
	object.symbols[1].st_shndx = SHN_ABS;
	object.symbols[1].st_value = UINT64_MAX - 8;
	assert_int_equal(debug_object_init(&read_object, &object, sizeof(object)), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_read_without_opening_the_file_that_the_object_names),
		cmocka_unit_test(a_relocation_cannot_change_a_name),
		cmocka_unit_test(code_that_wraps_around_the_address_space_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
