#include "jit/function_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/file.h"

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
};

static int write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	if (lseek(fd, offset, SEEK_SET) < 0)
		return -errno;
	return file_write(fd, data, size);
}

/* perf writes one segment, makes .text the first section, and ends with the section headers. */
static bool read_headers(int fd, struct headers *headers, Elf64_Shdr *text)
{
	const Elf64_Ehdr *file = &headers->file;
	struct stat status;

	if (fstat(fd, &status) < 0 || file_read_at(fd, headers, sizeof(*headers), 0) < 0)
		return false;
	if (file->e_ident[EI_CLASS] != ELFCLASS64 || file->e_phnum != 1 ||
	    file->e_phoff != sizeof(*file) ||
	    file->e_shoff + file->e_shnum * sizeof(*text) != (uint64_t)status.st_size)
		return false;
	return file_read_at(fd, text, sizeof(*text), file->e_shoff + sizeof(*text)) == 0 &&
	       text->sh_flags & SHF_EXECINSTR && text->sh_addr == headers->segment.p_vaddr;
}

/*
 * A table that lies beyond other functions has zeros before it (see runtime/jit/layout.h). libdw
 * takes a zero for the end of .eh_frame, so this makes the section begin after them. The section is
 * the second, if the function has a table.
 */
static int skip_gap_before_table(int fd, const Elf64_Ehdr *file)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};
	uint64_t place = file->e_shoff + 2 * sizeof(Elf64_Shdr), gap = 0;
	Elf64_Shdr section;
	int r = file_read_at(fd, &section, sizeof(section), place);

	if (r < 0 || section.sh_type != SHT_PROGBITS || !section.sh_size)
		return r;
	if (!buffer_zeros(&content, section.sh_size))
		return -ENOMEM;
	r = file_read_at(fd, content.data, content.size, section.sh_offset);
	if (r < 0)
		return r;

	struct cursor words = cursor_make(".eh_frame", content.data, content.size);

	while (!cursor_u32(&words) && !words.failed)
		gap = words.offset;
	section.sh_addr += gap;
	section.sh_offset += gap;
	section.sh_size -= gap;
	return write_at(fd, &section, sizeof(section), place);
}

int function_file_adapt(const char *path, struct perf_mapping *mapping)
{
	_cleanup_close_ int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	struct headers headers;
	Elf64_Shdr code;

	if (fd < 0)
		return errno == ENOENT ? 0 : -errno;
	if (!read_headers(fd, &headers, &code))
		return 0;
	mapping->file_offset = 0;
	/*
	 * libdw needs no mapping of the table. And once perf has looked up an address that is in
	 * the mapping but not in the code, libdw drops the file for good.
	 */
	mapping->size = MIN(mapping->size, code.sh_size);
	/* A jitdump that repeats a code index has the file mapped twice. */
	if (!headers.segment.p_offset)
		return 0;

	/*
	 * For lines and annotation, perf turns an offset into an address by the header of ".text".
	 * But objdump needs the code's true offset. So an empty section at offset 0 gets that name,
	 * and the code's section becomes "text".
	 */
	Elf64_Shdr empty = {
		.sh_name = code.sh_name, .sh_type = SHT_NOBITS, .sh_addr = code.sh_addr};
	uint64_t table = headers.file.e_shoff;
	int r = write_at(fd, &empty, sizeof(empty), table + headers.file.e_shnum * sizeof(empty));

	if (r < 0)
		return r;
	code.sh_name += strlen(".");
	r = write_at(fd, &code, sizeof(code), table + sizeof(code));
	if (r < 0)
		return r;
	r = skip_gap_before_table(fd, &headers.file);
	if (r < 0)
		return r;
	headers.file.e_shnum++;
	headers.segment.p_offset = 0;
	return write_at(fd, &headers, sizeof(headers), 0);
}
