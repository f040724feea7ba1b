#include "toolchain/llvm/places.h"

#include <errno.h>
#include <xxhash.h>

#include "base/array.h"

#define MAX_LOOK_BACK 256 /* how far count_repeats() looks for the nearest equal region */

/* How far the walk has come in one file of the mapping. */
struct llvm_file_walk {
	uint32_t next; /* the regions from `next` to `end` are still to be visited */
	uint32_t end;
	struct llvm_place *expansion; /* the place from which the walk entered the file, or NULL */
	uint32_t first_term;
	bool has_first_term;
	/* Some expansion region refers to the file, so the walk does not start there. */
	bool is_expanded;
	bool is_entered;
};

void llvm_places_deinit(struct llvm_places *places)
{
	free(places->items);
	free(places->files);
	free(places->repeats);
	*places = (struct llvm_places){0};
}

/*
 * The number of earlier regions that have the kind and extent of region `index`. All the regions of
 * a system header's macro have one extent: the point where the macro is used. `repeats` has the
 * results for the earlier regions.
 */
static uint32_t count_repeats(const struct llvm_mapping *mapping, size_t index,
			      const uint32_t *repeats)
{
	const struct llvm_region *region = &mapping->regions[index];

	for (size_t back = 1; back <= MIN(index, MAX_LOOK_BACK); back++) {
		const struct llvm_region *other = region - back;

		if (other->start != region->start || other->file != region->file)
			break;
		if (other->end == region->end && other->kind == region->kind)
			return repeats[index - back] + 1;
	}
	return 0;
}

static struct llvm_place place_region(const struct llvm_region *region, uint32_t repeats,
				      const struct llvm_place *expansion, bool is_in_main_file)
{
	struct llvm_place place = {.region = region, .term = region->term};

	if (expansion)
		place.shown_at = expansion->shown_at;
	else if (is_in_main_file)
		place.shown_at = region;
	if (repeats || !is_in_main_file) {
		/*
		 * For a file that no expansion leads to, the file's number stands in for the way
		 * there.
		 */
		uint64_t way[] = {expansion ? expansion->ordinal : region->file, region->start,
				  region->end, repeats};

		place.ordinal = (uint32_t)XXH3_64bits(way, sizeof(way)) | 1U << 31;
	}
	return place;
}

static void note_first_term(struct llvm_file_walk *file, const struct llvm_place *place)
{
	if (file->has_first_term || place->region->kind == LLVM_REGION_DECISION)
		return;
	file->first_term = place->term;
	file->has_first_term = true;
}

/* Visits the regions of a file, and those of each macro at the point of its use. */
static void walk(struct llvm_places *places, const struct llvm_mapping *mapping, uint32_t root)
{
	struct llvm_file_walk *file = &places->files[root];

	while (file->next < file->end || file->expansion) {
		if (file->next == file->end) {
			struct llvm_place *expansion = file->expansion;

			expansion->term = file->first_term;
			file = &places->files[expansion->region->file];
			note_first_term(file, expansion);
			continue;
		}

		const struct llvm_region *region = &mapping->regions[file->next++];
		struct llvm_place *place = &places->items[places->count++];

		*place = place_region(region, places->repeats[region - mapping->regions],
				      file->expansion, region->file == places->main_file);
		if (region->kind != LLVM_REGION_EXPANSION) {
			note_first_term(file, place);
		} else if (places->files[region->expanded_file].is_entered) {
			place->term = places->files[region->expanded_file].first_term;
		} else {
			file = &places->files[region->expanded_file];
			file->expansion = place;
			file->is_entered = true;
		}
	}
}

int llvm_places_find(struct llvm_places *places, const struct llvm_mapping *mapping)
{
	bool has_main_file = false;

	if (!mapping->region_count)
		return -EBADMSG;
	if (ARRAY_RESERVE(places->items, places->capacity, mapping->region_count) < 0 ||
	    ARRAY_RESERVE(places->repeats, places->repeat_capacity, mapping->region_count) < 0 ||
	    ARRAY_RESERVE(places->files, places->file_capacity, mapping->file_count) < 0)
		return -ENOMEM;
	memset(places->files, 0, mapping->file_count * sizeof(*places->files));
	for (size_t i = 0; i < mapping->region_count; i++) {
		const struct llvm_region *region = &mapping->regions[i];
		struct llvm_file_walk *file = &places->files[region->file];

		if (region->start > region->end)
			return -EBADMSG;
		places->repeats[i] = count_repeats(mapping, i, places->repeats);
		if (!file->end)
			file->next = i;
		file->end = i + 1;
		if (region->kind == LLVM_REGION_EXPANSION)
			places->files[region->expanded_file].is_expanded = true;
	}
	places->count = 0;
	for (size_t root = 0; root < mapping->file_count; root++) {
		if (places->files[root].is_expanded || !places->files[root].end)
			continue;
		if (!has_main_file)
			places->main_file = root;
		has_main_file = true;
		walk(places, mapping, root);
	}
	/* The walk misses regions only if macros expand each other in a circle. */
	return places->count == mapping->region_count ? 0 : -EBADMSG;
}
