#include "jit/naming/image_file.h"

#include <errno.h>
#include <fcntl.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "jit/naming/frames.h"
#include "jit/naming/image_table.h"
#include "runtime/jit/dwarf.h"
#include "runtime/jit/image.h"

/*
 * Before 5.19, perf takes a table's offset in the file for its address. So the two are kept equal,
 * unless that needs a longer hole than this.
 */
#define MAX_TABLE_HOLE_BYTES (16 << 20)
/*
 * samply takes a file called jitted-*.so for one function, and labels all its code by the first
 * function symbol, unless that is not UTF-8. So an undefined symbol of this name comes first.
 */
#define FIRST_SYMBOL "\377many"

enum {
	NOTE = 1,
	TEXT,
	FRAMES,
	FRAME_INDEX,
	SYMBOLS,
	STRINGS,
	ABBREVS,
	UNITS,
	LINES,
	NAMES,
	SECTION_COUNT
};

struct head {
	Elf64_Ehdr file;
	Elf64_Phdr code_segment;
	Elf64_Phdr note_segment;
	struct {
		Elf64_Nhdr header;
		char owner[4];
		XXH128_hash_t build_id;
	} note;
};

_Static_assert(sizeof(struct head) <= IMAGE_HEADER_BYTES, "the headers fit before the code");

void image_file_deinit(struct image_file *file)
{
	for (size_t i = 0; file->descriptions && i < 2 * file->image->count; i++)
		description_deinit(&file->descriptions[i]);
	free(file->descriptions);
}

/* The twin comes from DWARF, whose lines need no guess at a shift. But it has no inlined calls. */
static void take_from_twin(struct description *own, const struct description *twin)
{
	if (!own->frame.version)
		own->frame = twin->frame;
	if (twin->function.line_count && !own->function.inline_count) {
		own->function.lines = twin->function.lines;
		own->function.line_count = twin->function.line_count;
	}
}

static int note_line_edges(struct code_function *function, const struct profkeep_jit_function *from)
{
	_cleanup_(buffer_deinit) struct buffer edges = {0};

	for (size_t i = 0; i < from->line_count; i++) {
		bool had_line = edges.size / sizeof(uint32_t) % 2;

		if (had_line != (from->lines[i].line != 0))
			buffer_uint(&edges, from->lines[i].offset, sizeof(uint32_t));
	}
	if (edges.failed)
		return -ENOMEM;
	function->line_edge_count = edges.size / sizeof(uint32_t);
	function->line_edges = (uint32_t *)TAKE_PTR(edges.data);
	return 0;
}

static int describe(const struct image *image, struct code_function *function,
		    struct description *own, struct description *twin)
{
	if (function_describe(function, own) < 0 ||
	    (function->twin && function_describe(function->twin, twin) < 0))
		return -ENOMEM;
	take_from_twin(own, twin);
	own->function.address = function->address - image->base;
	function->has_frame =
		own->frame.version || frames_recognise(own->name, function->size, &own->frame);
	if (!function->has_frame)
		own->frame = frames_follow_pointer();
	return note_line_edges(function, &own->function);
}

int image_file_describe(struct image_file *file)
{
	struct image *image = file->image;

	file->descriptions = calloc(2 * image->count, sizeof(*file->descriptions));
	if (!file->descriptions)
		return -ENOMEM;
	for (size_t i = 0; i < image->count; i++)
		if (describe(image, image->functions[i], image_file_description(file, i),
			     image_file_description(file, i) + 1) < 0)
			return -ENOMEM;
	image->table_size = image_table_size(file);
	return 0;
}

static void put_symbols(struct jit_writer *out, const struct image_file *file)
{
	Elf64_Sym symbol = {.st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)};

	jit_put(out, NULL, sizeof(symbol));
	jit_put(out, &symbol, sizeof(symbol)); /* FIRST_SYMBOL */
	symbol.st_name += sizeof(FIRST_SYMBOL);
	symbol.st_shndx = TEXT;
	for (size_t i = 0; i < file->image->count; i++) {
		const struct profkeep_jit_function *function =
			&image_file_description(file, i)->function;

		symbol.st_value = function->address;
		symbol.st_size = function->size;
		jit_put(out, &symbol, sizeof(symbol));
		symbol.st_name += strlen(function->name) + 1;
	}
}

static void put_strings(struct jit_writer *out, const struct image_file *file)
{
	jit_put_text(out, "");
	jit_put_text(out, FIRST_SYMBOL);
	for (size_t i = 0; i < file->image->count; i++)
		jit_put_text(out, image_file_description(file, i)->name);
}

static void put_abbrevs(struct jit_writer *out, const struct image_file *file _unused_)
{
	jit_dwarf_put_abbrevs(out);
}

static void put_units(struct jit_writer *out, const struct image_file *file)
{
	struct jit_writer lines = {0};

	for (size_t i = 0; i < file->image->count; i++) {
		const struct profkeep_jit_function *function =
			&image_file_description(file, i)->function;

		if (!function->line_count)
			continue;
		jit_dwarf_put_unit(out, function, lines.size);
		jit_dwarf_put_lines(&lines, function);
	}
}

static void put_lines(struct jit_writer *out, const struct image_file *file)
{
	for (size_t i = 0; i < file->image->count; i++)
		if (image_file_description(file, i)->function.line_count)
			jit_dwarf_put_lines(out, &image_file_description(file, i)->function);
}

static void put_names(struct jit_writer *out, const struct image_file *file);

static const struct {
	const char *name;
	uint32_t type;
	void (*put)(struct jit_writer *out, const struct image_file *file);
} sections[SECTION_COUNT] = {
	{"", SHT_NULL, NULL},
	[NOTE] = {".note.gnu.build-id", SHT_NOTE, NULL},
	[TEXT] = {".text", SHT_PROGBITS, NULL},
	[FRAMES] = {".eh_frame", SHT_PROGBITS, image_table_put_frames},
	[FRAME_INDEX] = {".eh_frame_hdr", SHT_PROGBITS, image_table_put_index},
	[SYMBOLS] = {".symtab", SHT_SYMTAB, put_symbols},
	[STRINGS] = {".strtab", SHT_STRTAB, put_strings},
	[ABBREVS] = {".debug_abbrev", SHT_PROGBITS, put_abbrevs},
	[UNITS] = {".debug_info", SHT_PROGBITS, put_units},
	[LINES] = {".debug_line", SHT_PROGBITS, put_lines},
	[NAMES] = {".shstrtab", SHT_STRTAB, put_names},
};

static void put_names(struct jit_writer *out, const struct image_file *file _unused_)
{
	for (size_t i = 0; i < SECTION_COUNT; i++)
		jit_put_text(out, sections[i].name);
}

/* Fills in what the table of sections does not say of the loaded ones, and of the symbols. */
static void describe_sections(const struct image *image, Elf64_Shdr *headers)
{
	headers[NOTE].sh_flags = SHF_ALLOC;
	headers[NOTE].sh_addr = headers[NOTE].sh_offset = offsetof(struct head, note);
	headers[NOTE].sh_size = sizeof(struct head) - offsetof(struct head, note);
	headers[NOTE].sh_addralign = 4;
	headers[TEXT].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	headers[TEXT].sh_addr = headers[TEXT].sh_offset = IMAGE_HEADER_BYTES;
	headers[TEXT].sh_size = image->end - image->base - IMAGE_HEADER_BYTES;
	/* `perf annotate` then says that it has no code, and does not show zeros as instructions.
	 */
	if (!image->has_code)
		headers[TEXT].sh_type = SHT_NOBITS;
	headers[FRAMES].sh_flags = headers[FRAME_INDEX].sh_flags = SHF_ALLOC;
	headers[FRAMES].sh_addr = image_table_distance(image);
	headers[FRAME_INDEX].sh_addr = headers[FRAMES].sh_addr + headers[FRAMES].sh_size;
	headers[SYMBOLS].sh_link = STRINGS;
	headers[SYMBOLS].sh_info = 1;
	headers[SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
}

/* Builds all that follows the code, which begins with the table and ends with section headers. */
static int build_tail(const struct image_file *file, struct buffer *tail)
{
	Elf64_Shdr headers[SECTION_COUNT] = {0};
	uint32_t name = 0;

	for (size_t i = 0; i < SECTION_COUNT; name += strlen(sections[i++].name) + 1) {
		headers[i].sh_name = name;
		headers[i].sh_type = sections[i].type;
		if (!sections[i].put)
			continue;
		headers[i].sh_offset = file->image->table_offset + tail->size;
		headers[i].sh_addralign = 1;

		struct jit_writer out = {0}; /* which only counts */

		sections[i].put(&out, file);
		headers[i].sh_size = out.size;
		out = (struct jit_writer){buffer_zeros(tail, ALIGN_UP(out.size, 8)), 0};
		if (tail->failed)
			return -ENOMEM;
		sections[i].put(&out, file);
	}
	describe_sections(file->image, headers);
	buffer_bytes(tail, headers, sizeof(headers));
	return tail->failed ? -ENOMEM : 0;
}

/* The table is in no segment: libdw would take all the addresses up to it for the image's. */
static struct head make_head(const struct image *image, const struct buffer *tail)
{
	uint64_t code_end = image->end - image->base, code_hash = 0;
	struct head head = {
		.file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT},
			 .e_type = ET_DYN,
			 .e_machine = JIT_MACHINE,
			 .e_version = EV_CURRENT,
			 .e_phoff = offsetof(struct head, code_segment),
			 .e_shoff = image->table_offset + tail->size -
				    SECTION_COUNT * sizeof(Elf64_Shdr),
			 .e_ehsize = sizeof(Elf64_Ehdr),
			 .e_phentsize = sizeof(Elf64_Phdr),
			 .e_phnum = 2,
			 .e_shentsize = sizeof(Elf64_Shdr),
			 .e_shnum = SECTION_COUNT,
			 .e_shstrndx = NAMES},
		.code_segment = {.p_type = PT_LOAD,
				 .p_flags = PF_R | PF_X,
				 .p_filesz = code_end,
				 .p_memsz = code_end,
				 .p_align = IMAGE_ALIGNMENT},
		.note_segment = {.p_type = PT_NOTE,
				 .p_flags = PF_R,
				 .p_offset = offsetof(struct head, note),
				 .p_vaddr = offsetof(struct head, note),
				 .p_filesz = sizeof(head.note),
				 .p_memsz = sizeof(head.note),
				 .p_align = 4},
		.note = {{sizeof(head.note.owner), sizeof(head.note.build_id), NT_GNU_BUILD_ID},
			 "GNU",
			 {0}},
	};

	for (size_t i = 0; i < image->count; i++)
		code_hash = XXH3_64bits_withSeed(&image->functions[i]->code_hash, sizeof(code_hash),
						 code_hash);
	head.note.build_id = XXH3_128bits_withSeed(tail->data, tail->size, code_hash);
	return head;
}

static int write_code(int fd, const struct image_file *file)
{
	int r = 0;

	for (size_t i = 0; i < file->image->count && r == 0; i++) {
		const struct profkeep_jit_function *function =
			&image_file_description(file, i)->function;

		function_spend(file->image->functions[i]);
		if (function->code)
			r = file_write_at(fd, function->code, function->size, function->address);
	}
	return r;
}

int image_file_write(struct image_file *file)
{
	_cleanup_(buffer_deinit) struct buffer tail = {0};
	struct image *image = file->image;
	uint64_t code_end = ALIGN_UP(image->end - image->base, IMAGE_ALIGNMENT);

	image->table_offset = image_table_distance(image);
	if (image->table_offset - code_end > MAX_TABLE_HOLE_BYTES)
		image->table_offset = code_end;

	int r = build_tail(file, &tail);

	if (r < 0)
		return r;

	struct head head = make_head(image, &tail);
	_cleanup_close_ int fd = open(image->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0)
		return -errno;
	image->identity =
		perf_identity_of_build_id(&head.note.build_id, sizeof(head.note.build_id));
	r = file_write(fd, &head, sizeof(head));
	if (r == 0)
		r = write_code(fd, file);
	if (r == 0)
		r = file_write_at(fd, tail.data, tail.size, image->table_offset);
	return r;
}
