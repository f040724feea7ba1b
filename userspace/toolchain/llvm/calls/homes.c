#include "toolchain/llvm/calls/homes.h"

static bool holds(const struct llvm_stand *stand, const struct llvm_region *outer,
		  const struct llvm_region *inner)
{
	return !llvm_spot_is_before(&stand->order, llvm_start_of(inner), llvm_start_of(outer)) &&
	       llvm_spot_is_before(&stand->order, llvm_start_of(inner), llvm_end_of(outer));
}

/* The place of the first region of code after the text of the place `before`, up to `last`. */
static size_t next_code(const struct llvm_stand *stand, size_t before, size_t last)
{
	const struct llvm_place *places = stand->frame->places.items;
	size_t next = before + 1;

	while (next < last && (places[next].region->kind != LLVM_REGION_CODE ||
			       !llvm_stand_knows(stand, places[next].region) ||
			       holds(stand, places[before].region, places[next].region)))
		next++;
	return next;
}

/*
 * Whether the place `home` is the increment of a `for`, and has its count from the later `place`.
 * That is then the loop's body, or the last stretch of the body.
 */
static bool is_loop_increment(const struct llvm_stand *stand, size_t home, size_t place)
{
	const struct llvm_place *places = stand->frame->places.items;
	const struct llvm_region *increment = places[home].region, *region = places[place].region;

	if (holds(stand, increment, region))
		return false;

	size_t next = next_code(stand, home, place);
	const struct llvm_region *body = places[next].region, *gap = places[next - 1].region;
	const struct llvm_counter_facts *counter = llvm_stand_counter(stand, body->term);

	if (body != region)
		return counter && counter->home == body && holds(stand, body, region);
	/* Only the closing parenthesis lies between an increment and the way into the body. */
	if (gap->kind != LLVM_REGION_GAP || gap->term != body->term)
		gap = body;
	return gap->file == increment->file && increment->start != increment->end &&
	       gap->start >= increment->end && gap->start - increment->end <= 2;
}

void llvm_homes_find(struct llvm_stand *stand)
{
	const struct llvm_places *places = &stand->frame->places;

	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;
		struct llvm_counter_facts *counter = llvm_stand_counter(stand, region->term);

		if (!counter || !llvm_stand_knows(stand, region) ||
		    region->kind == LLVM_REGION_EXPANSION)
			continue;
		if (!counter->home || (region->kind == LLVM_REGION_CODE &&
				       (counter->home->kind != LLVM_REGION_CODE ||
					is_loop_increment(stand, counter->home_place, i)))) {
			counter->home = region;
			counter->home_place = i;
		}
	}
}
