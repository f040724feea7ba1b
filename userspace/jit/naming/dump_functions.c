/*
 * Finds the sampled functions in a jitdump.
 *
 * A move names the function only by the code index of an earlier load, which was passed over if the
 * function was not sampled at its first address. So a jitdump with a sampled move is read twice.
 */
#include <errno.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "jit/naming/functions.h"

/* How much of a jitdump, from its first lines on, decides whether its lines are shifted. */
#define SHIFT_EVIDENCE_BYTES (8 << 20)
#define NO_PROCESS INT32_MAX

/* A function at the address to which it was moved. */
struct pending_move {
	uint64_t index;
	struct code_function function; /* has `places` once its load is found */
};

struct dump_scan {
	struct functions *functions;
	struct open_source *source;
	const struct overview *overview;
	uint32_t own_pid; /* as the writer knows itself */
	struct pending_move *moves;
	size_t move_count;
	size_t move_capacity;
};

/* On perf's clock. */
static uint64_t time_of(const struct dump_scan *scan, const struct dump_record *record)
{
	int64_t offset_ns = scan->source->source->clock_offset_ns;

	if (offset_ns > 0 && record->prefix.time_ns < (uint64_t)offset_ns)
		return 0;
	return record->prefix.time_ns - offset_ns;
}

/* The pid that the recording has for the process of a record, or NO_PROCESS. */
static uint32_t recorded_pid(const struct dump_scan *scan, const struct dump_record *record,
			     uint32_t pid)
{
	const struct code_source *source = scan->source->source;

	/* The ancestor that writes the jitdump has compiled this for itself alone. */
	if (pid == scan->own_pid && source->fork_ns && time_of(scan, record) > source->fork_ns)
		return NO_PROCESS;
	return pid == scan->own_pid || (pid && pid == source->inner_pid) ? source->pid : pid;
}

static struct code_function place_function(struct dump_scan *scan, const struct dump_record *record,
					   uint32_t pid, uint64_t address)
{
	return (struct code_function){
		.address = address,
		.pid = recorded_pid(scan, record, pid),
		.time_ns = time_of(scan, record),
		.origin = scan->source,
		.offset = record->offset,
	};
}

static void take_content(struct code_function *function, const struct dump_load *load,
			 const struct dump_places *places)
{
	function->size = load->fields.code_size;
	function->places = *places;
	function->name_hash = XXH3_64bits(load->name, strlen(load->name));
	function->code_hash = XXH3_64bits(load->code, function->size);
}

static int add_load(struct dump_scan *scan, const struct dump_record *record,
		    const struct dump_places *places)
{
	struct dump_load load;

	scan->source->last_ns = MAX(scan->source->last_ns, time_of(scan, record));
	if (!dump_read_load(record->body, &load) ||
	    !function_is_wanted(scan->overview, load.fields.address, load.fields.code_size))
		return 0;

	struct code_function function =
		place_function(scan, record, load.fields.pid, load.fields.address);

	take_content(&function, &load, places);
	return functions_add(scan->functions, &function);
}

static int note_move(struct dump_scan *scan, struct dump_record *record)
{
	struct jitdump_move move;

	if (!cursor_copy(&record->body, &move, sizeof(move)) ||
	    !function_is_wanted(scan->overview, move.address, move.code_size))
		return 0;
	if (ARRAY_RESERVE(scan->moves, scan->move_capacity, scan->move_count + 1) < 0)
		return -ENOMEM;
	scan->moves[scan->move_count++] = (struct pending_move){
		move.index, place_function(scan, record, move.pid, move.address)};
	return 0;
}

static int compare_moves(const void *left, const void *right)
{
	const struct pending_move *a = left, *b = right;

	if (a->index != b->index)
		return COMPARE(a->index, b->index);
	return COMPARE(a->function.offset, b->function.offset);
}

/*
 * Gives the load to the first move of its index that follows it. If the index is used again before
 * that move, the later load takes its place. add_moves() hands it on to the other moves.
 */
static void bind_move(struct dump_scan *scan, const struct dump_record *record,
		      const struct dump_places *places)
{
	struct dump_load load;

	if (!dump_read_load(record->body, &load))
		return;

	struct pending_move key = {load.fields.index, {.offset = record->offset}};
	size_t at =
		array_count_up_to(&key, scan->moves, scan->move_count, sizeof(key), compare_moves);

	if (at < scan->move_count && scan->moves[at].index == key.index)
		take_content(&scan->moves[at].function, &load, places);
}

static int add_moves(struct dump_scan *scan)
{
	for (size_t i = 0; i < scan->move_count; i++) {
		struct code_function *function = &scan->moves[i].function;

		if (!function->places.load && i &&
		    scan->moves[i - 1].index == scan->moves[i].index) {
			const struct code_function *earlier = &scan->moves[i - 1].function;

			function->size = earlier->size;
			function->places = earlier->places;
			function->name_hash = earlier->name_hash;
			function->code_hash = earlier->code_hash;
		}
		if (function->places.load &&
		    function_is_wanted(scan->overview, function->address, function->size) &&
		    functions_add(scan->functions, function) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* A writer that sets room aside leaves zeros after its last record. */
static bool ends_within_record(struct cursor rest)
{
	struct dump_record record;

	return cursor_copy(&rest, &record.prefix, sizeof(record.prefix)) &&
	       record.prefix.size > sizeof(record.prefix);
}

/* Returns the offset of the first record of lines, 0 if there is none, or -ENOMEM. */
static ssize_t scan_records(struct dump_scan *scan, struct cursor records, bool binds_moves)
{
	struct dump_places places = {0};
	struct dump_record record;
	size_t first_lines = 0;
	int r = 0;

	while (r == 0 && dump_read_record(&records, &record)) {
		mapped_file_spend(&scan->source->file, record.prefix.size);
		dump_places_note(&places, &record);
		if (!first_lines)
			first_lines = places.lines;
		if (record.prefix.type == JITDUMP_MOVE && !binds_moves)
			r = note_move(scan, &record);
		if (record.prefix.type != JITDUMP_LOAD)
			continue;
		if (binds_moves)
			bind_move(scan, &record, &places);
		else
			r = add_load(scan, &record, &places);
		places = (struct dump_places){0};
	}
	scan->source->source->is_cut = ends_within_record(records);
	return r < 0 ? r : (ssize_t)first_lines;
}

static int scan_dump(struct dump_scan *scan, struct cursor records)
{
	ssize_t first_lines = scan_records(scan, records, false);

	if (first_lines < 0)
		return -ENOMEM;
	if (first_lines) {
		struct cursor evidence = records;

		cursor_seek(&evidence, first_lines);
		evidence.end = MIN(evidence.end, (size_t)first_lines + SHIFT_EVIDENCE_BYTES);
		if (dump_lines_are_shifted(evidence))
			scan->source->line_shift = JITDUMP_LINE_SHIFT;
	}
	if (!scan->move_count)
		return 0;
	qsort(scan->moves, scan->move_count, sizeof(*scan->moves), compare_moves);
	scan_records(scan, records, true);
	return add_moves(scan);
}

int functions_read_dump(struct functions *functions, struct open_source *source,
			const struct overview *overview, struct error *error)
{
	struct dump_scan scan = {
		.functions = functions,
		.source = source,
		.overview = overview,
		.own_pid = dump_path_pid(source->source->origin),
	};
	struct cursor records = mapped_file_cursor(&source->file);
	struct jitdump_header header;

	/* A writer that buffers its output leaves nothing when it is killed early. */
	if (!cursor_left(&records)) {
		source->source->is_cut = true;
		return 0;
	}

	int r = dump_read_header(&records, &header, error);

	if (r < 0)
		return r;
	if (header.flags & JITDUMP_FLAG_ARCH_TIMESTAMP)
		return error_set(error, -EBADMSG,
				 "its times are CPU cycles, not CLOCK_MONOTONIC's");
	r = scan_dump(&scan, records);
	free(scan.moves);
	return r;
}
