#include "toolchain/llvm/lookup.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"

int llvm_lookup_init(struct llvm_lookup *lookup, size_t capacity)
{
	uint64_t now = clock_now_ns();
	unsigned bits = 1;

	while (1ULL << bits < 2 * capacity)
		bits++;
	*lookup = (struct llvm_lookup){
		.buckets = calloc(1ULL << bits, sizeof(*lookup->buckets)),
		.items = reallocarray(NULL, capacity + 1, sizeof(*lookup->items)),
		.multiplier = XXH3_64bits(&now, sizeof(now)) | 1,
		.shift = 64 - bits,
	};
	if (!lookup->buckets || !lookup->items) {
		llvm_lookup_deinit(lookup);
		return -ENOMEM;
	}
	return 0;
}

void llvm_lookup_deinit(struct llvm_lookup *lookup)
{
	free(lookup->buckets);
	free(lookup->items);
	*lookup = (struct llvm_lookup){0};
}

static uint32_t *bucket_of(const struct llvm_lookup *lookup, uint64_t key)
{
	return &lookup->buckets[key * lookup->multiplier >> lookup->shift];
}

void llvm_lookup_add(struct llvm_lookup *lookup, uint64_t key)
{
	uint32_t *bucket = bucket_of(lookup, key);

	lookup->items[lookup->count++] = (struct llvm_lookup_item){key, *bucket};
	*bucket = lookup->count;
}

bool llvm_lookup_next(const struct llvm_lookup *lookup, struct llvm_search *search)
{
	uint32_t next = search->has_begun ? lookup->items[search->item].next
					  : *bucket_of(lookup, search->key);

	while (next && lookup->items[next - 1].key != search->key)
		next = lookup->items[next - 1].next;
	if (!next)
		return false;
	search->has_begun = true;
	search->item = next - 1;
	return true;
}
