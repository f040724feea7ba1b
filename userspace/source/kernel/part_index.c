#include "source/kernel/part_index.h"

#include <errno.h>

#include "base/clock.h"
#include "base/path.h"

/*
 * An index stays in the map at least this long after its use. Otherwise modules that dump at the
 * same time could push each other out at every file.
 */
#define LEAST_STAY_NS 200000000ULL

static void part_index_destroy(struct part_index *index)
{
	free(index->parts);
	free(index);
}

void part_indexes_deinit(struct part_indexes *indexes)
{
	HASH_DESTROY(indexes->by_module, part_index_destroy);
}

uint64_t part_name_hash(const char *path)
{
	const char *name = path_base_name(path);
	uint64_t hash = NAME_HASH_START;

	for (size_t left = strlen(name); left; left--)
		hash = NAME_HASH_STEP(hash, name[left - 1]);
	return hash;
}

struct namesakes part_index_find(const struct part_index *index, uint64_t name_hash)
{
	const struct named_part *first = index->parts, *end = first + index->module->part_count;
	size_t count = 0;

	for (size_t left = end - first; left;) {
		size_t half = left / 2;
		bool is_before = first[half].name_hash < name_hash;

		first += is_before ? half + 1 : 0;
		left = is_before ? left - half - 1 : half;
	}
	while (first + count < end && first[count].name_hash == name_hash)
		count++;
	return (struct namesakes){first, count};
}

struct extent namesakes_extent(struct namesakes namesakes)
{
	struct extent extent = {0};

	if (namesakes.count)
		extent = namesakes.items[0].extent;
	for (size_t i = 1; i < namesakes.count; i++)
		extent.end = MAX(extent.end, namesakes.items[i].extent.end);
	return extent;
}

/* The stock runtime fills in a pattern at run time, so such a name is not known before. */
static bool has_fixed_names(const struct module *module)
{
	char pattern_mark = module->toolchain->stock_runtime->dump->pattern_mark;

	for (size_t i = 0; pattern_mark && i < module->part_count; i++)
		if (strchr(path_base_name(module->parts[i].path), pattern_mark))
			return false;
	return true;
}

static int by_name_and_address(const void *a, const void *b)
{
	const struct named_part *left = a, *right = b;

	if (left->name_hash != right->name_hash)
		return COMPARE(left->name_hash, right->name_hash);
	if (left->extent.start != right->extent.start)
		return COMPARE(left->extent.start, right->extent.start);
	return COMPARE(left->part, right->part);
}

static int name_parts(struct part_index *index)
{
	const struct module *module = index->module;

	index->parts = calloc(module->part_count + 1, sizeof(*index->parts));
	if (!index->parts)
		return -ENOMEM;
	for (size_t i = 0; i < module->part_count; i++) {
		const struct part *part = &module->parts[i];

		index->parts[i] = (struct named_part){
			part_name_hash(part->path), {part->address, part->address + part->size}, i};
	}
	qsort(index->parts, module->part_count, sizeof(*index->parts), by_name_and_address);
	index->entry_count = 1; /* the seal */
	for (size_t i = 0, count; i < module->part_count; i += count) {
		count = part_index_find(index, index->parts[i].name_hash).count;
		index->entry_count += count + (count > 1);
	}
	return 0;
}

int part_indexes_get(struct part_indexes *indexes, const struct module *module,
		     struct part_index **out)
{
	struct part_index *index;

	HASH_FIND_PTR(indexes->by_module, &module, index);
	if (index || !has_fixed_names(module)) {
		*out = index;
		return 0;
	}
	index = calloc(1, sizeof(*index));
	if (!index)
		return -ENOMEM;
	index->module = module;
	index->id = HASH_COUNT(indexes->by_module) + 1;

	int r = name_parts(index);

	if (r == 0)
		HASH_ADD_PTR(indexes->by_module, module, index);
	if (r < 0 || HASH_ADD_FAILED(index)) {
		part_index_destroy(index);
		return -ENOMEM;
	}
	*out = index;
	return 0;
}

/* Adds an entry to the map, or deletes it. */
typedef int entry_action(const struct tables *tables, const struct part_key *key,
			 const struct part_entry *entry);

static int add_entry(const struct tables *tables, const struct part_key *key,
		     const struct part_entry *entry)
{
	int r = tables_add(tables, TABLE_PARTS, key, entry);

	/* A key always has the same value, so an entry that could not be deleted is still right. */
	return r == -EEXIST ? 0 : r;
}

static int delete_entry(const struct tables *tables, const struct part_key *key,
			const struct part_entry *entry _unused_)
{
	tables_delete(tables, TABLE_PARTS, key);
	return 0;
}

/* Acts on the entries for one name; see struct part_entry. */
static int visit_name(const struct tables *tables, uint32_t id, struct namesakes namesakes,
		      entry_action *action)
{
	struct part_entry whole = {.extent = namesakes_extent(namesakes)};
	struct part_key key = {id, 0, namesakes.items[0].name_hash};

	for (size_t i = 0; i < namesakes.count;) {
		struct part_entry span = {.extent = namesakes.items[i++].extent};

		for (; i < namesakes.count && namesakes.items[i].extent.start <= span.extent.end;
		     i++)
			span.extent.end = MAX(span.extent.end, namesakes.items[i].extent.end);
		whole.bytes += span.extent.end - span.extent.start;
		key.ordinal = ++whole.span_count;
		if (whole.span_count == 1 && i == namesakes.count)
			break;

		int r = action(tables, &key, &span);

		if (r < 0)
			return r;
	}
	key.ordinal = 0;
	return action(tables, &key, &whole);
}

/* Acts on all of an index's entries but the seal, until an action fails. */
static int visit_entries(const struct tables *tables, const struct part_index *index,
			 entry_action *action)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < index->module->part_count;) {
		struct namesakes namesakes = part_index_find(index, index->parts[i].name_hash);

		r = visit_name(tables, index->id, namesakes, action);
		i += namesakes.count;
	}
	return r;
}

static struct part_key seal_of(const struct part_index *index)
{
	return (struct part_key){.index = index->id, .ordinal = SEAL_ORDINAL};
}

/* Returns false if the index has to stay. */
static bool evict(struct part_indexes *indexes, const struct tables *tables,
		  struct part_index *index)
{
	struct part_key seal = seal_of(index);
	int r = tables_delete(tables, TABLE_PARTS, &seal);

	if (r < 0 && r != -ENOENT)
		return false;
	visit_entries(tables, index, delete_entry);
	DL_DELETE(indexes->in_map, index);
	indexes->entry_count -= index->entry_count;
	index->is_in_map = false;
	return true;
}

static bool make_room(struct part_indexes *indexes, const struct tables *tables,
		      const struct part_index *wanted)
{
	if (wanted->entry_count > MAX_PART_ENTRIES)
		return false;
	while (indexes->in_map && indexes->entry_count + wanted->entry_count > MAX_PART_ENTRIES)
		if (wanted->used_ns - indexes->in_map->used_ns < LEAST_STAY_NS ||
		    !evict(indexes, tables, indexes->in_map))
			return false;
	return true;
}

void part_indexes_use(struct part_indexes *indexes, const struct tables *tables,
		      struct part_index *index)
{
	struct part_key seal = seal_of(index);

	index->used_ns = clock_now_ns();
	if (index->is_in_map) {
		DL_DELETE(indexes->in_map, index);
		DL_APPEND(indexes->in_map, index);
		return;
	}
	if (!make_room(indexes, tables, index))
		return;
	/* After a failure the index has no seal. It keeps its room, so it is not tried again. */
	if (visit_entries(tables, index, add_entry) == 0)
		add_entry(tables, &seal, &(struct part_entry){0});
	DL_APPEND(indexes->in_map, index);
	indexes->entry_count += index->entry_count;
	index->is_in_map = true;
}
