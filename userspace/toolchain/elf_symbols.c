/*
 * Looking up a few symbols by name; see elf_file.h.
 *
 * A large program has a million symbols. So the names are first found in the string table, and the
 * symbols are then matched by the offsets of their names. Neither table is ever held whole.
 */
#include <errno.h>
#include <string.h>

#include "base/cursor.h"
#include "toolchain/counts.h"
#include "toolchain/elf_file.h"

#define STRING_BYTES_AT_ONCE 65536
#define SYMBOLS_AT_ONCE 2048

/* Reads up to `size` bytes of a section, from `offset` on, in place of what `out` held. */
static int read_part(const struct elf_file *file, const struct elf_section *section,
		     uint64_t offset, size_t size, struct buffer *out, struct error *error)
{
	struct elf_section part = *section;

	part.offset += offset;
	part.size = MIN(section->size - offset, size);
	out->size = 0;
	return elf_file_read_section(file, &part, out, error);
}

/* The key of a find in a list of counts, by which the list is sorted by offset. */
static uint64_t key_of(uint64_t offset, size_t name)
{
	return offset << 16 | name;
}

/* Appends each place where the name begins in the first STRING_BYTES_AT_ONCE of `part`. */
static int find_name(const struct buffer *part, uint64_t offset, const char *name, size_t index,
		     struct counts *places)
{
	const uint8_t *end = part->data + part->size;

	for (const uint8_t *at = part->data; (at = memmem(at, end - at, name, strlen(name) + 1)) &&
					     at - part->data < STRING_BYTES_AT_ONCE;
	     at++)
		if (counts_append(places, key_of(offset + (at - part->data), index), 1) < 0)
			return -ENOMEM;
	return 0;
}

/* Lists every place of the names. Linkers let one name be the tail of another. */
static int find_names(const struct elf_file *file, const struct elf_section *strings,
		      const char *const *names, size_t count, struct counts *places,
		      struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer part = {0};
	size_t longest = 0;

	for (size_t i = 0; i < count; i++)
		longest = MAX(longest, strlen(names[i]));
	for (uint64_t done = 0; done < strings->size; done += STRING_BYTES_AT_ONCE) {
		int r = read_part(file, strings, done, STRING_BYTES_AT_ONCE + longest, &part,
				  error);

		if (r < 0)
			return r;
		/* The last name may lack its NUL. */
		if (done + part.size == strings->size && !buffer_zeros(&part, 1))
			return error_no_memory(error);
		for (size_t i = 0; i < count; i++)
			if (find_name(&part, done, names[i], i, places) < 0)
				return error_no_memory(error);
	}
	counts_sort(places);
	return 0;
}

static void match_symbols(const struct elf_file *file, const struct buffer *symbols,
			  const struct counts *places, uint64_t *addresses)
{
	uint64_t lowest = places->items[0].index >> 16;
	uint64_t highest = places->items[places->count - 1].index >> 16;

	for (struct cursor at = cursor_make(file->path, symbols->data, symbols->size);
	     cursor_left(&at);) {
		struct elf_symbol symbol = elf_file_next_symbol(file, &at);

		if (!symbol.address || symbol.name < lowest || symbol.name > highest)
			continue;

		struct count_range found =
			counts_range(places, key_of(symbol.name, 0), key_of(symbol.name + 1ULL, 0));

		for (; found.next != found.end; found.next++)
			addresses[(uint16_t)found.next->index] = symbol.address;
	}
}

bool elf_file_has_symbols(const struct elf_file *file)
{
	return elf_file_section_of_type(file, SHT_SYMTAB);
}

int elf_file_symbols(const struct elf_file *file, const char *const *names, uint64_t *addresses,
		     size_t count, struct error *error)
{
	const struct elf_section *table = elf_file_section_of_type(file, SHT_SYMTAB);
	_cleanup_(buffer_deinit) struct buffer symbols = {0};
	_cleanup_(counts_deinit) struct counts places = {0};

	memset(addresses, 0, count * sizeof(*addresses));
	if (!table)
		table = elf_file_section_of_type(file, SHT_DYNSYM);
	if (!table)
		return 0;
	if (table->link >= file->section_count)
		return error_set(error, -EBADMSG,
				 "%s is a damaged ELF file: its symbol table has no names",
				 file->path);

	int r = find_names(file, &file->sections[table->link], names, count, &places, error);

	for (uint64_t done = 0; r == 0 && places.count && done < table->size;
	     done += symbols.size) {
		r = read_part(file, table, done, SYMBOLS_AT_ONCE * elf_file_symbol_size(file),
			      &symbols, error);
		if (r == 0)
			match_symbols(file, &symbols, &places, addresses);
	}
	return r;
}
