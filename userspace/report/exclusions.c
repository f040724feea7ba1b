#include "report/exclusions.h"

#include <errno.h>

#include "base/array.h"

/* The lines from `first` to `last`. */
struct line_range {
	uint32_t first, last;
};

struct line_ranges {
	struct line_range *items;
	size_t count, capacity;
};

struct exclusion {
	struct coverage_file *file;
	const struct markers *markers;
	struct coverage_sink *sink;
	struct line_ranges ranges[MARKER_SCOPES];
	struct line_ranges branch_targets; /* from MARKER_SOURCE */
	struct line_ranges untaken;	   /* from MARKER_WITHOUT_HIT */
	size_t *open;			   /* the indexes of the STARTs that await a STOP */
};

static void exclusion_deinit(struct exclusion *exclusion)
{
	for (int scope = 0; scope < MARKER_SCOPES; scope++)
		free(exclusion->ranges[scope].items);
	free(exclusion->branch_targets.items);
	free(exclusion->untaken.items);
	free(exclusion->open);
}

/*
 * Keeps the ranges sorted and apart. A range never ends before the start of an earlier one, because
 * the markers come in the order of their lines. 0 or -ENOMEM.
 */
static int add_range(struct line_ranges *ranges, uint32_t first, uint32_t last)
{
	if (last < first)
		return 0;
	while (ranges->count && ranges->items[ranges->count - 1].last >= first) {
		struct line_range overlapped = ranges->items[--ranges->count];

		first = MIN(first, overlapped.first);
		last = MAX(last, overlapped.last);
	}
	if (ARRAY_RESERVE(ranges->items, ranges->capacity, ranges->count + 1) < 0)
		return -ENOMEM;
	ranges->items[ranges->count++] = (struct line_range){first, last};
	return 0;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct line_range *a = left, *b = right;

	return (a->first > b->last) - (a->last < b->first);
}

static bool overlaps(const struct line_ranges *ranges, uint32_t first, uint32_t last)
{
	struct line_range key = {first, last};

	return ranges->count &&
	       bsearch(&key, ranges->items, ranges->count, sizeof(key), compare_ranges);
}

static bool has_line(const struct line_ranges *ranges, uint32_t line)
{
	return overlaps(ranges, line, line);
}

static void warn(const struct exclusion *exclusion, const struct marker *marker, const char *fault)
{
	struct error text;

	error_write(&text, 0, "%s:%u: %s %s, so it excludes nothing", exclusion->file->path,
		    marker->line, marker->word, fault);
	exclusion->sink->warn(exclusion->sink, text.text);
}

/* Sets *range to the lines of the function that a marker stands at. False if there is none. */
static bool find_function(const struct coverage_file *file, const struct marker *marker,
			  struct line_range *range)
{
	const struct coverage_list *functions = &file->lists[COVERAGE_FUNCTION];

	*range = (struct line_range){marker->line, 0};
	for (size_t i = 0; i < functions->count; i++) {
		const struct coverage_item *function = &functions->entries[i].item;

		if (function->line >= marker->line && function->line <= marker->numbers[0])
			range->last = MAX(range->last, function->end_line);
	}
	return range->last;
}

/* Whether a line has as many branches, and as many untaken ones, as a marker says. */
static bool fits_branches(const struct coverage_file *file, const struct marker *marker)
{
	const struct coverage_list *branches = &file->lists[COVERAGE_BRANCH];
	uint32_t untaken = 0, total = 0;

	for (size_t i = 0; i < branches->count; i++) {
		if (branches->entries[i].item.line != marker->line)
			continue;
		untaken += !branches->entries[i].item.count;
		total++;
	}
	return untaken == marker->numbers[0] && total == marker->numbers[1];
}

static bool has_branch_to(const struct coverage_file *file, uint32_t line)
{
	const struct coverage_list *branches = &file->lists[COVERAGE_BRANCH];

	for (size_t i = 0; i < branches->count; i++)
		if (branches->entries[i].item.target_line <= line &&
		    line <= branches->entries[i].item.target_end_line)
			return true;
	return false;
}

/* Follows a marker that needs no partner. 0 or -ENOMEM. */
static int follow_single(struct exclusion *exclusion, const struct marker *marker)
{
	struct line_ranges *ranges = &exclusion->ranges[marker->scope];
	struct line_range range = {marker->line, marker->line};
	const char *fault = NULL;

	if (marker->form == MARKER_FUNCTION && !find_function(exclusion->file, marker, &range))
		fault = "is not on the line where a compiled function begins";
	if (marker->form == MARKER_SOURCE) {
		ranges = &exclusion->branch_targets;
		if (!has_branch_to(exclusion->file, marker->line))
			fault = "is on a line that no branch is known to lead to";
	}
	if (marker->form == MARKER_WITHOUT_HIT) {
		ranges = &exclusion->untaken;
		if (!fits_branches(exclusion->file, marker))
			fault = "does not give the line's numbers of untaken and of all branches";
	}
	if (!fault)
		return add_range(ranges, range.first, range.last);
	warn(exclusion, marker, fault);
	return 0;
}

/* Turns the markers of one scope into ranges. As in gcovr, pairs nest and a STOP's line stays. */
static int follow_scope(struct exclusion *exclusion, enum marker_scope scope)
{
	const struct marker *markers = exclusion->markers->items;
	size_t depth = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && i < exclusion->markers->count; i++) {
		if (markers[i].scope != scope)
			continue;
		if (markers[i].form == MARKER_START)
			exclusion->open[depth++] = i;
		else if (markers[i].form != MARKER_STOP)
			r = follow_single(exclusion, &markers[i]);
		else if (!depth)
			warn(exclusion, &markers[i], "has no START before it");
		else
			r = add_range(&exclusion->ranges[scope],
				      markers[exclusion->open[--depth]].line, markers[i].line - 1);
	}
	for (size_t i = 0; i < depth; i++)
		warn(exclusion, &markers[exclusion->open[i]], "has no STOP after it");
	return r;
}

/* An item of several lines goes by its first. */
static bool is_excluded(const struct exclusion *exclusion, enum coverage_kind kind,
			const struct coverage_item *item)
{
	if (has_line(&exclusion->ranges[MARKER_ALL], item->line))
		return true;
	if (kind != COVERAGE_BRANCH && kind != COVERAGE_CONDITION)
		return false;
	if (has_line(&exclusion->ranges[MARKER_BRANCHES], item->line))
		return true;
	if (kind == COVERAGE_CONDITION)
		return false;
	return (item->is_exceptional &&
		has_line(&exclusion->ranges[MARKER_EXCEPTION_BRANCHES], item->line)) ||
	       (!item->count && has_line(&exclusion->untaken, item->line)) ||
	       overlaps(&exclusion->branch_targets, item->target_line, item->target_end_line);
}

static void remove_items(const struct exclusion *exclusion, enum coverage_kind kind)
{
	struct coverage_list *list = &exclusion->file->lists[kind];
	struct coverage_list *excluded = &exclusion->file->excluded;
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct coverage_entry entry = list->entries[i];

		if (!is_excluded(exclusion, kind, &entry.item))
			list->entries[kept++] = entry;
		else if (kind == COVERAGE_LINE)
			excluded->entries[excluded->count++] = entry;
		else
			free((char *)entry.item.name);
	}
	list->count = kept;
}

static void remove_regions(const struct exclusion *exclusion)
{
	struct region_list *list = &exclusion->file->regions;
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		if (!has_line(&exclusion->ranges[MARKER_ALL], list->items[i].line))
			list->items[kept++] = list->items[i];
	list->count = kept;
}

int exclusions_apply(struct coverage_file *file, const struct markers *markers,
		     struct coverage_sink *sink)
{
	_cleanup_(exclusion_deinit) struct exclusion exclusion = {file, markers, sink,
								  .open = NULL};

	if (!markers->count)
		return 0;
	coverage_add_up(file);
	exclusion.open = calloc(markers->count, sizeof(*exclusion.open));
	if (!exclusion.open || ARRAY_RESERVE(file->excluded.entries, file->excluded.capacity,
					     file->lists[COVERAGE_LINE].count) < 0)
		return -ENOMEM;
	for (int scope = 0; scope < MARKER_SCOPES; scope++)
		if (follow_scope(&exclusion, scope) < 0)
			return -ENOMEM;
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		remove_items(&exclusion, kind);
	remove_regions(&exclusion);
	return 0;
}
