/*
 * Value profiles: for each site, such as an indirect call, a linked list of the commonest values.
 *
 * LLVM's own runtime keeps the index of the next free node in private memory. Two processes that
 * share the nodes, as after a raw clone, could then take the same node and tie a list into a loop.
 * So this file keeps that index in the region.
 *
 * The lists have LLVM's layout, and the addresses that they would have in the module, so the agent
 * reads them with the same code as the lists that BPF copies. The lists also follow LLVM's rules
 * for replacing a value, so the profile is the same.
 */
#include "llvm/values.h"

#include "counters/sys.h"
#include "llvm/stock.h"

#define DEFAULT_VALUES_PER_SITE 24
#define MAX_VALUES_PER_SITE 255

/* stock_wrap.c refers to this symbol, which makes the linker take this file from the archive. */
const char profkeep_values_anchor;

struct node {
	uint64_t value;
	uint64_t count;
	uintptr_t next;
};

static struct {
	struct protocol_header *header; /* while NULL, the stock runtime records the values */
	struct region_span heads, nodes;
	size_t heads_field; /* where a function's record has the address of its list heads */
	unsigned values_per_site;
} lists;

STOCK void __real___llvm_profile_instrument_target(uint64_t value, void *record, uint32_t site);
STOCK void __real___llvm_profile_instrument_memop(uint64_t size, void *record, uint32_t site);

/* Two hashes and some pointers come before the field. Versions 9 and 11 each added a pointer. */
static size_t heads_field_of(unsigned raw_version)
{
	size_t pointers = 2 + (raw_version >= 9) + (raw_version >= 11);

	return 2 * sizeof(uint64_t) + pointers * sizeof(void *);
}

void profkeep_values_start(const struct region *region, const struct region_span *heads,
			   const struct region_span *nodes, unsigned raw_version)
{
	const char *limit = environment_value("LLVM_VP_MAX_NUM_VALS_PER_SITE");
	uint64_t values = limit && *limit ? text_take_number(&limit, 10) : DEFAULT_VALUES_PER_SITE;

	lists.heads = *heads;
	lists.nodes = *nodes;
	lists.heads_field = heads_field_of(raw_version);
	lists.values_per_site = values < MAX_VALUES_PER_SITE ? values : MAX_VALUES_PER_SITE;
	lists.header = region->header;
}

/* The `size` bytes of the shadow that stand for `address`, or NULL. */
static inline void *shadow_of(const struct region_span *span, uintptr_t address, size_t size)
{
	uintptr_t offset = address - (uintptr_t)span->start;

	return offset <= span->size - size ? (char *)span->shadow + offset : NULL;
}

/*
 * Puts a new node for `value` at `link`, the end of a list. The value is dropped if no node is
 * left, or if another thread appends there first.
 */
static __attribute__((noinline)) void append(uintptr_t *link, uint64_t value)
{
	struct node *node = NULL;
	uintptr_t address = 0, none = 0;

	/* Nodes that the stock runtime used before the constructor ran are skipped. */
	while (!node || node->count) {
		uint64_t index = __atomic_fetch_add(&lists.header->next_node, 1, __ATOMIC_RELAXED);

		address = (uintptr_t)lists.nodes.start + index * sizeof(*node);
		node = shadow_of(&lists.nodes, address, sizeof(*node));
		if (!node) {
			__atomic_fetch_or(&lists.header->events, REGION_OUT_OF_NODES,
					  __ATOMIC_RELAXED);
			return;
		}
	}
	node->value = value;
	node->count = 1;
	/* Pairs with the acquire in count_value(). */
	__atomic_compare_exchange_n(link, &none, address, false, __ATOMIC_RELEASE,
				    __ATOMIC_RELAXED);
}

/*
 * Counts `value` at a site of the function that `record` describes. Returns false when the site's
 * list is not in the region.
 */
static inline bool count_value(uint64_t value, const char *record, uint32_t site)
{
	if (!lists.header || !record)
		return false;

	uintptr_t heads = *(const uintptr_t *)(record + lists.heads_field);
	uintptr_t *link = shadow_of(&lists.heads, heads + site * sizeof(*link), sizeof(*link));
	struct node *rarest = NULL;

	if (!link)
		return false;
	for (unsigned length = 0; length < lists.values_per_site; length++) {
		struct node *node = shadow_of(&lists.nodes, __atomic_load_n(link, __ATOMIC_ACQUIRE),
					      sizeof(*node));

		if (!node) {
			append(link, value);
			return true;
		}
		if (node->value == value) {
			node->count++;
			return true;
		}
		if (!rarest || node->count < rarest->count)
			rarest = node;
		link = &node->next;
	}
	/*
	 * The list is full. A new value lowers the rarest value's count, or replaces that value
	 * once its count is 1.
	 */
	if (rarest && rarest->count > 1) {
		rarest->count--;
	} else if (rarest) {
		rarest->value = value;
		rarest->count = 1;
	}
	return true;
}

void __wrap___llvm_profile_instrument_target(uint64_t value, void *record, uint32_t site)
{
	if (!count_value(value, record, site))
		__real___llvm_profile_instrument_target(value, record, site);
}

/*
 * The value that is recorded for a size. Sizes up to 8 and powers of two up to 512 stand for
 * themselves. Any other size becomes the first size of its range, such as 9 for 9 to 15.
 */
static uint64_t size_class(uint64_t size)
{
	if (size > 512)
		return 513;
	if (size <= 8 || !(size & (size - 1)))
		return size;
	return (1ULL << (63 - __builtin_clzll(size))) + 1;
}

void __wrap___llvm_profile_instrument_memop(uint64_t size, void *record, uint32_t site)
{
	if (!count_value(size_class(size), record, site))
		__real___llvm_profile_instrument_memop(size, record, site);
}
