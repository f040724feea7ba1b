#include "wrapper/code_file.h"

#include <ar.h>
#include <fcntl.h>
#include <gelf.h>
#include <libgen.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_X86_64
#endif

#define BITCODE_MAGIC "BC\xc0\xde"
#define THIN_MAGIC "!<thin>\n"
#define MAX_READ_BYTES (1 << 30)

DEFINE_CLEANUP(Elf *, elf_end)

struct visitor {
	void (*visit)(void *context, const struct code_part *part);
	void *context;
};

static const char *find_text(const Elf_Data *data, const char *text)
{
	return data && data->d_buf ? memmem(data->d_buf, data->d_size, text, strlen(text)) : NULL;
}

/* The number behind the first `then` that follows `first`; or 0. */
static unsigned find_version(const char *comment, const char *first, const char *then)
{
	const char *found = strstr(comment, first);

	found = found ? strstr(found, then) : NULL;
	return found ? strtoul(found + strlen(then), NULL, 10) : 0;
}

static void read_comments(struct code_part *part, const Elf_Data *data)
{
	for (size_t at = 0; data && data->d_buf && at < data->d_size;) {
		_cleanup_free_ char *comment = strndup((char *)data->d_buf + at, data->d_size - at);

		if (!comment)
			return;
		if (!part->gcc_major)
			part->gcc_major = find_version(comment, "GCC: (", ") ");
		if (!part->clang_major)
			part->clang_major = find_version(comment, "clang version", "version ");
		part->is_rust |= text_starts_with(comment, "rustc version");
		at += strlen(comment) + 1;
	}
}

static void read_section(struct code_part *part, Elf_Scn *section, const char *name)
{
	if (!strcmp(name, "__llvm_covfun") || !strcmp(name, "__llvm_prf_data")) {
		part->counters |= COUNTERS_LLVM;
	} else if (!strcmp(name, ".comment")) {
		read_comments(part, elf_getdata(section, NULL));
	} else if (!strcmp(name, ".GCC.command.line")) {
		const Elf_Data *flags = elf_getdata(section, NULL);

		part->is_instrumented |= find_text(flags, "coverage") != NULL;
	} else if (!strcmp(name, ".strtab")) {
		const Elf_Data *symbols = elf_getdata(section, NULL);

		if (find_text(symbols, "__gcov_init"))
			part->counters |= COUNTERS_GCC;
		if (find_text(symbols, "__llvm_gcov_ctr"))
			part->counters |= COUNTERS_CLANG_GCOV;
		part->is_llvm_runtime = find_text(symbols, "lprofCreateBufferIOInternal");
	}
}

/* With -flto, GCC leaves .text empty, and gives each definition a section with its name. */
static bool is_lto_definition(const char *section)
{
	return text_starts_with(section, ".gnu.lto_") && !text_starts_with(section, ".gnu.lto_.");
}

static void visit_part(const struct visitor *visitor, Elf *elf, bool is_member)
{
	struct code_part part = {.is_member = is_member, .elf = elf};
	GElf_Ehdr file;
	size_t names;

	if (!gelf_getehdr(elf, &file) || file.e_machine != MACHINE ||
	    file.e_ident[EI_CLASS] != ELFCLASS64 || elf_getshdrstrndx(elf, &names) < 0)
		return;
	part.is_linked = file.e_type != ET_REL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (!name)
			continue;
		part.has_code |= (header.sh_flags & SHF_EXECINSTR && header.sh_size) ||
				 is_lto_definition(name);
		read_section(&part, section, name);
	}
	part.is_instrumented |= part.counters != 0;
	visitor->visit(visitor->context, &part);
}

/* Returns false for a thin archive, which libelf does not read. */
static bool visit_elf(const struct visitor *visitor, const char *path, bool is_member)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char magic[SARMAG];

	if (fd < 0 || file_read_at(fd, magic, sizeof(magic), 0) < 0)
		return true;
	if (!memcmp(magic, THIN_MAGIC, SARMAG))
		return false;

	bool is_archive = !memcmp(magic, ARMAG, SARMAG);

	if (!is_archive && memcmp(magic, ELFMAG, SELFMAG) != 0)
		return true;

	_cleanup_(elf_end_p) Elf *file = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	if (file && !is_archive)
		visit_part(visitor, file, is_member);
	for (Elf_Cmd next = ELF_C_READ_MMAP; file && is_archive && next != ELF_C_NULL;) {
		_cleanup_(elf_end_p) Elf *member = elf_begin(fd, next, file);

		if (!member)
			break;
		visit_part(visitor, member, true);
		next = elf_next(member);
	}
	return true;
}

/* The members' paths are in the table named "//", each ended by a slash and a newline. */
static void visit_thin_archive(const struct visitor *visitor, const char *path)
{
	_cleanup_(buffer_deinit) struct buffer archive = {0};
	_cleanup_free_ char *copy = strdup(path);

	if (!copy || file_read(AT_FDCWD, path, MAX_READ_BYTES, &archive) < 0)
		return;

	const char *folder = dirname(copy);
	char *table = memmem(archive.data, archive.size, "//              ", 16);
	char *rest = table ? strchr(table, '\n') : NULL;

	for (char *name; (name = strsep(&rest, "\n"));) {
		if (!text_ends_with(name, "/"))
			continue;
		name[strlen(name) - 1] = 0;

		_cleanup_free_ char *member =
			*name == '/' ? strdup(name) : text_format("%s/%s", folder, name);

		if (member)
			visit_elf(visitor, member, true);
	}
}

void code_file_visit(const char *path, void (*visit)(void *context, const struct code_part *part),
		     void *context)
{
	const struct visitor visitor = {visit, context};

	elf_version(EV_CURRENT);
	if (!visit_elf(&visitor, path, false))
		visit_thin_archive(&visitor, path);
}

bool code_file_is_plain_bitcode(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	char magic[sizeof(BITCODE_MAGIC) - 1];

	if (file_read_at(fd, magic, sizeof(magic), 0) < 0 ||
	    memcmp(magic, BITCODE_MAGIC, sizeof(magic)) != 0 ||
	    file_read_rest(fd, MAX_READ_BYTES, &bytes) < 0)
		return false;

	const Elf_Data data = {.d_buf = bytes.data, .d_size = bytes.size};

	return !find_text(&data, "__llvm_coverage_mapping") && !find_text(&data, "llvm_gcov_");
}

void code_part_list_sources(const struct code_part *part, struct buffer *names)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(part->elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;

		Elf_Data *symbols = elf_getdata(section, NULL);

		/* A file's symbol is local, and the local ones come first. */
		for (unsigned i = 0; i < header.sh_info && gelf_getsym(symbols, i, &symbol); i++) {
			if (GELF_ST_TYPE(symbol.st_info) != STT_FILE)
				continue;

			const char *path = elf_strptr(part->elf, header.sh_link, symbol.st_name);
			const char *name = path_base_name(path ? path : "");

			if (*name)
				buffer_string(names, name);
		}
	}
}
