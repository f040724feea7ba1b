#include "toolchain/llvm/values.h"

#include <errno.h>

/* The stock runtime keeps a linked list for each site. A node is a value, a count and a pointer. */
#define NODE_COUNT_OFFSET 8
#define NODE_NEXT_OFFSET 16

struct value_list {
	struct llvm_value items[LLVM_MAX_VALUES_PER_SITE];
	size_t count;
};

/* Reads the lists out of one snapshot. */
struct list_reader {
	const struct llvm_module *module;
	const struct snapshot *snapshot;
	uint64_t bias;
	/*
	 * How many more nodes may be read. Each node is in only one list, so sound lists together
	 * have no more nodes than the snapshot has words.
	 */
	size_t steps_left;
	bool broken;
};

int llvm_values_init(struct llvm_values *values, const struct llvm_module *module)
{
	*values = (struct llvm_values){module,
				       calloc(module->site_count + 1, sizeof(*values->sites))};
	return values->sites ? 0 : -ENOMEM;
}

void llvm_values_deinit(struct llvm_values *values)
{
	for (size_t i = 0; values->sites && i < values->module->site_count; i++)
		free(values->sites[i].items);
	free(TAKE_PTR(values->sites));
}

/* A full site gives up its rarest value for a more frequent one. */
static int site_add(struct llvm_site *site, struct llvm_value added)
{
	struct llvm_value *rarest = site->items;

	for (size_t i = 0; i < site->count; i++) {
		if (site->items[i].value == added.value) {
			site->items[i].count += added.count;
			return 0;
		}
		if (site->items[i].count < rarest->count)
			rarest = &site->items[i];
	}
	if (site->count == LLVM_MAX_VALUES_PER_SITE) {
		if (rarest->count < added.count)
			*rarest = added;
		return 0;
	}

	struct llvm_value *items = reallocarray(site->items, site->count + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	items[site->count++] = added;
	site->items = items;
	return 0;
}

int llvm_values_merge(struct llvm_values *values, const struct llvm_values *other)
{
	for (size_t site = 0; site < values->module->site_count; site++)
		for (size_t i = 0; i < other->sites[site].count; i++)
			if (site_add(&values->sites[site], other->sites[site].items[i]) < 0)
				return -ENOMEM;
	return 0;
}

static uint64_t to_file_address(const struct list_reader *reader, uint64_t address)
{
	address -= reader->bias;
	return reader->module->records.pointer_size == 4 ? (uint32_t)address : address;
}

static void read_list(struct list_reader *reader, uint64_t head, struct value_list *list)
{
	size_t width = reader->module->records.pointer_size;
	uint64_t seen[LLVM_MAX_VALUES_PER_SITE];

	list->count = 0;
	for (uint64_t next = snapshot_read(reader->snapshot, head, width);
	     next && list->count < LLVM_MAX_VALUES_PER_SITE;) {
		uint64_t node = to_file_address(reader, next);
		bool sound = reader->steps_left &&
			     llvm_span_holds(reader->module->nodes, node, NODE_NEXT_OFFSET + width);

		for (size_t i = 0; i < list->count; i++)
			sound &= seen[i] != node;
		if (!sound) {
			reader->broken = true;
			return;
		}
		reader->steps_left--;
		seen[list->count] = node;
		list->items[list->count++] = (struct llvm_value){
			snapshot_read(reader->snapshot, node, 8),
			snapshot_read(reader->snapshot, node + NODE_COUNT_OFFSET, 8),
		};
		next = snapshot_read(reader->snapshot, node + NODE_NEXT_OFFSET, width);
	}
}

static uint64_t count_in(const struct value_list *list, uint64_t value)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].value == value)
			return list->items[i].count;
	return 0;
}

/* Whether a call target or a vtable lies outside the module. */
static bool is_foreign(const struct list_reader *reader, uint64_t value)
{
	return !llvm_span_holds(reader->module->image, to_file_address(reader, value), 1);
}

/*
 * Ranks a target in another module by its address. The addresses differ between processes, but
 * their order is the same in similar processes.
 */
static uint64_t foreign_rank(const struct list_reader *reader, const struct value_list *list,
			     uint64_t value)
{
	uint64_t rank = 1;

	for (size_t i = 0; i < list->count; i++)
		rank += list->items[i].value < value && is_foreign(reader, list->items[i].value);
	return rank;
}

/* Adds what one site has counted in `now`, less what it had counted in `before`. */
static int add_site(struct llvm_values *values, size_t site, struct list_reader *now,
		    struct list_reader *before)
{
	const struct llvm_module *module = values->module;
	uint64_t head = module->heads.address + site * module->records.pointer_size;
	struct value_list list, earlier;

	read_list(now, head, &list);
	read_list(before, head, &earlier);
	for (size_t i = 0; i < list.count; i++) {
		struct llvm_value item = list.items[i];

		item.count -= MIN(item.count, count_in(&earlier, item.value));

		bool is_address = module->site_kinds[site] != LLVM_VALUE_MEMOP_SIZE;

		if (is_address && is_foreign(now, item.value))
			item.value = foreign_rank(now, &list, item.value);
		else if (is_address)
			item.value = to_file_address(now, item.value);
		if (item.count && site_add(&values->sites[site], item) < 0)
			return -ENOMEM;
	}
	return 0;
}

int llvm_values_add(struct llvm_values *values, const struct sample *sample, bool *broken)
{
	const struct llvm_module *module = values->module;
	const struct snapshot *snapshot = sample->now;
	size_t width = module->records.pointer_size;
	struct list_reader now = {module, snapshot, sample->bias, snapshot->count, false};
	struct list_reader before = {module, sample->before, sample->bias,
				     sample->before ? sample->before->count : 0, false};

	for (size_t i = snapshot_seek(snapshot, ALIGN_DOWN(module->heads.address, 8));
	     i < snapshot->count &&
	     snapshot->words[i].address < module->heads.address + module->heads.size;
	     i++) {
		for (size_t offset = 0; offset < 8; offset += width) {
			uint64_t site =
				(snapshot->words[i].address + offset - module->heads.address) /
				width;

			if (site < module->site_count && module->site_kinds[site] != LLVM_NO_SITE &&
			    add_site(values, site, &now, &before) < 0)
				return -ENOMEM;
		}
	}
	*broken = now.broken;
	return 0;
}

/* The site at `index` among a function's, or NULL when its lists are on the heap. */
static struct llvm_site *site_of(const struct llvm_values *values, const struct llvm_record *record,
				 size_t index)
{
	const struct llvm_module *module = values->module;
	size_t first = (record->heads - module->heads.address) / module->records.pointer_size;

	return record->heads ? &values->sites[first + index] : NULL;
}

/*
 * Appends one function's value profile. After a header, each kind of value has its number of sites,
 * a byte for each site with the site's number of values, and then the values.
 */
static void encode_function(const struct llvm_values *values, const struct llvm_record *record,
			    struct buffer *out)
{
	size_t start = out->size, first = 0;
	uint32_t header[2] = {0}; /* its size, and the number of kinds */

	buffer_zeros(out, sizeof(header));
	for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; first += record->sites[kind++]) {
		const struct llvm_site *sites = site_of(values, record, first);

		if (!record->sites[kind])
			continue;
		header[1]++;
		buffer_uint(out, kind, 4);
		buffer_uint(out, record->sites[kind], 4);
		for (size_t i = 0; i < record->sites[kind]; i++)
			buffer_uint(out, sites ? sites[i].count : 0, 1);
		buffer_align(out, 8);
		for (size_t i = 0; sites && i < record->sites[kind]; i++)
			buffer_bytes(out, sites[i].items,
				     sites[i].count * sizeof(struct llvm_value));
	}
	header[0] = out->size - start;
	if (!out->failed)
		memcpy(out->data + start, header, sizeof(header));
}

static bool has_sites(const struct llvm_module *module)
{
	return module->site_count || module->values_on_heap;
}

void llvm_values_encode(const struct llvm_values *values, struct buffer *out)
{
	const struct llvm_module *module = values->module;

	for (size_t i = 0; has_sites(module) && i < module->function_count; i++) {
		struct llvm_record record = llvm_records_get(&module->records, i);

		if (record.site_count)
			encode_function(values, &record, out);
	}
}

static int decode_function(struct llvm_values *values, const struct llvm_record *record,
			   struct cursor *cursor)
{
	size_t first = 0;

	cursor_u64(cursor); /* the size, and the number of kinds */
	for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; first += record->sites[kind++]) {
		struct llvm_site *sites = site_of(values, record, first);

		if (!record->sites[kind])
			continue;
		if (cursor_u64(cursor) != (kind | (uint64_t)record->sites[kind] << 32))
			cursor->failed = true;

		const uint8_t *counts = cursor_bytes(cursor, ALIGN_UP(record->sites[kind], 8));

		for (size_t i = 0; counts && i < record->sites[kind]; i++) {
			struct llvm_value item;

			for (size_t n = counts[i]; n && cursor_copy(cursor, &item, sizeof(item));
			     n--)
				if (sites && site_add(&sites[i], item) < 0)
					return -ENOMEM;
		}
	}
	return 0;
}

int llvm_values_decode(struct llvm_values *values, struct cursor *cursor)
{
	const struct llvm_module *module = values->module;

	for (size_t i = 0; has_sites(module) && i < module->function_count; i++) {
		struct llvm_record record = llvm_records_get(&module->records, i);

		if (record.site_count && decode_function(values, &record, cursor) < 0)
			return -ENOMEM;
	}
	return 0;
}
