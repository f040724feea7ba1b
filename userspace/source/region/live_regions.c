#include "source/region/live_regions.h"

#include <errno.h>

#include "base/array.h"
#include "collect/unverified.h"
#include "source/region/submission.h"

#define MAX_KEPT_WORDS (1 << 19) /* in one reading */

struct read_region {
	struct read_region *next;
	struct held_region *region;
	struct contents contents;
	struct snapshot *slices;
	size_t slice_count, slice_capacity;
	uint64_t digest;   /* of all its slices */
	bool is_too_large; /* `slices` has only the first of them */
	bool has_changed;  /* before it was added to the view */
};

static void read_region_destroy(struct read_region *read)
{
	for (size_t i = 0; i < read->slice_count; i++)
		snapshot_deinit(&read->slices[i]);
	free(read->slices);
	contents_deinit(&read->contents);
	free(read);
}
DEFINE_CLEANUP(struct read_region *, read_region_destroy)

void region_reading_deinit(struct region_reading *reading)
{
	struct read_region *read, *next;

	LL_FOREACH_SAFE(reading->list, read, next)
		read_region_destroy(read);
	*reading = (struct region_reading){0};
}

static bool is_in_view(const struct regions *regions, const struct held_region *region)
{
	return region->contribution.view == regions->collection->view;
}

/* Returns false if the region cannot be read, or is not live. */
static bool read_slices(struct region_reading *reading, struct read_region *read, int fd)
{
	const struct held_region *region = read->region;
	struct contents *contents = &read->contents;
	struct error ignored;

	if (contents_open(contents, fd, &region->message, region->contribution.tracked->module,
			  &ignored) < 0 ||
	    !contents->header.live)
		return false;
	while (!contents->slicing.is_last) {
		if (contents_read_slice(contents, fd, NULL, &ignored) < 0)
			return false;
		read->digest = submission_digest(read->digest, &contents->words);
		read->is_too_large |= reading->word_count + contents->words.count > MAX_KEPT_WORDS;
		if (read->is_too_large)
			continue;
		if (ARRAY_RESERVE(read->slices, read->slice_capacity, read->slice_count + 1) < 0)
			return false;
		reading->word_count += contents->words.count;
		read->slices[read->slice_count++] = TAKE(contents->words, (struct snapshot){0});
	}
	return true;
}

void regions_read(struct regions *regions, const struct process *process,
		  struct region_reading *reading)
{
	for (struct held_region *region = regions->list; process && region; region = region->next) {
		if (region->producer.process != process || is_in_view(regions, region) ||
		    !tracked_has_lines(region->contribution.tracked))
			continue;

		_cleanup_(read_region_destroy_p) struct read_region *read =
			calloc(1, sizeof(*read));

		if (!read)
			continue;
		read->region = region;

		int fd = held_file_borrow(&region->memfd);

		if (fd >= 0 && read_slices(reading, read, fd)) {
			read->next = reading->list;
			reading->list = TAKE_PTR(read);
		}
		held_file_return(&region->memfd, fd);
	}
}

bool region_reading_has(const struct region_reading *reading, const struct tracked_module *tracked)
{
	bool has = false;

	for (const struct read_region *read = reading->list; read; read = read->next) {
		if (read->region->contribution.tracked != tracked)
			continue;
		if (read->has_changed)
			return false;
		has = true;
	}
	return has;
}

void regions_view_reading(struct regions *regions, struct region_reading *reading)
{
	for (struct read_region *read = reading->list; read; read = read->next) {
		uint64_t digest;

		if (read->is_too_large)
			read->has_changed = !submission_view(regions, read->region, &digest) ||
					    digest != read->digest;
		else
			submission_view_slices(regions, read->region, &read->contents, read->slices,
					       read->slice_count);
	}
}

static void view_region(struct regions *regions, struct held_region *region)
{
	struct process *process = region->producer.process;
	bool has_counts = submission_view(regions, region, NULL);

	/* The kernel route has passed it by, so no stack goes with these counts. */
	if (has_counts && regions->has_fallback &&
	    tracked_has_lines(region->contribution.tracked) && process && !process->end_ns)
		unverified_note_live(regions->collection, process, UNVERIFIED_RUNNING);
}

void regions_view(struct regions *regions, void (*between)(void *context), void *context)
{
	/* Stop at the present end, or a busy tree could keep this loop going for ever. */
	struct held_region *last = regions->list ? regions->list->prev : NULL;

	for (struct held_region *region = regions->list; region; region = region->next) {
		if (!is_in_view(regions, region)) {
			view_region(regions, region);
			between(context);
		}
		if (region == last)
			break;
	}
}
