/*
 * An ELF file's machine code, and what refers to what in it: for x86-64, i386 and arm64.
 *
 * The question is nearly always "does anything but the stock runtime refer to this function?", and
 * a missed reference would be a wrong count. x86 code cannot be split into instructions without
 * knowing where each begins, so nothing here tries. Any four bytes that would lead to the address
 * are taken as a reference, if the bytes before them could be an instruction that uses them. This
 * can find a reference where there is none, but does not miss a real reference. False finds are
 * rare, as a chance match needs 32 bits to agree.
 *
 * Functions' bounds come from the unwind tables, which stripping leaves. The code is read in chunks
 * for each search, and is never held whole.
 *
 * A failure is remembered. After a failed read or allocation, or past a limit, `failed` is set and
 * every answer may be too short. The caller checks once at the end, and then concludes nothing.
 */
#pragma once

#include "toolchain/elf_file.h"

#define CODE_MAX_REFERENCES 256
#define CODE_MAX_FUNCTION_BYTES 16384 /* of a function that is read whole */

/* `start` is 0 for no function. */
struct function {
	uint64_t start;
	uint64_t end;
};

enum reference_kind {
	REFERENCE_CALL,
	REFERENCE_JUMP,
	REFERENCE_OPERAND, /* an instruction takes the address, or uses what is there */
	REFERENCE_POINTER, /* data holds the address */
};

struct reference {
	enum reference_kind kind;
	uint64_t from; /* the four bytes, or the pointer, that hold the address */
	uint64_t to;   /* 0 for an import */
	/* The pointer that a linker fills in, when the reference goes through one. */
	uint64_t slot;
	const char *name; /* the name of the slot's symbol, or NULL */
};

struct references {
	struct reference items[CODE_MAX_REFERENCES];
	size_t count;
};

#define FOR_EACH_REFERENCE(item, list)                                                             \
	for (const struct reference *(item) = (list)->items;                                       \
	     (item) < (list)->items + (list)->count; (item)++)

struct code {
	const struct elf_file *file;
	struct function *functions; /* by rising address */
	size_t function_count, function_capacity;
	struct buffer symbols, names;	/* .dynsym and its strings */
	struct relocation *relocations; /* see links.h */
	size_t relocation_count, relocation_capacity;
	/* The global offset table, to which position-independent x86 code adds offsets; or 0. */
	uint64_t got;
	struct image *image; /* what the graphs of its functions share; made by the first of them */
	struct prepared_search *prepared; /* see references_prepare() */
	size_t prepared_count;
	uint64_t budget_bytes; /* left to read, so that no file can make the searches endless */
	bool failed;
};

void code_init(struct code *code, const struct elf_file *file);
/* A lighter code_init() that accepts any machine, and allows only reading and searching bytes. */
void code_init_for_data(struct code *code, const struct elf_file *file);
void code_deinit(struct code *code);

/*
 * Reads the file as it would be in memory. If the file has no such addresses, this gives zeros and
 * returns false, but does not set `failed`.
 */
bool code_read(struct code *code, uint64_t address, void *data, size_t size);
/* Reads a number of 1 to 8 bytes. 0 if it cannot be read. */
uint64_t code_read_uint(struct code *code, uint64_t address, size_t size);
/* Whether the address lies in a section whose name begins with `prefix`. */
bool code_is_in_section(const struct code *code, uint64_t address, const char *prefix);
bool code_is_writable(const struct code *code, uint64_t address);

/* The function that holds an address. Its `start` is 0 if there is none. */
struct function code_function_at(const struct code *code, uint64_t address);
/* The next function by address. */
struct function code_function_after(const struct code *code, struct function function);
/* Whether a function's bytes match a pattern anywhere. Only the bits of `mask` are compared. */
bool code_function_matches(struct code *code, struct function function, const char *pattern,
			   const char *mask, size_t size);

static inline bool function_holds(struct function function, uint64_t address)
{
	return address >= function.start && address < function.end;
}

enum code_area {
	AREA_CODE,
	AREA_DATA, /* the program's own data, without the tables of the dynamic linker */
};

/* An area is read in chunks. The chunks of a section overlap, so that no match is cut in two. */
#define CODE_CHUNK_BYTES 65536
#define CHUNK_OVERLAP_BYTES 64

struct code_chunk {
	enum code_area area;
	size_t next_part;   /* the index of the next section to look at */
	uint64_t next, end; /* what is left of the current section */
	uint64_t address;   /* of `data` */
	size_t size;	    /* with the overlap */
	size_t own_size;    /* without */
	uint8_t data[CODE_CHUNK_BYTES + CHUNK_OVERLAP_BYTES];
};

void code_chunk_init(struct code_chunk *chunk, enum code_area area);
/* Reads the next chunk. False at the end of the area, or after a failure. */
bool code_chunk_next(struct code *code, struct code_chunk *chunk);

/*
 * Appends a reference for each place in an area that holds these bytes, with the place as its
 * `from`. `size` must be at most CHUNK_OVERLAP_BYTES.
 */
void code_find_bytes(struct code *code, enum code_area area, const void *bytes, size_t size,
		     struct references *out);
/* The start of the first string in the data that contains `text`, or 0. */
uint64_t code_find_string(struct code *code, const char *text);

/* Appends to the list, or sets `failed` if the list is full. */
void code_add_reference(struct code *code, struct references *list, struct reference reference);
