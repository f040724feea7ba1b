#include "toolchain/llvm/line_counts.h"

#include <errno.h>

#include "base/array.h"

/* Below this many regions, merging equal regions early would save too little memory. */
#define MIN_REGIONS_TO_COMBINE (1 << 16)

/* Text from one position up to the next segment, all of which has one count. */
struct text_segment {
	uint64_t count;
	bool has_count; /* false between functions, and in skipped text */
	bool is_entry;	/* a region other than a gap starts here */
	bool is_gap;
	/* Those of its region, by rising line. Each holds the sum of itself and the earlier ones.
	 */
	const struct llvm_line_change *changes;
	size_t change_count;
};

/*
 * The line that the sweep has reached, and what is known so far from the segments that start on it.
 */
struct line_state {
	uint32_t number;
	struct text_segment reaching_in; /* the last segment of the lines before */
	/*
	 * The highest count of a region that starts on this line, and whether any such region does.
	 */
	uint64_t largest_entry;
	bool has_entry;
	/* The line's first segment begins skipped text, such as a comment. */
	bool starts_skipped;
};

struct sweep {
	const struct llvm_line_output *output;
	const struct llvm_line_counts *lines;
	const struct llvm_counted_region *regions;
	/*
	 * The regions that have begun and not ended, as indexes in `regions`. They are kept in two
	 * ways: `heap` gives the region that ends first, and `stack` the one that began last.
	 */
	uint32_t *heap;
	size_t heap_size;
	uint32_t *stack; /* may also hold regions that have ended */
	size_t stack_size;
	bool has_segment;
	struct text_segment last_segment;
	struct line_state line;
	int failure; /* the first error, which ends the sweep */
};

void llvm_line_counts_deinit(struct llvm_line_counts *lines)
{
	free(lines->regions);
	free(lines->changes);
	*lines = (struct llvm_line_counts){0};
}

/* Puts each region before those that it contains. */
static int compare_regions(const void *left, const void *right)
{
	const struct llvm_counted_region *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->end != b->end)
		return COMPARE(b->end, a->end);
	return COMPARE(a->kind, b->kind);
}

/*
 * Sorts the regions, and leaves one for each extent. Among regions of one extent, only those of the
 * kind that sorts first are added up. The reason is that a macro that is nothing but another macro
 * has both a code region and an expansion, and the two count the same executions.
 */
static void combine(struct llvm_line_counts *lines)
{
	struct llvm_counted_region *kept = lines->regions;

	qsort(lines->regions, lines->count, sizeof(*lines->regions), compare_regions);
	for (size_t i = 1; i < lines->count; i++) {
		const struct llvm_counted_region *region = &lines->regions[i];

		if (region->start != kept->start || region->end != kept->end)
			*++kept = *region;
		else if (region->kind == kept->kind)
			kept->count = llvm_add_counts(kept->count, region->count);
	}
	lines->count = kept + 1 - lines->regions;
}

int llvm_line_counts_add(struct llvm_line_counts *lines, struct llvm_counted_region region)
{
	if (lines->count == lines->capacity) {
		/* A header's regions come again with each use of a macro or a template. */
		if (lines->count >= MIN_REGIONS_TO_COMBINE)
			combine(lines);
		if (ARRAY_RESERVE(lines->regions, lines->capacity, 2 * lines->count + 1) < 0)
			return -ENOMEM;
	}
	lines->regions[lines->count++] = region;
	return 0;
}

int llvm_line_counts_change(struct llvm_line_counts *lines, struct llvm_line_change change)
{
	if (ARRAY_RESERVE(lines->changes, lines->change_capacity, lines->change_count + 1) < 0)
		return -ENOMEM;
	lines->changes[lines->change_count++] = change;
	return 0;
}

static int compare_changes(const void *left, const void *right)
{
	const struct llvm_line_change *a = left, *b = right;
	int order = compare_regions(&a->region, &b->region);

	return order ? order : COMPARE(a->line, b->line);
}

static void accumulate_changes(struct llvm_line_counts *lines)
{
	struct llvm_line_change *changes = lines->changes;

	if (lines->change_count)
		qsort(changes, lines->change_count, sizeof(*changes), compare_changes);
	for (size_t i = 1; i < lines->change_count; i++)
		if (compare_regions(&changes[i - 1].region, &changes[i].region) == 0)
			changes[i].region.count += changes[i - 1].region.count;
}

/* How many of the sorted changes come before `line` of `region`, or are on that line. */
static size_t count_changes_until(const struct llvm_line_change *changes, size_t count,
				  const struct llvm_counted_region *region, uint32_t line)
{
	struct llvm_line_change wanted = {*region, line};
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_changes(&changes[middle], &wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void find_changes(const struct llvm_line_counts *lines,
			 const struct llvm_counted_region *region, struct text_segment *segment)
{
	size_t first = count_changes_until(lines->changes, lines->change_count, region, 0);
	size_t end = count_changes_until(lines->changes, lines->change_count, region, UINT32_MAX);

	segment->changes = first < end ? lines->changes + first : NULL;
	segment->change_count = end - first;
}

static uint64_t count_at(const struct text_segment *segment, uint32_t line)
{
	if (!segment->changes)
		return segment->count;

	size_t passed = count_changes_until(segment->changes, segment->change_count,
					    &segment->changes->region, line);
	int64_t count = segment->count + (passed ? segment->changes[passed - 1].region.count : 0);

	return MAX(count, 0);
}

/* Gives the sink `number` lines from `first` on, with the segment's count but at least `least`. */
static void emit_lines(struct sweep *sweep, uint32_t first, uint32_t number,
		       const struct text_segment *segment, uint64_t least)
{
	const struct llvm_line_output *output = sweep->output;
	struct coverage_item item = {0};

	if (number > *output->lines_left) {
		sweep->failure = -EFBIG;
		return;
	}
	*output->lines_left -= number;
	for (item.line = first; item.line - first < number && !sweep->failure; item.line++) {
		uint64_t count = count_at(segment, item.line);

		item.count = MIN(MAX(count, least), output->max_count);
		if (item.line)
			sweep->failure = output->sink->add_item(output->sink, output->file,
								COVERAGE_LINE, &item);
	}
}

static void finish_line(struct sweep *sweep)
{
	const struct line_state *line = &sweep->line;

	if (line->has_entry || (line->reaching_in.has_count && !line->starts_skipped))
		emit_lines(sweep, line->number, 1, &line->reaching_in, line->largest_entry);
}

/*
 * Starts a segment at `position`. When that is on a new line, it first emits the previous line, and
 * the lines in between, on which no segment starts.
 */
static void add_segment(struct sweep *sweep, uint64_t position, struct text_segment segment)
{
	struct line_state *line = &sweep->line;
	uint32_t number = LLVM_LINE(position);

	if (!sweep->has_segment || number != line->number) {
		finish_line(sweep);
		if (sweep->last_segment.has_count)
			emit_lines(sweep, line->number + 1, number - line->number - 1,
				   &sweep->last_segment, 0);
		*line = (struct line_state){
			.number = number,
			.reaching_in = sweep->last_segment,
			.starts_skipped = segment.is_entry && !segment.has_count,
		};
	}
	if (segment.is_entry && segment.has_count) {
		line->has_entry = true;
		if (!segment.is_gap)
			line->largest_entry = MAX(line->largest_entry, count_at(&segment, number));
	}
	sweep->last_segment = segment;
	sweep->has_segment = true;
}

/* Gives the text from `position` on the count of `region`, unless that would change nothing. */
static void switch_to(struct sweep *sweep, uint64_t position,
		      const struct llvm_counted_region *region, bool is_entry)
{
	const struct text_segment *last = &sweep->last_segment;
	struct text_segment segment = {.is_entry = is_entry};

	if (region->kind != LLVM_REGION_SKIPPED) {
		segment.has_count = true;
		segment.count = region->count;
		segment.is_gap = region->kind == LLVM_REGION_GAP;
		find_changes(sweep->lines, region, &segment);
	}
	if (sweep->has_segment && !is_entry && !last->is_entry &&
	    last->has_count == segment.has_count && last->count == segment.count &&
	    last->changes == segment.changes)
		return;
	add_segment(sweep, position, segment);
}

/* The heap's order. Of two regions that end together, the inner one is on top. */
static bool ends_first(const struct sweep *sweep, uint32_t a, uint32_t b)
{
	if (sweep->regions[a].end != sweep->regions[b].end)
		return sweep->regions[a].end < sweep->regions[b].end;
	return a > b;
}

static void open_region(struct sweep *sweep, uint32_t region)
{
	size_t at = sweep->heap_size++;

	for (; at && ends_first(sweep, region, sweep->heap[(at - 1) / 2]); at = (at - 1) / 2)
		sweep->heap[at] = sweep->heap[(at - 1) / 2];
	sweep->heap[at] = region;
	sweep->stack[sweep->stack_size++] = region;
}

static void pop_heap(struct sweep *sweep)
{
	uint32_t moved = sweep->heap[--sweep->heap_size];
	size_t at = 0;

	for (size_t child = 1; child < sweep->heap_size; child = 2 * at + 1) {
		if (child + 1 < sweep->heap_size &&
		    ends_first(sweep, sweep->heap[child + 1], sweep->heap[child]))
			child++;
		if (ends_first(sweep, moved, sweep->heap[child]))
			break;
		sweep->heap[at] = sweep->heap[child];
		at = child;
	}
	sweep->heap[at] = moved;
}

/* The open region that ends first, if it ends by `position`; otherwise NULL. */
static const struct llvm_counted_region *ending_by(const struct sweep *sweep, uint64_t position)
{
	if (!sweep->heap_size || sweep->regions[sweep->heap[0]].end > position)
		return NULL;
	return &sweep->regions[sweep->heap[0]];
}

/* Of the regions that go on after `position`, the one that started last; or NULL. */
static const struct llvm_counted_region *innermost(struct sweep *sweep, uint64_t position)
{
	for (; sweep->stack_size; sweep->stack_size--) {
		const struct llvm_counted_region *region =
			&sweep->regions[sweep->stack[sweep->stack_size - 1]];

		if (region->end > position)
			return region;
	}
	return NULL;
}

/*
 * Closes the regions that end at or before `position`, where the next region starts. After each
 * end, the text takes the count of a region that is still open, or has no count if none is.
 */
static void close_regions(struct sweep *sweep, uint64_t position)
{
	for (const struct llvm_counted_region *ended; (ended = ending_by(sweep, position));) {
		while (ending_by(sweep, ended->end))
			pop_heap(sweep);
		if (ended->end == position)
			return;

		const struct llvm_counted_region *next = ending_by(sweep, position);

		if (!next)
			next = innermost(sweep, position);
		if (next)
			switch_to(sweep, ended->end, next, false);
		else
			add_segment(sweep, ended->end, (struct text_segment){0});
	}
}

/* An empty region has no text to count. It only marks an entry into the region around it. */
static void pass_empty_region(struct sweep *sweep, const struct llvm_counted_region *region,
			      bool is_last)
{
	const struct llvm_counted_region *around = innermost(sweep, region->start);
	bool is_entry = region->kind != LLVM_REGION_GAP;

	if (!is_last && region->kind != LLVM_REGION_SKIPPED) {
		switch_to(sweep, region->start, around ? around : region, is_entry);
		return;
	}
	add_segment(sweep, region->start, (struct text_segment){.is_entry = is_entry});
	if (around)
		switch_to(sweep, region->start, around, false);
}

int llvm_line_counts_emit(struct llvm_line_counts *lines, const struct llvm_line_output *output)
{
	if (!lines->count)
		return 0;
	combine(lines);
	accumulate_changes(lines);

	_cleanup_free_ uint32_t *room = reallocarray(NULL, lines->count, 2 * sizeof(*room));

	if (!room)
		return -ENOMEM;

	struct sweep sweep = {
		.output = output,
		.lines = lines,
		.regions = lines->regions,
		.heap = room,
		.stack = room + lines->count,
	};

	for (size_t i = 0; i < lines->count && !sweep.failure; i++) {
		const struct llvm_counted_region *region = &lines->regions[i];
		bool is_last = i + 1 == lines->count;

		close_regions(&sweep, region->start);
		if (region->start == region->end) {
			pass_empty_region(&sweep, region, is_last);
			continue;
		}
		/* Of the regions that start together, only the innermost has a segment here. */
		if (is_last || region[1].start != region->start)
			switch_to(&sweep, region->start, region, region->kind != LLVM_REGION_GAP);
		open_region(&sweep, i);
	}
	close_regions(&sweep, UINT64_MAX);
	finish_line(&sweep);
	return sweep.failure;
}
