#include "toolchain/gcov/scan.h"

#include <errno.h>
#include <string.h>

#include "toolchain/gcov/format.h"

#define CHUNK_BYTES (64 << 10)
#define OVERLAP_BYTES 64 /* more than anything that is looked for */

/* Reads a range of addresses in chunks that overlap. */
struct chunks {
	const struct elf_file *file;
	uint64_t next, end;
	uint64_t address;
	size_t size;
	uint8_t data[CHUNK_BYTES + OVERLAP_BYTES];
};

/* LLVM's counters and records are most of a large program's data, and hold no gcov_info. */
static uint64_t skip_llvm_tables(const struct elf_file *file, uint64_t address)
{
	static const char *const names[] = {"__llvm_prf_cnts", "__llvm_prf_data"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct elf_section *section = elf_file_section(file, names[i]);

		if (section && address - section->address < section->size)
			address = MAX(address, ALIGN_DOWN(section->address + section->size, 8));
	}
	return address;
}

/* 1 when it has read a chunk, 0 at the end, or a negative errno. */
static int next_chunk(struct chunks *chunks, struct error *error)
{
	chunks->next = skip_llvm_tables(chunks->file, chunks->next);
	if (chunks->next >= chunks->end)
		return 0;
	chunks->address = chunks->next;
	chunks->size = MIN(sizeof(chunks->data), chunks->end - chunks->next);
	chunks->next += MIN(CHUNK_BYTES, chunks->size);

	int r = elf_file_read(chunks->file, chunks->address, chunks->data, chunks->size, error);

	return r < 0 ? r : 1;
}

static void scan_chunk(const struct chunks *chunks, struct buffer *addresses)
{
	static const uint8_t zeros[12];
	size_t width = chunks->file->pointer_size;

	for (size_t at = 0; at < CHUNK_BYTES && at + 2 * width <= chunks->size; at += width) {
		struct gcov_format format;
		uint32_t version;

		memcpy(&version, chunks->data + at, sizeof(version));
		/* A quick test first: a version's two middle characters are digits. */
		if ((version & 0x00f0f000) == 0x00303000 && gcov_format_init(&format, version) &&
		    !memcmp(chunks->data + at + sizeof(version), zeros,
			    2 * width - sizeof(version)))
			buffer_uint(addresses, chunks->address + at, 8);
	}
}

/*
 * Skips the data that becomes read-only after relocation. No gcov_info can be there, since libgcov
 * writes to each gcov_info to link it into a list.
 */
static uint64_t skip_relro(const struct elf_file *file, uint64_t address)
{
	for (const Elf64_Phdr *relro = file->segments; relro < file->segments + file->segment_count;
	     relro++)
		if (relro->p_type == PT_GNU_RELRO && address - relro->p_vaddr < relro->p_memsz)
			return relro->p_vaddr + relro->p_memsz;
	return address;
}

int gcov_scan_candidates(const struct elf_file *file, struct buffer *addresses, struct error *error)
{
	uint64_t budget = MIN(file->size, ELF_MAX_SECTION_BYTES);
	struct chunks chunks;
	int r = 0;

	chunks.file = file;
	for (size_t i = 0; r == 0 && i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		if (segment->p_filesz > budget)
			return error_set(error, -EFBIG,
					 "%s has more writable data than its size or %llu MiB",
					 file->path, ELF_MAX_SECTION_BYTES >> 20);
		budget -= segment->p_filesz;
		chunks.next = ALIGN_UP(skip_relro(file, segment->p_vaddr), file->pointer_size);
		chunks.end = segment->p_vaddr + segment->p_filesz;
		if (chunks.next < segment->p_vaddr)
			continue;
		while ((r = next_chunk(&chunks, error)) > 0)
			scan_chunk(&chunks, addresses);
	}
	return r == 0 && addresses->failed ? error_no_memory(error) : r;
}
