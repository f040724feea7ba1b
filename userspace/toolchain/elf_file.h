/*
 * An executable or shared library, 32- or 64-bit and little-endian, read with pread(): a file that
 * shrinks meanwhile gives an error, never SIGBUS. Addresses are the file's own, at load bias 0.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/error.h"

#define ELF_MAX_SECTION_BYTES (2ULL << 30)

struct elf_section {
	const char *name;
	uint32_t type;
	uint32_t link;
	uint64_t flags;
	uint64_t address;
	uint64_t offset;
	uint64_t size;
};

struct elf_file {
	int fd;		  /* borrowed */
	const char *path; /* borrowed; for messages */
	uint64_t size;
	uint16_t machine;
	uint8_t pointer_size;
	/* Set by a caller that will let a module finish later; see module_keep in toolchain.h. */
	bool allows_deferring;
	bool is_fixed; /* it loads at its own addresses only, so its pointers need no relocation */
	uint64_t entry;
	/* Without headers, `sections` is what the segments show: see elf_outline.h. */
	bool has_section_headers;
	struct elf_section *sections;
	size_t section_count;
	Elf64_Phdr *segments;
	size_t segment_count;
	struct buffer section_names;
};

/* -ENOEXEC when it is no such ELF file, -EBADMSG when it is a damaged one. */
int elf_file_create(int fd, const char *path, struct elf_file **out, struct error *error);
void elf_file_destroy(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_destroy)

/* Whether it is a program, static or not, rather than a library. */
bool elf_file_is_program(const struct elf_file *file);
/* The value of an entry of the dynamic section, such as DT_SYMTAB; 0 when it cannot be read. */
uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag);

/* The first section of this name, or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
/* Appends a section's bytes to `out`. */
int elf_file_read_section(const struct elf_file *file, const struct elf_section *section,
			  struct buffer *out, struct error *error);

/* The first segment of this type, or NULL. */
const Elf64_Phdr *elf_file_segment_of_type(const struct elf_file *file, uint32_t type);
/* The PT_LOAD segment that holds all of these addresses, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint64_t address, uint64_t size);
/* Reads the memory image as the kernel maps it, before relocation. */
int elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size,
		  struct error *error);
/*
 * Applies the dynamic relocations to `data`, which holds the image at `address`. Pointers to the
 * file's own symbols get their addresses; pointers to other files' symbols become 0.
 */
int elf_file_relocate(const struct elf_file *file, uint64_t address, void *data, size_t size,
		      struct error *error);

struct elf_symbol {
	uint32_t name;	  /* an offset into the table's strings */
	uint64_t address; /* 0 when the file does not define it */
};

/* The size of an entry in this file's symbol tables, and the entry at a cursor. */
size_t elf_file_symbol_size(const struct elf_file *file);
struct elf_symbol elf_file_next_symbol(const struct elf_file *file, struct cursor *cursor);
/* Whether the file has .symtab, which also names what the file does not export. */
bool elf_file_has_symbols(const struct elf_file *file);
/* Looks `count` names up in one pass over .symtab, or .dynsym. A name not defined gets 0. */
int elf_file_symbols(const struct elf_file *file, const char *const *names, uint64_t *addresses,
		     size_t count, struct error *error);
/* Appends the GNU build id, if there is one, to `out`. */
int elf_file_build_id(const struct elf_file *file, struct buffer *out, struct error *error);
/* The GNU build id among ELF notes, or NULL. */
const void *elf_notes_build_id(struct cursor notes, size_t *id_size);
