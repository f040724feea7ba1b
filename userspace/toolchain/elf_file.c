#include "toolchain/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "toolchain/elf_outline.h"

#define MAX_SEGMENTS 1024
#define MAX_NAMES_BYTES (16 << 20)
#define MAX_DYNAMIC_BYTES 16384
#define MAX_NOTE_BYTES (1 << 20)

DEFINE_CLEANUP(Elf *, elf_end)

static int damaged(const struct elf_file *file, const char *what, struct error *error)
{
	return error_set(error, -EBADMSG, "%s is a damaged ELF file: %s", file->path, what);
}

static int read_segments(struct elf_file *file, Elf *elf, struct error *error)
{
	if (elf_getphdrnum(elf, &file->segment_count) < 0 || file->segment_count > MAX_SEGMENTS)
		return damaged(file, "bad count of segments", error);
	file->segments = calloc(file->segment_count + 1, sizeof(*file->segments));
	if (!file->segments)
		return error_no_memory(error);
	for (size_t i = 0; i < file->segment_count; i++)
		if (!gelf_getphdr(elf, i, &file->segments[i]))
			return damaged(file, elf_errmsg(-1), error);
	return 0;
}

static int read_sections(struct elf_file *file, Elf *elf, const GElf_Ehdr *header,
			 struct error *error)
{
	size_t count, names_index;
	GElf_Shdr entry;

	file->has_section_headers = header->e_shoff;
	if (!file->has_section_headers)
		return elf_outline_read(file, error);
	/* libelf reports a table that lies past the end of the file as an empty one. */
	if (elf_getshdrnum(elf, &count) < 0 || !count)
		return damaged(file, "its section table is missing", error);
	if (elf_getshdrstrndx(elf, &names_index) < 0 ||
	    !gelf_getshdr(elf_getscn(elf, names_index), &entry) || entry.sh_type != SHT_STRTAB ||
	    entry.sh_size > MAX_NAMES_BYTES)
		return damaged(file, "bad table of section names", error);

	struct elf_section names = {
		.name = ".shstrtab", .offset = entry.sh_offset, .size = entry.sh_size};
	int r = elf_file_read_section(file, &names, &file->section_names, error);

	if (r < 0)
		return r;
	file->sections = calloc(count, sizeof(*file->sections));
	if (!file->sections)
		return error_no_memory(error);
	for (; file->section_count < count; file->section_count++) {
		struct cursor cursor =
			cursor_make(file->path, file->section_names.data, file->section_names.size);

		if (!gelf_getshdr(elf_getscn(elf, file->section_count), &entry))
			return damaged(file, elf_errmsg(-1), error);
		cursor_seek(&cursor, entry.sh_name);
		file->sections[file->section_count] = (struct elf_section){
			.name = cursor_string(&cursor),
			.type = entry.sh_type,
			.link = entry.sh_link,
			.flags = entry.sh_flags,
			.address = entry.sh_addr,
			.offset = entry.sh_offset,
			.size = entry.sh_size,
		};
		if (cursor.failed)
			return damaged(file, "a section's name is out of bounds", error);
	}
	return 0;
}

/* libelf allocates for every section on opening, so a count past the limit must not reach it. */
static int check_identity(const struct elf_file *file, struct error *error)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	int r = file_read_at(file->fd, &header, sizeof(header), 0);

	if (r < 0 && r != -ENODATA)
		return error_system(error, r, "cannot read %s", file->path);
	if (r < 0 || memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.wide.e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header.wide.e_type != ET_EXEC && header.wide.e_type != ET_DYN))
		return error_set(error, -ENOEXEC, "%s is not an ELF program or library",
				 file->path);

	bool is_narrow = header.wide.e_ident[EI_CLASS] == ELFCLASS32;
	bool has_table = is_narrow ? header.narrow.e_shoff : header.wide.e_shoff;
	unsigned section_count = is_narrow ? header.narrow.e_shnum : header.wide.e_shnum;

	/* A count of 0 means that the real count is too large for the header. */
	if (has_table && !section_count)
		return error_set(error, -EFBIG, "%s has more sections than the limit of %d",
				 file->path, SHN_LORESERVE - 1);
	return 0;
}

int elf_file_create(int fd, const char *path, struct elf_file **out, struct error *error)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *file = calloc(1, sizeof(*file));
	struct stat status;
	GElf_Ehdr header;

	if (!file)
		return error_no_memory(error);
	if (fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot read %s", path);
	*file = (struct elf_file){.fd = fd, .path = path, .size = status.st_size};

	int r = check_identity(file, error);

	if (r < 0)
		return r;
	elf_version(EV_CURRENT);

	_cleanup_(elf_end_p) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (!elf || !gelf_getehdr(elf, &header))
		return damaged(file, elf_errmsg(-1), error);
	file->machine = header.e_machine;
	file->is_fixed = header.e_type == ET_EXEC;
	file->entry = header.e_entry;
	file->pointer_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
	r = read_segments(file, elf, error);
	if (r < 0)
		return r;
	r = read_sections(file, elf, &header, error);
	if (r < 0)
		return r;
	*out = TAKE_PTR(file);
	return 0;
}

void elf_file_destroy(struct elf_file *file)
{
	buffer_deinit(&file->section_names);
	free(file->sections);
	free(file->segments);
	free(file);
}

const Elf64_Phdr *elf_file_segment_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag)
{
	const Elf64_Phdr *segment = elf_file_segment_of_type(file, PT_DYNAMIC);
	uint8_t bytes[MAX_DYNAMIC_BYTES];
	size_t size = segment ? MIN(segment->p_filesz, sizeof(bytes)) : 0;

	if (!size || file_read_at(file->fd, bytes, size, segment->p_offset) < 0)
		return 0;
	for (struct cursor at = cursor_make(file->path, bytes, size); cursor_left(&at);) {
		uint64_t found = cursor_uint(&at, file->pointer_size);
		uint64_t value = cursor_uint(&at, file->pointer_size);

		if (found == tag)
			return value;
		if (found == DT_NULL)
			break;
	}
	return 0;
}

bool elf_file_is_program(const struct elf_file *file)
{
	return file->is_fixed || elf_file_segment_of_type(file, PT_INTERP) ||
	       elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (!strcmp(file->sections[i].name, name))
			return &file->sections[i];
	return NULL;
}

int elf_file_read_section(const struct elf_file *file, const struct elf_section *section,
			  struct buffer *out, struct error *error)
{
	if (section->type == SHT_NOBITS || section->offset > file->size ||
	    section->size > file->size - section->offset)
		return error_set(error, -EBADMSG,
				 "%s is a damaged ELF file: section %s lies outside it", file->path,
				 section->name);
	if (section->size > ELF_MAX_SECTION_BYTES)
		return error_set(error, -EFBIG, "%s: section %s is past the limit of %llu MiB",
				 file->path, section->name, ELF_MAX_SECTION_BYTES >> 20);

	void *room = buffer_extend(out, section->size);

	if (!room)
		return error_no_memory(error);

	int r = file_read_at(file->fd, room, section->size, section->offset);

	if (r < 0) {
		memset(room, 0, section->size);
		return error_system(error, r, "cannot read %s of %s", section->name, file->path);
	}
	return 0;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
		    size <= segment->p_memsz && address + size >= address &&
		    address - segment->p_vaddr <= segment->p_memsz - size)
			return segment;
	}
	return NULL;
}

int elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size,
		  struct error *error)
{
	const Elf64_Phdr *segment = elf_file_segment(file, address, size);

	if (!segment)
		return damaged(file, "an address lies in no segment", error);

	uint64_t skip = address - segment->p_vaddr;
	size_t stored = skip < segment->p_filesz ? MIN(size, segment->p_filesz - skip) : 0;
	int r = file_read_at(file->fd, data, stored, segment->p_offset + skip);

	memset((char *)data + stored, 0, size - stored);
	return r < 0 ? error_system(error, r, "cannot read %s", file->path) : 0;
}

size_t elf_file_symbol_size(const struct elf_file *file)
{
	return file->pointer_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

struct elf_symbol elf_file_next_symbol(const struct elf_file *file, struct cursor *cursor)
{
	Elf32_Sym narrow;
	Elf64_Sym wide;

	if (file->pointer_size == 4) {
		cursor_copy(cursor, &narrow, sizeof(narrow));
		return (struct elf_symbol){narrow.st_name, narrow.st_shndx ? narrow.st_value : 0};
	}
	cursor_copy(cursor, &wide, sizeof(wide));
	return (struct elf_symbol){wide.st_name, wide.st_shndx ? wide.st_value : 0};
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].type == type)
			return &file->sections[i];
	return NULL;
}

/* Whether this type of relocation stores a whole pointer: a symbol, or the bias, plus an addend. */
static bool stores_pointer(uint16_t machine, uint32_t type)
{
	static const struct {
		uint16_t machine;
		uint32_t relative, absolute;
	} known[] = {
		{EM_X86_64, R_X86_64_RELATIVE, R_X86_64_64},
		{EM_386, R_386_RELATIVE, R_386_32},
		{EM_AARCH64, R_AARCH64_RELATIVE, R_AARCH64_ABS64},
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].machine == machine)
			return type == known[i].relative || type == known[i].absolute;
	return false;
}

/* A copy of some of the memory image, to be relocated. */
struct image_part {
	uint64_t address;
	uint8_t *data;
	size_t size;
};

static int apply_relocations(const struct elf_file *file, const struct elf_section *table,
			     const struct buffer *symbols, const struct image_part *image,
			     struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	size_t width = file->pointer_size;
	int r = elf_file_read_section(file, table, &bytes, error);
	struct cursor cursor = cursor_make(file->path, bytes.data, bytes.size);

	if (r < 0)
		return r;
	while (cursor_left(&cursor)) {
		uint64_t place = cursor_uint(&cursor, width) - image->address;
		uint64_t info = cursor_uint(&cursor, width);
		uint64_t value = table->type == SHT_RELA ? cursor_uint(&cursor, width) : 0;
		uint64_t index = width == 4 ? ELF32_R_SYM(info) : ELF64_R_SYM(info);
		uint32_t type = width == 4 ? ELF32_R_TYPE(info) : ELF64_R_TYPE(info);

		if (image->size < width || place > image->size - width ||
		    !stores_pointer(file->machine, type))
			continue;
		if (table->type == SHT_REL)
			memcpy(&value, image->data + place, width);
		if (index) {
			struct cursor at = cursor_make(file->path, symbols->data, symbols->size);

			cursor_seek(&at, index * elf_file_symbol_size(file));

			uint64_t address = elf_file_next_symbol(file, &at).address;

			value = address ? address + value : 0;
		}
		memcpy(image->data + place, &value, width);
	}
	return cursor.failed ? damaged(file, "a table of relocations is cut short", error) : 0;
}

int elf_file_relocate(const struct elf_file *file, uint64_t address, void *data, size_t size,
		      struct error *error)
{
	const struct elf_section *dynsym = elf_file_section_of_type(file, SHT_DYNSYM);
	_cleanup_(buffer_deinit) struct buffer symbols = {0};
	struct image_part image = {address, data, size};
	int r = dynsym ? elf_file_read_section(file, dynsym, &symbols, error) : 0;
	uint64_t total = 0;

	/* SHT_RELR keeps its addends in place, and so needs nothing at bias 0. */
	for (size_t i = 0; r == 0 && i < file->section_count; i++) {
		const struct elf_section *table = &file->sections[i];

		if (!(table->flags & SHF_ALLOC) ||
		    (table->type != SHT_RELA && table->type != SHT_REL))
			continue;
		total += table->size;
		if (total > MIN(file->size, ELF_MAX_SECTION_BYTES))
			return damaged(file, "its tables of relocations are too large", error);
		r = apply_relocations(file, table, &symbols, &image, error);
	}
	return r;
}

const void *elf_notes_build_id(struct cursor notes, size_t *id_size)
{
	while (cursor_left(&notes)) {
		uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const char *name = cursor_bytes(&notes, ALIGN_UP(name_size, 4));
		const void *id = cursor_bytes(&notes, ALIGN_UP(size, 4));

		if (id && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4)) {
			*id_size = size;
			return id;
		}
	}
	return NULL;
}

int elf_file_build_id(const struct elf_file *file, struct buffer *out, struct error *error)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		struct elf_section notes = {
			.name = "PT_NOTE", .offset = segment->p_offset, .size = segment->p_filesz};
		_cleanup_(buffer_deinit) struct buffer bytes = {0};

		if (segment->p_type != PT_NOTE || notes.size > MAX_NOTE_BYTES)
			continue;

		int r = elf_file_read_section(file, &notes, &bytes, error);

		if (r < 0)
			return r;

		size_t size;
		const void *id =
			elf_notes_build_id(cursor_make(file->path, bytes.data, bytes.size), &size);

		if (id) {
			buffer_bytes(out, id, size);
			return out->failed ? error_no_memory(error) : 0;
		}
	}
	return 0;
}
