#include "toolchain/mcdc_results.h"

#include <errno.h>
#include <xxhash.h>

#include "base/key_set.h"

int mcdc_results_unite(const struct coverage_sink *sink, const void *file, uint64_t code,
		       uint8_t *bits, size_t size)
{
	for (size_t bit = 0; sink->mcdc_results && bit < 8 * size; bit++) {
		uint64_t facts[] = {(uintptr_t)file, code, size, bit};
		uint64_t key = XXH3_64bits(facts, sizeof(facts));

		if (key_set_has(sink->mcdc_results, key))
			bits[bit / 8] |= 1U << bit % 8;
		else if (bits[bit / 8] >> bit % 8 & 1 && key_set_add(sink->mcdc_results, key) < 0)
			return -ENOMEM;
	}
	return 0;
}
