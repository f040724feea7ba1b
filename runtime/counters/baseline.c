#include "counters/baseline.h"

#include "counters/hub.h"
#include "counters/sys.h"

/* Counters are tested for zero a line of 64 bytes at a time. */
#define LINE_WORDS 8
/* Once the output is this long, its pages are allocated ahead, in batches of this size. */
#define BATCH_BYTES 65536UL

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

/* Merges this process's counters into the baseline that it inherited. */
struct baseline_merger {
	/* The output buffer: its start, its next free word, and its end. */
	struct protocol_word *first, *next, *end;
	/* The inherited words that have not been merged yet. */
	const struct protocol_word *inherited, *inherited_end;
};

size_t profkeep_baseline_max_bytes(const struct region *region)
{
	for (size_t i = 0; i < region->span_count; i++)
		if (region->spans[i].has_baseline)
			return region->spans[i].size / 8 * sizeof(struct protocol_word);
	return 0;
}

static void put(struct baseline_merger *merger, struct protocol_word word)
{
	/* Inherited words that the program has put out of order must not overrun the buffer. */
	if (merger->next == merger->end)
		return;
	/* One call is much cheaper than a fault for each page. A failure only costs time. */
	if ((uintptr_t)merger->next % BATCH_BYTES == 0 &&
	    (size_t)(merger->next - merger->first) * sizeof(word) >= BATCH_BYTES)
		sys(madvise, merger->next,
		    smaller(BATCH_BYTES, (merger->end - merger->next) * sizeof(word)),
		    MADV_POPULATE_WRITE);
	*merger->next++ = word;
}

static void put_inherited_below(struct baseline_merger *merger, uint64_t address)
{
	while (merger->inherited < merger->inherited_end && merger->inherited->address < address)
		put(merger, *merger->inherited++);
}

/* Merges `count` counters, the first of which has `address` in the ELF file. */
static void put_counters(struct baseline_merger *merger, const uint64_t *counters, size_t count,
			 uint64_t address)
{
	for (size_t line = 0; line < count; line += LINE_WORDS) {
		size_t end = smaller(line + LINE_WORDS, count);
		const uint64_t *at = counters + line;

		if (end - line == LINE_WORDS &&
		    !(at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7]))
			continue;
		for (size_t i = line; i < end; i++) {
			struct protocol_word word = {
				address + i * 8, __atomic_load_n(&counters[i], __ATOMIC_RELAXED)};

			if (!word.value)
				continue;
			put_inherited_below(merger, word.address);
			if (merger->inherited < merger->inherited_end &&
			    merger->inherited->address == word.address)
				word.value += merger->inherited++->value;
			put(merger, word);
		}
	}
}

/* Reading a page of a memfd allocates it, so only the pages in memory are read. */
static void put_touched_pages(struct baseline_merger *merger, const struct region_span *span,
			      size_t page_size, uint64_t address)
{
	unsigned char *resident = (unsigned char *)profkeep_hub()->scratch;
	char *start = span->start;
	bool is_known = false;

	for (size_t at = 0; at < span->size; at += page_size) {
		size_t page = at / page_size % HUB_SCRATCH_BYTES, left = span->size - at;

		if (!page)
			is_known = sys(mincore, start + at,
				       smaller(left, HUB_SCRATCH_BYTES * page_size), resident) == 0;
		if (!is_known || (resident[page] & 1))
			put_counters(merger, (uint64_t *)(start + at), smaller(left, page_size) / 8,
				     address + at);
	}
}

size_t profkeep_baseline_take(const struct region *region, struct protocol_word *words)
{
	const struct protocol_message *message = &region->message;
	const struct protocol_word *inherited =
		(void *)((char *)region->header + message->baseline_offset);
	/* With `holds_baseline`, the counters already include the inherited words. */
	struct baseline_merger merger = {
		.first = words,
		.next = words,
		.end = words + profkeep_baseline_max_bytes(region) / sizeof(*words),
		.inherited = inherited,
		.inherited_end = inherited + (region->holds_baseline ? 0 : message->baseline_count),
	};

	for (size_t i = 0; i < region->span_count; i++) {
		const struct region_span *span = &region->spans[i];
		uint64_t address = message->spans[i].address;

		if (span->has_baseline && span->is_shadow)
			put_counters(&merger, span->shadow, span->size / 8, address);
		else if (span->has_baseline)
			put_touched_pages(&merger, span, region->page_size, address);
	}
	put_inherited_below(&merger, UINT64_MAX);
	return merger.next - words;
}
