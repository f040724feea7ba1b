#include "source/kernel/file_copies.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "toolchain/elf_file.h"

void file_copy_destroy(struct file_copy *copy)
{
	cleanup_close(&copy->fd);
	free(copy->has_chunk);
	free(copy->file);
	free(copy);
}

void file_copies_deinit(struct file_copies *copies)
{
	HASH_DESTROY(copies->by_stream, file_copy_destroy);
}

static struct file_copy *find_copy(const struct file_copies *copies, uint32_t stream)
{
	struct file_copy *copy;

	HASH_FIND(hh, copies->by_stream, &stream, sizeof(stream), copy);
	return copy;
}

struct file_copy *file_copies_take(struct file_copies *copies, uint32_t stream)
{
	struct file_copy *copy = find_copy(copies, stream);

	if (copy)
		HASH_DEL(copies->by_stream, copy);
	return copy;
}

int file_copies_begin(struct file_copies *copies, const struct file_record *record)
{
	_cleanup_(file_copy_destroy_p) struct file_copy *copy = calloc(1, sizeof(*copy));
	size_t record_bytes = sizeof(*record) + record->path_bytes;

	if (!copy)
		return -ENOMEM;
	copy->stream = record->stream;
	copy->fd = memfd_create("copy", MFD_CLOEXEC);
	if (copy->fd < 0 || ftruncate(copy->fd, record->file.size) < 0)
		return -errno;
	copy->file = malloc(record_bytes);
	copy->has_chunk = calloc(record->file.size / CHUNK_BYTES + 1, 1);
	if (!copy->file || !copy->has_chunk)
		return -ENOMEM;
	memcpy(copy->file, record, record_bytes);
	HASH_ADD(hh, copies->by_stream, stream, sizeof(copy->stream), copy);
	if (HASH_ADD_FAILED(copy))
		return -ENOMEM;
	copy = NULL;
	return 0;
}

void file_copies_add(struct file_copies *copies, const struct file_chunk_record *record)
{
	struct file_copy *copy = find_copy(copies, record->stream);

	if (!copy || record->offset >= copy->file->file.size)
		return;

	ssize_t size = MIN(CHUNK_BYTES, copy->file->file.size - record->offset);

	copy->has_chunk[record->offset / CHUNK_BYTES] =
		pwrite(copy->fd, record->bytes, size, record->offset) == size;
}

static bool has_bytes(const struct file_copy *copy, uint64_t offset, uint64_t size)
{
	uint64_t file_size = copy->file->file.size;

	if (offset > file_size || size > file_size - offset)
		return false;
	for (uint64_t at = offset; at < offset + size; at = ALIGN_UP(at + 1, CHUNK_BYTES))
		if (!copy->has_chunk[at / CHUNK_BYTES])
			return false;
	return true;
}

static bool has_header_tables(const struct file_copy *copy)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (file_read_at(copy->fd, &header, sizeof(header), 0) < 0)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return has_bytes(copy, header.narrow.e_phoff,
				 header.narrow.e_phnum * sizeof(Elf32_Phdr)) &&
		       has_bytes(copy, header.narrow.e_shoff,
				 header.narrow.e_shnum * sizeof(Elf32_Shdr));
	return has_bytes(copy, header.wide.e_phoff, header.wide.e_phnum * sizeof(Elf64_Phdr)) &&
	       has_bytes(copy, header.wide.e_shoff, header.wide.e_shnum * sizeof(Elf64_Shdr));
}

/* A missing page reads as zeros, in which no toolchain would find its module. */
static bool has_all_that_matters(const struct file_copy *copy)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	struct error ignored;

	if (has_bytes(copy, 0, copy->file->file.size))
		return true;
	if (!copy->has_chunk[0])
		return false;

	int r = elf_file_create(copy->fd, "the copy", &elf, &ignored);

	if (r < 0)
		return r == -ENOEXEC;
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].type != SHT_NOBITS &&
		    !has_bytes(copy, elf->sections[i].offset, elf->sections[i].size))
			return false;
	return has_header_tables(copy);
}

/*
 * BPF reads the page cache with nobody's rights, and a program can run a file that it cannot read.
 */
static bool is_readable(const struct file_end_record *end)
{
	uid_t user = geteuid();

	if (user == 0)
		return true;
	return end->mode & (end->owner == user ? S_IRUSR : S_IROTH);
}

bool file_copy_finish(struct file_copy *copy, const struct file_end_record *end)
{
	uint64_t modified_ns = copy->file->file.modified_ns;
	const struct timespec times[] = {{0, UTIME_OMIT},
					 {modified_ns / NS_PER_S, modified_ns % NS_PER_S}};

	return end->is_same_file && is_readable(end) && has_all_that_matters(copy) &&
	       futimens(copy->fd, times) == 0;
}
