/*
 * perf reads each line of a map as the address in hexadecimal, one separator byte, the size in
 * hexadecimal, one separator byte, and the name. It drops the last byte, taking it for a newline.
 */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "jit/check.h"

#define MIN_NAME_LENGTH 3

struct map_entry {
	uint64_t address;
	uint64_t size;
	uint64_t line;
	const char *name;
	size_t name_length;
};

static int peek(struct cursor line)
{
	return cursor_left(&line) ? cursor_u8(&line) : -1;
}

/* Reads a hexadecimal number and the blank after it. */
static bool read_number(struct cursor *line, uint64_t *value)
{
	size_t digits = 0;

	while (peek(*line) == ' ' || peek(*line) == '\t')
		cursor_bytes(line, 1);

	struct cursor after_prefix = *line;

	if (cursor_u8(&after_prefix) == '0' && tolower(cursor_u8(&after_prefix)) == 'x')
		*line = after_prefix;
	for (*value = 0; isxdigit(peek(*line)); digits++) {
		int digit = tolower(cursor_u8(line));

		if (*value >> 60)
			return false;
		*value = *value << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	return digits && isblank(cursor_u8(line));
}

/* Fills in `entry`. True if perf makes a symbol of the line. */
static bool check_line(struct cursor line, struct check *check, struct map_entry *entry)
{
	if (!read_number(&line, &entry->address) || !read_number(&line, &entry->size)) {
		check_report(check, CHECK_WARNING, "bad-line", entry->line,
			     "not \"ADDRESS SIZE NAME\" with hexadecimal numbers; perf drops or "
			     "misreads it (a newline in the name before?)");
		return false;
	}
	entry->name_length = cursor_left(&line);
	entry->name = cursor_bytes(&line, entry->name_length);
	if (entry->name_length < MIN_NAME_LENGTH) {
		check_report(check, CHECK_WARNING, "short-name", entry->line,
			     "perf drops names of under %d characters", MIN_NAME_LENGTH);
		return false;
	}
	if (!entry->size && !entry->address) {
		check_report(check, CHECK_NOTE, "unfinished", entry->line,
			     "the writer ended while storing this line; it names nothing");
		return false;
	}
	if (!entry->size || entry->address + entry->size < entry->address) {
		check_report(check, CHECK_WARNING, "bad-size", entry->line,
			     "a size of 0x%" PRIx64 " covers no code", entry->size);
		return false;
	}
	if (entry->name[entry->name_length - 1] == '\r')
		check_report(check, CHECK_WARNING, "carriage-return", entry->line,
			     "the carriage return becomes part of the name");
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct map_entry *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(a->line, b->line);
}

/*
 * Reports addresses that have two different names. In the loop, `widest` is the entry that ends
 * last among the entries before `next`.
 */
static void check_overlaps(struct map_entry *entries, size_t count, struct check *check)
{
	qsort(entries, count, sizeof(*entries), compare_entries);
	for (const struct map_entry *widest = entries, *next = entries + 1; next < entries + count;
	     next++) {
		if (next->address < widest->address + widest->size &&
		    (next->name_length != widest->name_length ||
		     memcmp(next->name, widest->name, next->name_length) != 0))
			check_report(check, CHECK_WARNING, "overlap", MAX(next->line, widest->line),
				     "0x%" PRIx64 " is also named on line %" PRIu64
				     "; perf gives all its samples one of the names (a jitdump "
				     "tells them apart by time)",
				     next->address, MIN(next->line, widest->line));
		if (next->address + next->size > widest->address + widest->size)
			widest = next;
	}
}

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

int check_map(struct cursor *file, struct check *check)
{
	_cleanup_free_ struct map_entry *entries = NULL;
	size_t count = 0, capacity = 0;

	for (uint64_t number = 1; cursor_left(file); number++) {
		const uint8_t *start = file->data + file->offset;
		const uint8_t *newline = memchr(start, '\n', cursor_left(file));
		size_t length = newline ? (size_t)(newline - start) : cursor_left(file);
		struct cursor line = cursor_slice(file, length);
		struct map_entry entry = {.line = number};

		cursor_bytes(file, newline ? 1 : 0);
		if (!length || is_all_zeros(start, length))
			continue;
		if (memchr(start, 0, length)) {
			check_report(check, CHECK_WARNING, "zero-bytes", number,
				     "zero bytes in the line; perf drops or misreads it");
			continue;
		}
		if (!newline)
			check_report(check, CHECK_WARNING, "no-newline", number,
				     "no newline at the end; perf drops the last character");
		if (!check_line(line, check, &entry))
			continue;
		if (ARRAY_RESERVE(entries, capacity, count + 1) < 0)
			return -ENOMEM;
		entries[count++] = entry;
	}
	check->function_count = count;
	if (count)
		check_overlaps(entries, count, check);
	return 0;
}
