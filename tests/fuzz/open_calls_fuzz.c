/*
 * Reads an ELF file as a module, and explains calls that are open at some addresses in it. That
 * decodes their functions, finds paths and selectors, and reads the debug information.
 */
#include <assert.h>

#include "collected_file.h"

#define SPOTS 4

/* Any change to the input moves the addresses, so that none of its code stays out of reach. */
static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return *state >> 33;
}

static void check_positions(struct debug_info *debug, uint64_t address)
{
	struct source_position positions[DEBUG_MAX_POSITIONS];
	size_t count = debug_info_find(debug, address, positions);

	for (size_t i = 0; i < count; i++) {
		const char *texts[] = {positions[i].directory, positions[i].file,
				       positions[i].function};

		for (size_t at = 0; at < ARRAY_SIZE(texts); at++)
			free(texts[at] ? strdup(texts[at]) : NULL);
	}
}

static void explain(struct collected_file *file, struct call_spot spot)
{
	struct code_cache *cache = &file->catalog.code;
	const struct binary *binary = file->binary;
	struct graph_selector selector = code_cache_selector(cache, binary, spot.address);

	assert(selector.kind != SELECTOR_IN_REGISTER || (uint32_t)selector.number < 32);
	spot.has_selector = selector.kind != SELECTOR_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(binary->tracked); i++) {
		const struct counts *adjustments;

		if (!binary->tracked[i])
			continue;
		code_cache_explain(cache, binary, i, spot, &adjustments);
		for (size_t at = 0; at < adjustments->count; at++)
			assert(is_adjustment(adjustments->items[at].index));
	}
	check_positions(code_cache_debug_info(cache, binary), spot.address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(collected_file_deinit) struct collected_file file = {0};

	if (!collected_file_init(&file, data, size))
		return 0;

	const struct elf_file *elf = code_cache_file(&file.catalog.code, file.binary);
	const struct elf_section *text = elf ? elf_file_section(elf, ".text") : NULL;
	uint64_t state = protocol_digest(data, size);

	if (!text || !text->size)
		return 0;

	uint64_t start = text->address, length = text->size;

	for (int i = 0; i < SPOTS; i++)
		explain(&file, (struct call_spot){.address = start + next_random(&state) % length,
						  .is_in_call = i % 2,
						  .selector = next_random(&state) % 4});
	return 0;
}
