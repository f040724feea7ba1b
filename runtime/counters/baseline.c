#include "counters/baseline.h"

size_t profkeep_baseline_max_bytes(const struct region *region)
{
	return region->holds_baseline ? region->spans[0].size / 8 * sizeof(struct protocol_word)
				      : 0;
}

size_t profkeep_baseline_take(const struct region *region, struct protocol_word *words)
{
	const uint64_t *counters = region->spans[0].shadow;
	size_t count = 0;

	for (size_t i = 0; i < region->spans[0].size / 8; i++) {
		uint64_t value = __atomic_load_n(&counters[i], __ATOMIC_RELAXED);

		if (value)
			words[count++] = (struct protocol_word){i * 8, value};
	}
	return count;
}

void profkeep_baseline_restore(const struct region *region, const struct protocol_word *words,
			       size_t count)
{
	uint64_t *counters = region->spans[0].shadow;

	for (size_t i = 0; i < count; i++)
		counters[words[i].address / 8] = words[i].value;
}
