#include "source/kernel/open_capture.h"

#include <errno.h>

/*
 * Narrows a capture of a dump to the parts with the dump's name, if BPF could not. A runtime that
 * dumps in place may need the whole module; see narrow_to_part() in bpf/snapshot.h.
 */
static void narrow(struct open_capture *open, const struct capture *capture,
		   const struct mapping_record *record)
{
	if (!record->lacks_index || !capture->parts ||
	    (record->flags & SNAPSHOT_MAY_BE_RESET &&
	     module_dumps_in_place(capture->tracked->module)))
		return;

	struct extent own = namesakes_extent(part_index_find(capture->parts, record->name_hash));

	open->parts = (struct extent){MAX(capture->bias + own.start, capture->copied.start),
				      MIN(capture->bias + own.end, capture->copied.end)};
	open->is_narrowed = true;
}

void open_capture_init(struct open_capture *open, struct capture *capture,
		       const struct mapping_record *record)
{
	struct extent bulk = module_bulk(capture->tracked->module, capture->placement);

	/* From a dump on, each part has a baseline of its own, which is not packed. */
	if (record->flags & SNAPSHOT_HAS_OPENED_DUMP &&
	    module_dumps_parts(capture->tracked->module)) {
		capture->is_packed = false;
		bulk = (struct extent){0};
	}
	capture->copied = record->copied;
	capture->dump_flags = record->dump_flags;
	capture->list = record->list;
	*open = (struct open_capture){
		.bulk = {capture->bias + bulk.start, capture->bias + bulk.end}};
	narrow(open, capture, record);
}

/* Adds the part of a chunk, at the file's address `base`, that lies in the section. */
static int add_lines(struct snapshot *words, const struct section *section, uint64_t base,
		     uint64_t line_mask, const void *lines)
{
	static const uint8_t zeros[LINE_BYTES];
	const uint8_t *next = lines;
	int r = 0;

	if (line_mask == UINT64_MAX && base >= section->address &&
	    base + CHUNK_BYTES <= section->address + section->size)
		return snapshot_append_memory(words, base, next, CHUNK_BYTES, section->fill);
	for (uint64_t left = section->fill ? UINT64_MAX : line_mask; r == 0 && left;
	     left &= left - 1) {
		int line = __builtin_ctzll(left);
		uint64_t address = base + line * LINE_BYTES, start = MAX(address, section->address);
		uint64_t end = MIN(address + LINE_BYTES, section->address + section->size);
		const uint8_t *bytes = zeros;

		if (line_mask >> line & 1) {
			bytes = next;
			next += LINE_BYTES;
		}
		if (start < end)
			r = snapshot_append_memory(words, start, bytes + (start - address),
						   end - start, section->fill);
	}
	return r;
}

static bool overlaps(const struct section *section, uint64_t base)
{
	return base < section->address + section->size && base + CHUNK_BYTES > section->address;
}

/* Adds a chunk's counters to the capture's words. */
static int add_words(struct capture *capture, uint64_t address, uint64_t line_mask,
		     const void *lines)
{
	const struct placement *placement = capture->placement;
	uint64_t base = address - capture->bias;
	int r = 0;

	for (size_t i = 0; r == 0 && i < placement->section_count; i++)
		if (overlaps(&placement->sections[i], base))
			r = add_lines(&capture->words, &placement->sections[i], base, line_mask,
				      lines);
	return r;
}

static bool has_counters_in(const struct capture *capture, uint64_t address)
{
	for (size_t i = 0; i < capture->placement->section_count; i++)
		if (overlaps(&capture->placement->sections[i], address - capture->bias))
			return true;
	return false;
}

/* Whether a chunk is outside the parts of a narrowed capture, and has not its flags either. */
static bool is_left_out(const struct capture *capture, const struct open_capture *open,
			uint64_t address)
{
	uint64_t flags = capture->bias + capture->placement->stock.dump_flags;

	return open->is_narrowed && address != ALIGN_DOWN(flags, CHUNK_BYTES) &&
	       (address >= open->parts.end || address + CHUNK_BYTES <= open->parts.start);
}

static bool is_in_bulk(const struct open_capture *open, uint64_t address)
{
	return address >= open->bulk.start && address < open->bulk.end;
}

int open_capture_add_chunk(struct open_capture *open, struct capture *capture,
			   const struct chunk_record *record, struct packed_chunk **packed)
{
	bool is_wanted = !is_left_out(capture, open, record->address);
	bool is_bulk = is_in_bulk(open, record->address);

	if (!has_counters_in(capture, record->address))
		return 0;
	if (record->unreadable) {
		open->unreadable_chunks += is_wanted;
		return 0;
	}
	if (!*packed && (is_bulk || record->is_fingerprinted))
		*packed = packed_chunk_create(record->address, record->line_mask, record->lines);
	if (!is_wanted)
		return 0;
	if (is_bulk)
		return *packed ? packed_put(&capture->bulk, *packed) : -ENOMEM;
	return add_words(capture, record->address, record->line_mask, record->lines);
}

static int add_repeated(struct capture *capture, struct open_capture *open,
			struct packed_chunk *chunk)
{
	if (!chunk) {
		open->lacks_repeated = true;
		return 0;
	}
	if (is_in_bulk(open, chunk->address))
		return packed_put(&capture->bulk, chunk);

	uint64_t words[CHUNK_WORDS] = {0};

	packed_chunk_add_to(chunk, words);
	return add_words(capture, chunk->address, UINT64_MAX, words);
}

static int add_summed(struct capture *capture, struct open_capture *open, uint64_t address)
{
	if (!is_in_bulk(open, address)) {
		open->has_stray_sum = true;
		return 0;
	}

	_cleanup_(packed_chunk_release_p) struct packed_chunk *chunk =
		packed_chunk_create(address, 0, NULL);

	if (!chunk)
		return -ENOMEM;
	chunk->is_summed = capture->has_sums = true;
	return packed_put(&capture->bulk, chunk);
}

int open_capture_add_run(struct open_capture *open, struct capture *capture,
			 const struct run_record *record, const struct packed *mirror)
{
	uint64_t end = record->address + (uint64_t)record->count * CHUNK_BYTES;
	int r = 0;

	for (uint64_t at = record->address; r == 0 && at < end; at += CHUNK_BYTES) {
		if (is_left_out(capture, open, at) || !has_counters_in(capture, at))
			continue;
		if (record->kind == RUN_SUMMED)
			r = add_summed(capture, open, at);
		else
			r = add_repeated(capture, open, mirror ? packed_find(mirror, at) : NULL);
	}
	return r;
}
