/* Evaluates one coverage mapping into lines and MC/DC. The input is a bitmap, then the mapping. */
#include "llvm_sink.h"
#include "toolchain/llvm/line_counts.h"
#include "toolchain/llvm/mcdc.h"

#define BITMAP_BYTES 24
#define COUNTERS 12

static int add_rising_line(struct coverage_sink *sink _unused_, void *file,
			   enum coverage_kind kind _unused_, const struct coverage_item *item)
{
	uint32_t *last_line = file;

	assert(item->line > *last_line);
	*last_line = item->line;
	return 0;
}

static void count_lines(const struct llvm_places *places)
{
	_cleanup_(llvm_line_counts_deinit) struct llvm_line_counts lines = {0};
	struct coverage_sink sink = {.add_item = add_rising_line};
	uint64_t lines_left = 10000;
	uint32_t last_line = 0;

	for (size_t i = 0; i < places->count; i++) {
		const struct llvm_region *region = places->items[i].region;
		struct llvm_counted_region counted = {region->start, region->end,
						      places->items[i].term, region->kind};

		if (llvm_region_affects_lines(region) && llvm_line_counts_add(&lines, counted) < 0)
			abort();
	}
	llvm_line_counts_emit(
		&lines, &(struct llvm_line_output){&sink, &last_line, UINT64_MAX, &lines_left});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	_cleanup_(llvm_places_deinit) struct llvm_places places = {0};
	struct cursor input = cursor_make("input", data, size);
	uint8_t bits[BITMAP_BYTES];

	cursor_copy(&input, bits, sizeof(bits));
	if (llvm_mapping_decode(&mapping, input, COUNTERS) < 0 ||
	    llvm_mapping_decode_regions(&mapping) < 0 || llvm_places_find(&places, &mapping) < 0)
		return 0;
	count_lines(&places);
	for (int by_mask = 0; by_mask < 2; by_mask++) {
		_cleanup_(llvm_mcdc_deinit) struct llvm_mcdc mcdc = {
			.numbers_paths_by_mask = by_mask, .work_left = 1 << 20};

		llvm_mcdc_evaluate(&mcdc, &places,
				   &(struct buffer){.data = bits, .size = sizeof(bits)});
	}
	return 0;
}
