#include "toolchain/code/code.h"

#include <string.h>

#include "toolchain/code/frames.h"
#include "toolchain/code/graph/image.h"
#include "toolchain/code/links.h"
#include "toolchain/code/x86.h"

/*
 * The searches of one file may read it this many times over, plus a fixed amount for small files.
 */
#define MAX_PASSES 64
#define SPARE_BYTES (64 << 20)
#define READ_COST_BYTES 1024 /* what a system call costs, beside the bytes that it copies */
#define MAX_STRING_BYTES 256

void code_init_for_data(struct code *code, const struct elf_file *file)
{
	*code = (struct code){.file = file, .budget_bytes = MAX_PASSES * file->size + SPARE_BYTES};
}

void code_init(struct code *code, const struct elf_file *file)
{
	code_init_for_data(code, file);
	if (file->machine != EM_X86_64 && file->machine != EM_386 && file->machine != EM_AARCH64) {
		code->failed = true;
		return;
	}
	frames_read(code);
	links_read(code);
	if (file->machine != EM_AARCH64)
		code->got = x86_find_got(code);
}

void code_deinit(struct code *code)
{
	image_destroy(code->image);
	free(code->functions);
	free(code->prepared);
	free(code->relocations);
	buffer_deinit(&code->symbols);
	buffer_deinit(&code->names);
}

bool code_read(struct code *code, uint64_t address, void *data, size_t size)
{
	struct error ignored;

	if (code->budget_bytes < size + READ_COST_BYTES)
		code->failed = true;
	if (!code->failed && elf_file_segment(code->file, address, size)) {
		code->budget_bytes -= size + READ_COST_BYTES;
		if (elf_file_read(code->file, address, data, size, &ignored) == 0)
			return true;
		code->failed = true;
	}
	memset(data, 0, size);
	return false;
}

uint64_t code_read_uint(struct code *code, uint64_t address, size_t size)
{
	uint64_t value = 0;

	code_read(code, address, &value, size);
	return value;
}

bool code_is_in_section(const struct code *code, uint64_t address, const char *prefix)
{
	for (size_t i = 0; i < code->file->section_count; i++) {
		const struct elf_section *section = &code->file->sections[i];

		if (section->flags & SHF_ALLOC && address - section->address < section->size &&
		    !strncmp(section->name, prefix, strlen(prefix)))
			return true;
	}
	return false;
}

bool code_is_writable(const struct code *code, uint64_t address)
{
	const Elf64_Phdr *segment = elf_file_segment(code->file, address, 1);

	return segment && segment->p_flags & PF_W;
}

static int compare_with_function(const void *key, const void *item)
{
	const struct function *function = item;
	uint64_t address = *(const uint64_t *)key;

	if (address < function->start)
		return -1;
	return address >= function->end;
}

static const struct function *find_function(const struct code *code, uint64_t address)
{
	if (!code->function_count)
		return NULL;
	return bsearch(&address, code->functions, code->function_count, sizeof(*code->functions),
		       compare_with_function);
}

struct function code_function_at(const struct code *code, uint64_t address)
{
	const struct function *found = find_function(code, address);

	return found ? *found : (struct function){0};
}

struct function code_function_after(const struct code *code, struct function function)
{
	const struct function *found = find_function(code, function.start);

	if (!found || found + 1 == code->functions + code->function_count)
		return (struct function){0};
	return found[1];
}

bool code_function_matches(struct code *code, struct function function, const char *pattern,
			   const char *mask, size_t size)
{
	char bytes[CODE_MAX_FUNCTION_BYTES];
	size_t length = MIN(function.end - function.start, sizeof(bytes));

	if (!code_read(code, function.start, bytes, length))
		return false;
	for (size_t at = 0; at + size <= length; at++) {
		size_t same = 0;

		while (same < size && (bytes[at + same] & mask[same]) == pattern[same])
			same++;
		if (same == size)
			return true;
	}
	return false;
}

void code_chunk_init(struct code_chunk *chunk, enum code_area area)
{
	chunk->area = area;
	chunk->next_part = 0;
	chunk->next = chunk->end = 0;
}

static bool is_in_area(const struct elf_section *section, enum code_area area)
{
	if (!(section->flags & SHF_ALLOC))
		return false;
	if (area == AREA_CODE)
		return section->type == SHT_PROGBITS && section->flags & SHF_EXECINSTR;
	if (section->type == SHT_INIT_ARRAY || section->type == SHT_FINI_ARRAY ||
	    section->type == SHT_PREINIT_ARRAY)
		return true;
	/* The profile's own tables name and point to functions, but nothing calls through them. */
	return section->type == SHT_PROGBITS && !(section->flags & SHF_EXECINSTR) &&
	       strncmp(section->name, ".eh_frame", strlen(".eh_frame")) != 0 &&
	       strncmp(section->name, "__llvm_prf_", strlen("__llvm_prf_")) != 0;
}

bool code_chunk_next(struct code *code, struct code_chunk *chunk)
{
	while (chunk->next >= chunk->end) {
		if (chunk->next_part == code->file->section_count)
			return false;

		const struct elf_section *section = &code->file->sections[chunk->next_part++];

		if (is_in_area(section, chunk->area)) {
			chunk->next = section->address;
			chunk->end = section->address + section->size;
		}
	}
	chunk->address = chunk->next;
	chunk->size = MIN(sizeof(chunk->data), chunk->end - chunk->next);
	chunk->own_size = MIN(CODE_CHUNK_BYTES, chunk->size);
	chunk->next += chunk->own_size;
	if (!code_read(code, chunk->address, chunk->data, chunk->size))
		code->failed = true;
	return !code->failed;
}

void code_find_bytes(struct code *code, enum code_area area, const void *bytes, size_t size,
		     struct references *out)
{
	struct code_chunk chunk;

	for (code_chunk_init(&chunk, area); code_chunk_next(code, &chunk);) {
		for (const uint8_t *at = chunk.data;
		     (at = memmem(at, chunk.data + chunk.size - at, bytes, size)) &&
		     at < chunk.data + chunk.own_size && !code->failed;
		     at++) {
			struct reference found = {.kind = REFERENCE_POINTER,
						  .from = chunk.address + (at - chunk.data)};

			/* Skip dynamic symbols: without section headers, the area includes them. */
			if (!code_is_in_section(code, found.from, ".dyn"))
				code_add_reference(code, out, found);
		}
	}
}

uint64_t code_find_string(struct code *code, const char *text)
{
	struct references found = {0};

	code_find_bytes(code, AREA_DATA, text, strlen(text), &found);
	if (!found.count)
		return 0;

	uint64_t start = found.items[0].from;

	for (size_t i = 0; i < MAX_STRING_BYTES && code_read_uint(code, start - 1, 1); i++)
		start--;
	return start;
}

void code_add_reference(struct code *code, struct references *list, struct reference reference)
{
	if (list->count == CODE_MAX_REFERENCES)
		code->failed = true;
	else
		list->items[list->count++] = reference;
}
