/*
 * Follows a jitdump as `perf inject` does, with the same state from record to record.
 *
 * A "load" record describes one function. Records of lines and of unwind tables come before the
 * load that they belong to, so they wait in struct checker until it arrives.
 */
#include <errno.h>
#include <inttypes.h>
#include <search.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "jit/files/check.h"
#include "jit/files/dump_reader.h"

/* A time above this is from the real-time clock: no machine has been up for so long. */
#define MAX_UPTIME_NS (25 * 365 * 86400 * NS_PER_S)
#define MAX_PID (1 << 22)

struct loaded_function {
	struct {
		uint64_t pid;
		uint64_t index;
	} key;
	uint64_t address;
	uint64_t size;
	size_t offset;
	size_t covered_at; /* the offset of a load whose unwind table lies over this code, or 0 */
	/* The function is in checker->mapped. */
	bool is_mapped;
	UT_hash_handle hh;
};

struct checker {
	struct check *check;
	struct jitdump_header header;
	bool lines_are_shifted;
	struct loaded_function *functions;
	void *mapped; /* a tsearch() tree of the functions that nothing has replaced */
	/* The lines and the unwind table that wait for the next load. An offset of 0 means none. */
	struct dump_record lines;
	uint64_t mapped_size;
	size_t unwinding_offset;
};

#define NOTE(kind, place, ...) check_report(checker->check, CHECK_NOTE, kind, place, __VA_ARGS__)
#define WARN(kind, place, ...) check_report(checker->check, CHECK_WARNING, kind, place, __VA_ARGS__)
#define FAIL(kind, place, ...) check_report(checker->check, CHECK_ERROR, kind, place, __VA_ARGS__)

/* Orders functions by process and address. Functions that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct loaded_function *a = left, *b = right;

	if (a->key.pid != b->key.pid)
		return COMPARE(a->key.pid, b->key.pid);
	if (a->address + a->size <= b->address)
		return -1;
	return b->address + b->size <= a->address;
}

static struct loaded_function *find_function(struct checker *checker, uint32_t pid, uint64_t index)
{
	struct loaded_function wanted, *function;

	memset(&wanted.key, 0, sizeof(wanted.key));
	wanted.key.pid = pid;
	wanted.key.index = index;
	HASH_FIND(hh, checker->functions, &wanted.key, sizeof(wanted.key), function);
	return function;
}

static void unmap(struct checker *checker, struct loaded_function *function)
{
	if (function->is_mapped)
		tdelete(function, &checker->mapped, compare_ranges);
	function->is_mapped = false;
	function->covered_at = 0;
}

static bool is_valid_range(uint64_t address, uint64_t size)
{
	return address + size > address;
}

/* Adds the function to checker->mapped, and removes every function that it overlaps. */
static int map(struct checker *checker, struct loaded_function *function)
{
	while (!function->is_mapped && is_valid_range(function->address, function->size)) {
		struct loaded_function **found =
			tsearch(function, &checker->mapped, compare_ranges);

		if (!found)
			return -ENOMEM;
		if (*found == function)
			function->is_mapped = true;
		else
			unmap(checker, *found);
	}
	return 0;
}

static void check_origin(struct checker *checker, const struct dump_record *record, uint32_t pid,
			 uint32_t tid)
{
	uint64_t time_ns = record->prefix.time_ns;

	if (!time_ns ||
	    (time_ns > MAX_UPTIME_NS && !(checker->header.flags & JITDUMP_FLAG_ARCH_TIMESTAMP)))
		WARN("clock", record->offset,
		     "the time %" PRIu64 " is not CLOCK_MONOTONIC's; perf will match no samples",
		     time_ns);
	if (!pid || !tid || pid > MAX_PID)
		WARN("thread", record->offset,
		     "pid %u, tid %u are not the kernel's ids; perf will match no samples", pid,
		     tid);
	else if (tid > MAX_PID)
		NOTE("foreign-thread", record->offset,
		     "tid %u is not the kernel's; perf goes by the pid", tid);
}

static void check_lines(struct checker *checker, const struct jitdump_load *load)
{
	struct cursor body = checker->lines.body;
	uint64_t shift = checker->lines_are_shifted ? JITDUMP_LINE_SHIFT : 0, last = 0;
	size_t place = checker->lines.offset;
	struct jitdump_lines lines;
	struct jitdump_line line;

	cursor_copy(&body, &lines, sizeof(lines));
	if (lines.address != load->address) {
		WARN("stray-lines", place,
		     "lines for 0x%" PRIx64 " go to the next load, which is at 0x%" PRIx64,
		     lines.address, load->address);
		return;
	}
	if (shift)
		WARN("shifted-lines", place,
		     "0x%x is added to each line's address, so lines show %d bytes late "
		     "(`profkeep perf` takes it off)",
		     JITDUMP_LINE_SHIFT, JITDUMP_LINE_SHIFT);
	for (uint64_t i = 0; i < lines.count; i++) {
		size_t entry = body.offset;
		const char *file = dump_read_line(&body, &line);
		uint64_t offset = line.address - shift - load->address;

		if (!file) {
			FAIL("line-count", place,
			     "only %" PRIu64 " of %" PRIu64
			     " lines fit; perf reads past the record",
			     i, lines.count);
			return;
		}
		if (!strcmp(file, "\xff"))
			WARN("same-file", entry,
			     "perf takes the 0xff for \"same file\" as a name; repeat the name");
		if (i == 0 && dump_line_leads(offset)) {
			NOTE("early-line", entry,
			     "the first line is before its code; it holds from the code's start");
			offset = 0;
		}
		if (offset > load->code_size)
			WARN("line-outside", entry, "a line at 0x%" PRIx64 " is outside its code",
			     line.address);
		else if (offset < last)
			WARN("line-order", entry, "a line's address is below the one before");
		last = offset;
	}
	if (last < load->code_size)
		NOTE("no-end-line", place,
		     "no entry at the code's end, so the last line covers nothing");
}

static void check_load_content(struct checker *checker, struct dump_record *record,
			       const struct jitdump_load *load)
{
	struct cursor *body = &record->body;
	const char *name = cursor_string(body);

	if (body->failed || load->code_size > cursor_left(body)) {
		FAIL("load-size", record->offset,
		     "a name and %" PRIu64 " bytes of code do not fit in a record of %u",
		     load->code_size, record->prefix.size);
		return;
	}
	if (!name[0] || !is_valid_range(load->address, load->code_size))
		WARN("empty-load", record->offset, "a function with no %s",
		     name[0] ? "code" : "name");
	while (cursor_left(body) > load->code_size) {
		if (cursor_u8(body)) {
			WARN("padding", record->offset,
			     "%.80s: perf takes the code from the record's end; pad before the "
			     "code, not after",
			     name);
			break;
		}
	}
}

/*
 * perf maps a function's unwind table right after its code, where the table hides other code. This
 * sets `covered_at` in a function that lies there.
 */
static void note_covered(struct checker *checker, const struct loaded_function *function)
{
	struct loaded_function table = {.key = function->key,
					.address = function->address + function->size,
					.size = -function->size % 8 + checker->mapped_size};

	if (!checker->mapped_size || !is_valid_range(table.address, table.size))
		return;

	struct loaded_function **found = tfind(&table, &checker->mapped, compare_ranges);

	if (found)
		(*found)->covered_at = function->offset;
}

static int check_load(struct checker *checker, struct dump_record *record)
{
	struct loaded_function *function;
	struct jitdump_load load;

	if (!cursor_copy(&record->body, &load, sizeof(load)))
		return 0;
	checker->check->function_count++;
	check_origin(checker, record, load.pid, load.tid);
	if (checker->lines.offset)
		check_lines(checker, &load);
	check_load_content(checker, record, &load);
	record->body.failed = false;

	function = find_function(checker, load.pid, load.index);
	if (function) {
		WARN("index", record->offset,
		     "code index %" PRIu64 " was used at offset %zu; both get this name",
		     load.index, function->offset);
		unmap(checker, function);
	} else {
		function = calloc(1, sizeof(*function));
		if (!function)
			return -ENOMEM;
		function->key.pid = load.pid;
		function->key.index = load.index;
		function->offset = record->offset;
		HASH_ADD(hh, checker->functions, key, sizeof(function->key), function);
		if (HASH_ADD_FAILED(function)) {
			free(function);
			return -ENOMEM;
		}
	}
	function->address = load.address;
	function->size = load.code_size;
	note_covered(checker, function);
	checker->lines.offset = checker->unwinding_offset = checker->mapped_size = 0;
	return map(checker, function);
}

static int check_move(struct checker *checker, struct dump_record *record)
{
	struct loaded_function *function;
	struct jitdump_move move;

	if (!cursor_copy(&record->body, &move, sizeof(move)))
		return 0;
	check_origin(checker, record, move.pid, move.tid);
	function = find_function(checker, move.pid, move.index);
	if (!function) {
		WARN("move-index", record->offset,
		     "a move of code index %" PRIu64 ", which no load has; it gets no name",
		     move.index);
		return 0;
	}
	if (move.code_size != function->size)
		WARN("move-size", record->offset,
		     "a move of %" PRIu64 " bytes; the load has %" PRIu64, move.code_size,
		     function->size);
	unmap(checker, function);
	function->address = move.address;
	return map(checker, function);
}

static void take_lines(struct checker *checker, struct dump_record *record)
{
	struct dump_record whole = *record;
	struct jitdump_lines lines;

	cursor_copy(&record->body, &lines, sizeof(lines));
	if (checker->lines.offset)
		WARN("unused-lines", checker->lines.offset,
		     "these lines are replaced by others before any load");
	checker->lines = lines.count ? whole : (struct dump_record){0};
}

/* An .eh_frame_hdr starts with version 1 and the usual pointer encoding. An .eh_frame does not. */
static bool starts_with_frame_header(struct cursor data)
{
	return cursor_u16(&data) == 0x1b01;
}

static void check_unwinding(struct checker *checker, struct dump_record *record)
{
	struct jitdump_unwinding unwinding;

	if (!cursor_copy(&record->body, &unwinding, sizeof(unwinding)))
		return;
	checker->mapped_size = unwinding.mapped_size;
	checker->unwinding_offset = record->offset;
	if (unwinding.size > cursor_left(&record->body) || unwinding.header_size > unwinding.size)
		FAIL("unwind-size", record->offset,
		     "the unwinding sizes do not fit; perf reads past the record");
	else if (unwinding.size == unwinding.header_size)
		return; /* a header alone asks perf to follow frame pointers */
	else if (!unwinding.header_size)
		WARN("unwind-header", record->offset,
		     "no .eh_frame_hdr; perf cannot search the table, and gives it to later loads "
		     "too");
	else if (starts_with_frame_header(record->body))
		WARN("unwind-order", record->offset,
		     "perf wants .eh_frame first and .eh_frame_hdr after it");
	else if (unwinding.mapped_size < unwinding.size)
		NOTE("unwind-unmapped", record->offset,
		     "the table is not mapped after the code; perf's libunwind stops at this "
		     "function");
}

static int check_record(struct checker *checker, struct dump_record *record)
{
	int r = 0;

	if (record->prefix.type == JITDUMP_LOAD)
		r = check_load(checker, record);
	else if (record->prefix.type == JITDUMP_MOVE)
		r = check_move(checker, record);
	else if (record->prefix.type == JITDUMP_LINES)
		take_lines(checker, record);
	else if (record->prefix.type == JITDUMP_UNWINDING)
		check_unwinding(checker, record);
	else if (record->prefix.type == JITDUMP_INLINES)
		NOTE("inlines", record->offset, "only `profkeep perf` shows these inlined calls");
	else if (record->prefix.type != JITDUMP_CLOSE)
		NOTE("unknown-record", record->offset, "perf skips records of type %u",
		     record->prefix.type);
	if (record->body.failed)
		FAIL("short-record", record->offset,
		     "%u bytes are too few for a record of type %u; perf reads past it",
		     record->prefix.size, record->prefix.type);
	return r;
}

/* `rest` starts where perf stops reading. Reports why it stops, unless only zeros follow. */
static void check_end(struct checker *checker, struct cursor rest)
{
	size_t place = rest.offset, left = cursor_left(&rest);
	struct jitdump_prefix prefix;

	while (left && !rest.data[place + left - 1])
		left--;
	if (!left)
		return;
	if (!cursor_copy(&rest, &prefix, sizeof(prefix)) || prefix.size > sizeof(prefix))
		NOTE("cut", place,
		     "a record runs past the end of the file; perf keeps those before it");
	else if (!prefix.size && prefix.type <= JITDUMP_UNWINDING &&
		 (prefix.time_ns || left <= sizeof(prefix)))
		NOTE("unfinished", place,
		     "the writer ended while storing a record; perf keeps those before it");
	else if (!prefix.size)
		FAIL("hole", place, "perf stops at these zeros, and misses the %zu bytes from here",
		     left);
	else if (prefix.type != JITDUMP_CLOSE || prefix.size != sizeof(prefix))
		FAIL("record-size", place,
		     "perf stops at a record size of %u, and misses the %zu bytes from here",
		     prefix.size, left);
	else if (left > sizeof(prefix))
		FAIL("close", place,
		     "perf stops at this close record, and misses the %zu bytes after",
		     left - sizeof(prefix));
}

/* Reports the problems that show only once all the records have been read. */
static void check_leftovers(struct checker *checker)
{
	size_t place = checker->lines.offset ? checker->lines.offset : checker->unwinding_offset;

	if (place)
		NOTE("no-load", place, "no load follows these lines or unwind tables");
	for (struct loaded_function *next = checker->functions; next; next = next->hh.next)
		if (next->covered_at)
			WARN("unwind-overlap", next->covered_at,
			     "the unwind table is mapped over the code loaded at offset %zu, which "
			     "loses its name if it still runs",
			     next->offset);
}

int check_dump(struct cursor *file, struct check *check)
{
	struct checker state = {.check = check}, *checker = &state;
	struct dump_record record;
	struct error error;
	int r = 0;

	if (dump_read_header(file, &state.header, &error) < 0) {
		FAIL("header", 0, "%s; `perf inject` fails or reads nothing", error.text);
		return 0;
	}
	if (!dump_path_pid(file->name))
		NOTE("file-name", 0, "perf reads a jitdump only under the name jit-PID.dump");
	if (state.header.flags & JITDUMP_FLAG_ARCH_TIMESTAMP)
		NOTE("cycle-clock", 0,
		     "times are CPU cycles; `perf inject` fails if the recording cannot convert "
		     "them");
	state.lines_are_shifted = dump_lines_are_shifted(*file);
	while (!r && dump_read_record(file, &record))
		r = check_record(checker, &record);
	check_end(checker, *file);
	check_leftovers(checker);

	struct loaded_function *function = state.functions;

	HASH_CLEAR(hh, state.functions);
	while (function) {
		struct loaded_function *next = function->hh.next;

		unmap(checker, function);
		free(function);
		function = next;
	}
	return r;
}
