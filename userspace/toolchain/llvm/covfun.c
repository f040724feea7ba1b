#include "toolchain/llvm/covfun.h"

#include <errno.h>

#include "toolchain/llvm/lookup.h"
#include "toolchain/llvm/spill.h"

#define COVMAP_VERSION_OFFSET 12
#define ENTRY_HEADER_BYTES 28
/* Most runs need only a few mappings, and a hash table costs as much as this many searches. */
#define MAX_LINEAR_SEARCHES 64

struct cursor llvm_covfun_cursor(const struct llvm_module *module)
{
	return cursor_make("__llvm_covfun", module->covfun.data, module->covfun.size);
}

struct llvm_covfun_entry llvm_covfun_next(struct cursor *covfun)
{
	struct llvm_covfun_entry entry = {.name_hash = cursor_u64(covfun)};
	uint32_t size = cursor_u32(covfun);

	entry.body_hash = cursor_u64(covfun);
	entry.unit_hash = cursor_u64(covfun);
	entry.encoded = cursor_slice(covfun, size);
	cursor_align(covfun, 8);
	return entry;
}

/* A cursor at `offset`, which holds at least the entry there. */
static struct cursor cursor_at(const struct llvm_module *module, size_t offset)
{
	if (!module->spill) {
		struct cursor covfun = llvm_covfun_cursor(module);

		cursor_seek(&covfun, offset);
		return covfun;
	}

	struct cursor covfun = llvm_spill_read(module->spill, offset, ENTRY_HEADER_BYTES);
	struct cursor header = covfun;

	cursor_u64(&header);

	uint64_t size = ALIGN_UP(ENTRY_HEADER_BYTES + (uint64_t)cursor_u32(&header), 8);

	return size <= cursor_left(&covfun) ? covfun : llvm_spill_read(module->spill, offset, size);
}

struct llvm_covfun_entry llvm_covfun_entry_at(const struct llvm_module *module, size_t offset)
{
	struct cursor covfun = cursor_at(module, offset);

	return llvm_covfun_next(&covfun);
}

bool llvm_covfun_is_placeholder(const struct llvm_covfun_entry *entry)
{
	struct cursor encoded = entry->encoded;

	if (entry->body_hash)
		return false;

	uint64_t file_count = cursor_uleb(&encoded);

	cursor_uleb(&encoded); /* the file */

	uint64_t expression_count = cursor_uleb(&encoded);
	uint64_t region_count = cursor_uleb(&encoded);
	bool is_zero = !(cursor_uleb(&encoded) & 3);

	return file_count == 1 && !expression_count && region_count == 1 && is_zero;
}

/* The entries that are no placeholders, in the order of the section. */
struct llvm_covfun_index {
	struct buffer keys;    /* for each, its two hashes as one uint64_t */
	struct buffer offsets; /* and a uint32_t */
	size_t count;
	bool is_cut_short; /* not all of the spill could be read */
	size_t searches;
	struct llvm_lookup by_key; /* the last entry first, so that a search finds the first */
};

DEFINE_CLEANUP(struct llvm_covfun_index *, llvm_covfun_index_destroy)

void llvm_covfun_index_destroy(struct llvm_covfun_index *index)
{
	if (!index)
		return;
	llvm_lookup_deinit(&index->by_key);
	buffer_deinit(&index->keys);
	buffer_deinit(&index->offsets);
	free(index);
}

static void list_entries(const struct llvm_module *module, struct llvm_covfun_index *index)
{
	for (size_t offset = 0; offset < module->covfun.size;) {
		struct cursor covfun = cursor_at(module, offset);
		size_t start = covfun.offset;
		struct llvm_covfun_entry entry = llvm_covfun_next(&covfun);

		if (!llvm_covfun_is_placeholder(&entry)) {
			buffer_uint(&index->keys, entry.name_hash ^ entry.body_hash,
				    sizeof(uint64_t));
			buffer_uint(&index->offsets, offset, sizeof(uint32_t));
			index->count++;
		}
		if (covfun.failed) {
			index->is_cut_short = module->spill;
			break;
		}
		offset += covfun.offset - start;
	}
}

static int index_entries(struct llvm_module *module)
{
	struct cursor covmap =
		cursor_make("__llvm_covmap", module->covmap.data, module->covmap.size);

	cursor_seek(&covmap, COVMAP_VERSION_OFFSET);
	if (cursor_u32(&covmap) > LLVM_NEWEST_COVMAP_VERSION)
		return -EBADMSG;

	_cleanup_(llvm_covfun_index_destroy_p) struct llvm_covfun_index *index =
		calloc(1, sizeof(*index));

	if (!index)
		return -ENOMEM;
	list_entries(module, index);
	if (index->keys.failed || index->offsets.failed)
		return -ENOMEM;
	module->covfun_index = TAKE_PTR(index);
	return 0;
}

/* Sets *found to the first entry that has the key, or to `count`. 0 or -ENOMEM. */
static int search_index(struct llvm_covfun_index *index, uint64_t key, size_t *found)
{
	const uint64_t *keys = (const uint64_t *)index->keys.data;
	struct llvm_search search = {.key = key};

	if (index->searches++ < MAX_LINEAR_SEARCHES) {
		for (*found = 0; *found < index->count && keys[*found] != key;)
			++*found;
		return 0;
	}
	if (!index->by_key.items) {
		if (llvm_lookup_init(&index->by_key, index->count) < 0)
			return -ENOMEM;
		for (size_t i = index->count; i--;)
			llvm_lookup_add(&index->by_key, keys[i]);
		buffer_deinit(&index->keys);
	}
	*found = index->count;
	if (llvm_lookup_next(&index->by_key, &search))
		*found -= 1 + search.item;
	return 0;
}

int llvm_covfun_find(struct llvm_module *module, size_t function, struct llvm_covfun_entry *out)
{
	uint64_t key =
		llvm_module_name_hash(module, function) ^ llvm_module_body_hash(module, function);
	int r = module->covfun_index ? 0 : index_entries(module);
	struct llvm_covfun_index *index = module->covfun_index;
	size_t found;

	if (r < 0)
		return r;
	r = search_index(index, key, &found);
	if (r < 0)
		return r;
	/* A mapping that could not be read must not pass for one that does not exist. */
	if (found == index->count)
		return index->is_cut_short ? -EBADMSG : -ENOENT;
	*out = llvm_covfun_entry_at(module, ((const uint32_t *)index->offsets.data)[found]);
	return 0;
}

int llvm_covfun_load_mapping(struct llvm_module *module, size_t function,
			     struct llvm_mapping *mapping)
{
	struct llvm_covfun_entry entry;
	int r = llvm_covfun_find(module, function, &entry);

	if (r < 0)
		return r;
	return llvm_mapping_decode(mapping, entry.encoded,
				   module->functions[function].counter_count);
}
