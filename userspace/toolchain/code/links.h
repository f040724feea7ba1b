/* What the dynamic linker does to a file: its imports, its exports and the pointers it fills in. */
#pragma once

#include "toolchain/code/code.h"

enum relocation_kind {
	RELOCATION_POINTER, /* a pointer in data, or a slot that the static linker resolved */
	RELOCATION_SLOT,    /* a symbol's entry in the global offset table (GOT) */
	/* A GOT entry that only a stub of the procedure linkage table (PLT) uses. */
	RELOCATION_CALL_SLOT,
};

struct relocation {
	uint64_t place;	 /* the address of the pointer */
	uint64_t value;	 /* what it will point to, as far as this file decides; 0 for an import */
	uint32_t symbol; /* in .dynsym, or 0 */
	enum relocation_kind kind;
};

/* Fills in `symbols`, `names` and `relocations`, which are by rising place. */
void links_read(struct code *code);

/* The name of a relocation's symbol, or NULL. */
const char *links_name(const struct code *code, const struct relocation *relocation);
/* The relocation of the pointer at `place`, or NULL. */
const struct relocation *links_at(const struct code *code, uint64_t place);
bool links_imports(const struct code *code, const char *name);
bool links_exports(const struct code *code, uint64_t address);
