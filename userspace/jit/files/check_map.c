/* Reads a perf map as perf does, which takes the last byte of each line for a newline. */
#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "jit/files/check.h"
#include "jit/files/map_reader.h"

#define MIN_NAME_LENGTH 3

struct numbered_entry {
	struct map_entry entry;
	uint64_t line;
};

/* Fills in `entry`. True if perf makes a symbol of the line. */
static bool check_line(struct cursor line, struct check *check, uint64_t number,
		       struct map_entry *entry)
{
	if (!map_parse_line(line, entry)) {
		check_report(check, CHECK_WARNING, "bad-line", number,
			     "not \"ADDRESS SIZE NAME\" with hexadecimal numbers; perf drops or "
			     "misreads it (a newline in the name before?)");
		return false;
	}
	if (entry->name_length < MIN_NAME_LENGTH) {
		check_report(check, CHECK_WARNING, "short-name", number,
			     "perf drops names of under %d characters", MIN_NAME_LENGTH);
		return false;
	}
	if (!entry->size && !entry->address) {
		check_report(check, CHECK_NOTE, "unfinished", number,
			     "the writer ended while storing this line; it names nothing");
		return false;
	}
	if (!entry->size || entry->address + entry->size < entry->address) {
		check_report(check, CHECK_WARNING, "bad-size", number,
			     "a size of 0x%" PRIx64 " covers no code", entry->size);
		return false;
	}
	if (entry->name[entry->name_length - 1] == '\r')
		check_report(check, CHECK_WARNING, "carriage-return", number,
			     "the carriage return becomes part of the name");
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct numbered_entry *a = left, *b = right;

	if (a->entry.address != b->entry.address)
		return COMPARE(a->entry.address, b->entry.address);
	return COMPARE(a->line, b->line);
}

/*
 * Reports addresses that have two different names. In the loop, `widest` is the entry that ends
 * last among the entries before `next`.
 */
static void check_overlaps(struct numbered_entry *entries, size_t count, struct check *check)
{
	qsort(entries, count, sizeof(*entries), compare_entries);
	for (const struct numbered_entry *widest = entries, *next = entries + 1;
	     next < entries + count; next++) {
		if (next->entry.address < widest->entry.address + widest->entry.size &&
		    (next->entry.name_length != widest->entry.name_length ||
		     memcmp(next->entry.name, widest->entry.name, next->entry.name_length) != 0))
			check_report(check, CHECK_WARNING, "overlap", MAX(next->line, widest->line),
				     "0x%" PRIx64 " is also named on line %" PRIu64
				     "; perf gives all its samples one of the names (a jitdump "
				     "tells them apart by time)",
				     next->entry.address, MIN(next->line, widest->line));
		if (next->entry.address + next->entry.size >
		    widest->entry.address + widest->entry.size)
			widest = next;
	}
}

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

int check_map(struct cursor *file, struct check *check)
{
	_cleanup_free_ struct numbered_entry *entries = NULL;
	size_t count = 0, capacity = 0;

	for (uint64_t number = 1; cursor_left(file); number++) {
		struct cursor line = map_next_line(file);
		const uint8_t *start = line.data + line.offset;
		size_t length = cursor_left(&line);
		struct map_entry entry;

		if (!length || is_all_zeros(start, length))
			continue;
		if (memchr(start, 0, length)) {
			check_report(check, CHECK_WARNING, "zero-bytes", number,
				     "zero bytes in the line; perf drops or misreads it");
			continue;
		}
		if (line.end == file->end)
			check_report(check, CHECK_WARNING, "no-newline", number,
				     "no newline at the end; perf drops the last character");
		if (!check_line(line, check, number, &entry))
			continue;
		if (ARRAY_RESERVE(entries, capacity, count + 1) < 0)
			return -ENOMEM;
		entries[count++] = (struct numbered_entry){entry, number};
	}
	check->function_count = count;
	if (count)
		check_overlaps(entries, count, check);
	return 0;
}
