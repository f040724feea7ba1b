/*
 * Finds the sampled functions in a perf map, and dates them.
 *
 * Some runtimes write a line long after the code first ran, or only as they exit. So the first name
 * of an address counts from the birth of the process. A later name counts from the last checkpoint
 * at which the file did not have its line yet. But if both lines came between the same two
 * checkpoints, they may have been held back for any time. The later name then counts from when the
 * earlier one does, and is a guess until the line is seen.
 */
#include <errno.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "jit/files/map_reader.h"
#include "jit/naming/functions.h"

/* stdio writes a file in multiples of this. */
#define BLOCK_BYTES 4096

struct map_scan {
	struct functions *functions;
	struct open_source *source;
	uint64_t birth_ns;
	size_t checkpoint; /* the first that has the present line */
	/* The names so far. A value is an index into `functions` plus 1, since that array moves. */
	struct range_table named;
};

static struct code_function *function_of(const struct map_scan *scan, const struct range *range)
{
	return &scan->functions->items[(uintptr_t)range->value - 1];
}

/* Goes on to the checkpoint of the line at `offset`, and returns its time. */
static uint64_t find_seen_ns(struct map_scan *scan, size_t offset)
{
	const struct code_source *source = scan->source->source;

	for (; scan->checkpoint < source->checkpoint_count; scan->checkpoint++)
		if (source->checkpoints[scan->checkpoint].size > offset)
			return MAX(source->checkpoints[scan->checkpoint].time_ns, 1);
	return UINT64_MAX;
}

static void date_new_name(struct map_scan *scan, struct code_function *function)
{
	const struct map_checkpoint *checkpoints = scan->source->source->checkpoints;
	uint64_t start = function->address, end = start + function->size;

	for (const struct range *range;
	     start < end && (range = range_table_overlap(&scan->named, start, end));
	     start = range->end) {
		const struct code_function *earlier = function_of(scan, range);
		uint64_t time_ns = earlier->time_ns;

		if (earlier->seen_ns != function->seen_ns)
			time_ns = checkpoints[scan->checkpoint - 1].time_ns;
		function->time_ns = MAX(function->time_ns, time_ns);
	}
	function->certain_ns = function->seen_ns;
}

/* Any of the names may be of code that came after the fork, so none of them ever counts. */
static void drop_names(struct map_scan *scan, struct code_function *function)
{
	uint64_t start = function->address, end = start + function->size;

	for (const struct range *range;
	     start < end && (range = range_table_overlap(&scan->named, start, end));
	     start = range->end)
		function_of(scan, range)->time_ns = UINT64_MAX;
	function->time_ns = UINT64_MAX;
}

static int add_entry(struct map_scan *scan, const struct map_entry *entry, size_t offset)
{
	uint64_t end = entry->address + entry->size;
	const struct range *overlap = range_table_overlap(&scan->named, entry->address, end);
	struct code_function function = {
		.address = entry->address,
		.size = entry->size,
		.pid = scan->source->source->pid,
		.time_ns = scan->birth_ns,
		.seen_ns = find_seen_ns(scan, offset),
		.origin = scan->source,
		.offset = offset,
		.name_hash = XXH3_64bits(entry->name, entry->name_length),
	};

	if (overlap) {
		const struct code_function *earlier = function_of(scan, overlap);

		/* A runtime that lists all its code again repeats its lines. */
		if (overlap->start == entry->address && overlap->end == end &&
		    earlier->name_hash == function.name_hash)
			return 0;
		if (scan->source->source->is_undated)
			drop_names(scan, &function);
		else
			date_new_name(scan, &function);
	}
	if (functions_add(scan->functions, &function) < 0)
		return -ENOMEM;
	return range_table_set(&scan->named, entry->address, end, (void *)scan->functions->count);
}

/*
 * Whether the writer buffers its map, as Mono does, and did not write the rest. The last name is
 * then only a part of one. A map that merely lacks its last newline has some other size.
 */
static bool is_cut(const struct mapped_file *file)
{
	if (!file->size || file->size % BLOCK_BYTES)
		return false;

	char last = ((const char *)file->data)[file->size - 1];

	return last && last != '\n';
}

int functions_read_map(struct functions *functions, struct open_source *source,
		       const struct overview *overview)
{
	const struct perf_task *birth =
		forks_find(&overview->forks, source->source->pid, source->source->alive_ns);
	struct map_scan scan = {
		.functions = functions, .source = source, .birth_ns = birth ? birth->time_ns : 0};
	struct cursor file = mapped_file_cursor(&source->file);
	int r = 0;

	source->source->is_cut = is_cut(&source->file);
	while (r == 0 && cursor_left(&file)) {
		struct cursor line = map_next_line(&file);
		struct map_entry entry;

		if (source->source->is_cut && !cursor_left(&file))
			break;
		mapped_file_spend(&source->file, cursor_left(&line));
		if (map_parse_line(line, &entry) && entry.name_length &&
		    function_is_wanted(overview, entry.address, entry.size) &&
		    !memchr(entry.name, 0, entry.name_length))
			r = add_entry(&scan, &entry, line.offset);
	}
	range_table_deinit(&scan.named);
	return r;
}
