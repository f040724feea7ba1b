#include "toolchain/elf_outline.h"

#include <dwarf.h>
#include <errno.h>
#include <string.h>

#define MAX_TABLES 8
#define MAX_NOTE_BYTES 4096
#define MAX_CHAIN 4096 /* symbols with one hash */

/* Adds a section for the part of a range that the file stores. NULL when it stores no part. */
static struct elf_section *add(struct elf_file *file, const char *name, uint32_t type,
			       uint64_t address, uint64_t size)
{
	const Elf64_Phdr *segment = elf_file_segment(file, address, 1);

	if (!segment || !size || address - segment->p_vaddr >= segment->p_filesz)
		return NULL;

	uint64_t skip = address - segment->p_vaddr;
	struct elf_section *section = &file->sections[file->section_count++];

	*section = (struct elf_section){
		.name = name,
		.type = type,
		.flags = SHF_ALLOC,
		.address = address,
		.offset = segment->p_offset + skip,
		.size = MIN(size, segment->p_filesz - skip),
	};
	return section;
}

static void add_table(struct elf_file *file, const char *name, uint32_t type, uint64_t address_tag,
		      uint64_t size_tag)
{
	add(file, name, type, elf_file_dynamic(file, address_tag),
	    elf_file_dynamic(file, size_tag));
}

static uint32_t read_u32(const struct elf_file *file, uint64_t address)
{
	struct error ignored;
	uint32_t value;

	return elf_file_read(file, address, &value, sizeof(value), &ignored) < 0 ? 0 : value;
}

/* The highest of the hash buckets at `address`: the first symbol of the last chain. */
static uint32_t highest_bucket(const struct elf_file *file, uint64_t address, uint64_t count)
{
	uint32_t buckets[1024], highest = 0;
	struct error ignored;

	for (size_t done = 0, step; done < MIN(count, file->size / 4); done += step) {
		step = MIN(count - done, ARRAY_SIZE(buckets));
		if (elf_file_read(file, address + 4 * done, buckets, 4 * step, &ignored) < 0)
			break;
		for (size_t i = 0; i < step; i++)
			highest = MAX(highest, buckets[i]);
	}
	return highest;
}

/* Only the hash tables say how many dynamic symbols there are. */
static uint64_t count_symbols(const struct elf_file *file)
{
	uint64_t old = elf_file_dynamic(file, DT_HASH), table = elf_file_dynamic(file, DT_GNU_HASH);

	if (old)
		return read_u32(file, old + 4);
	if (!table)
		return 0;

	uint64_t bucket_count = read_u32(file, table), first_hashed = read_u32(file, table + 4);
	uint64_t buckets = table + 16 + (uint64_t)read_u32(file, table + 8) * file->pointer_size;
	uint64_t chains = buckets + 4 * bucket_count;
	uint64_t last = highest_bucket(file, buckets, bucket_count);

	/*
	 * With nothing to export, bfd's hash table claims that there is one symbol. But bfd puts
	 * the names right after the symbols, so the gap between the two tables gives the count.
	 */
	if (last < first_hashed) {
		uint64_t gap =
			elf_file_dynamic(file, DT_STRTAB) - elf_file_dynamic(file, DT_SYMTAB);

		return first_hashed > 1 ? first_hashed : gap / elf_file_symbol_size(file);
	}
	/* An odd hash ends a chain. */
	for (int i = 0; i < MAX_CHAIN && !(read_u32(file, chains + 4 * (last - first_hashed)) & 1);
	     i++)
		last++;
	return last + 1;
}

static void add_dynamic_tables(struct elf_file *file)
{
	size_t names = file->section_count;

	add_table(file, ".dynstr", SHT_STRTAB, DT_STRTAB, DT_STRSZ);
	if (file->section_count > names) {
		struct elf_section *symbols =
			add(file, ".dynsym", SHT_DYNSYM, elf_file_dynamic(file, DT_SYMTAB),
			    count_symbols(file) * elf_file_symbol_size(file));

		if (symbols)
			symbols->link = names;
	}
	add_table(file, ".rela.dyn", SHT_RELA, DT_RELA, DT_RELASZ);
	add_table(file, ".rel.dyn", SHT_REL, DT_REL, DT_RELSZ);
	add_table(file, ".relr.dyn", SHT_RELR, DT_RELR, DT_RELRSZ);
	if (elf_file_dynamic(file, DT_PLTREL) == DT_RELA)
		add_table(file, ".rela.plt", SHT_RELA, DT_JMPREL, DT_PLTRELSZ);
	else
		add_table(file, ".rel.plt", SHT_REL, DT_JMPREL, DT_PLTRELSZ);
}

/* The index of the unwind table begins with a version, three encodings and the table's address. */
static void add_frames(struct elf_file *file)
{
	const Elf64_Phdr *index = elf_file_segment_of_type(file, PT_GNU_EH_FRAME);

	if (index &&
	    (uint8_t)(read_u32(file, index->p_vaddr) >> 8) == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		add(file, ".eh_frame", SHT_PROGBITS,
		    index->p_vaddr + 4 + (int32_t)read_u32(file, index->p_vaddr + 4), UINT64_MAX);
}

static void add_runtime_note(struct elf_file *file, const Elf64_Phdr *segment)
{
	static const char owner[] = "profkeep";
	uint8_t bytes[MAX_NOTE_BYTES];
	size_t size = MIN(segment->p_filesz, sizeof(bytes));
	struct error ignored;

	if (elf_file_read(file, segment->p_vaddr, bytes, size, &ignored) == 0 &&
	    memmem(bytes, size, owner, sizeof(owner)))
		add(file, ".note.profkeep", SHT_NOTE, segment->p_vaddr, size);
}

int elf_outline_read(struct elf_file *file, struct error *error)
{
	file->sections = calloc(2 * file->segment_count + MAX_TABLES, sizeof(*file->sections));
	if (!file->sections)
		return error_no_memory(error);
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		struct elf_section *code = NULL;

		if (segment->p_type == PT_NOTE)
			add_runtime_note(file, segment);
		if (segment->p_type != PT_LOAD)
			continue;
		add(file, ".data", SHT_PROGBITS, segment->p_vaddr, segment->p_filesz);
		if (segment->p_flags & PF_X)
			code = add(file, ".text", SHT_PROGBITS, segment->p_vaddr,
				   segment->p_filesz);
		if (code)
			code->flags |= SHF_EXECINSTR;
	}
	add_dynamic_tables(file);
	add_frames(file);
	return 0;
}
