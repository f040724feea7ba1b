#include "toolchain/llvm/calls/text_order.h"

#include <errno.h>

#define MAX_DEPTH 256 /* bounds the time of a comparison */

int llvm_text_order_init(struct llvm_text_order *order, const struct llvm_mapping *mapping,
			 const struct llvm_places *places)
{
	order->files = calloc(mapping->file_count, sizeof(*order->files));
	if (!order->files)
		return -ENOMEM;
	order->files[places->main_file].depth = 1;
	/* An expansion's place comes before the places of its macro. */
	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;
		uint32_t depth = order->files[region->file].depth;

		if (region->kind == LLVM_REGION_EXPANSION && depth && depth < MAX_DEPTH &&
		    !order->files[region->expanded_file].depth)
			order->files[region->expanded_file] =
				(struct llvm_macro_use){region, depth + 1};
	}
	return 0;
}

void llvm_text_order_deinit(struct llvm_text_order *order)
{
	free(TAKE_PTR(order->files));
}

bool llvm_spot_is_before(const struct llvm_text_order *order, struct llvm_spot a,
			 struct llvm_spot b)
{
	bool is_a_inside = false, is_b_inside = false;

	while (a.file != b.file) {
		if (order->files[a.file].depth >= order->files[b.file].depth) {
			a = llvm_start_of(order->files[a.file].expansion);
			is_a_inside = true;
		} else {
			b = llvm_start_of(order->files[b.file].expansion);
			is_b_inside = true;
		}
	}
	/* A macro's text comes just after the start of its use. */
	return a.position != b.position ? a.position < b.position : is_b_inside && !is_a_inside;
}

uint64_t llvm_spot_in_file(const struct llvm_text_order *order, struct llvm_spot spot,
			   uint32_t file)
{
	while (spot.file != file && order->files[spot.file].expansion)
		spot = llvm_start_of(order->files[spot.file].expansion);
	return spot.file == file ? spot.position : 0;
}
