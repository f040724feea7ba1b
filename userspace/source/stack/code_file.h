/* One ELF file, opened for what unwinding needs: its tables, its code and its symbols. */
#pragma once

#include "source/stack/rule.h"
#include "toolchain/elf_file.h"

/* Tables that are larger than this are not read. */
#define CODE_FILE_MAX_BYTES (256ULL << 20)

struct code_file {
	struct elf_file *file;
	uint64_t loaded_bytes; /* about how much of the file is in memory */

	/* The remaining fields are private to code_file.c. Each is read when first needed. */
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_CFI *eh_frame, *debug_frame;
	bool has_tried_eh_frame, has_tried_debug_frame, has_read_symbols;
};

/* Borrows `fd`. Returns 0 or a negative errno. */
int code_file_create(int fd, struct code_file **out);
void code_file_destroy(struct code_file *code);
DEFINE_CLEANUP(struct code_file *, code_file_destroy)

/* Fills an empty draft from .eh_frame, or else .debug_frame. False when neither has the address. */
bool code_file_find_row(struct code_file *code, uint64_t address, struct rule_draft *draft);
/* Reads machine code. Bytes that lie outside the file's segments become zeros. */
void code_file_read(const struct code_file *code, uint64_t address, void *out, size_t size);
/* Where the function that holds `address` starts, by the symbols; or 0. */
uint64_t code_file_find_function(struct code_file *code, uint64_t address);
