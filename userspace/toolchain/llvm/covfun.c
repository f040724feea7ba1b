#include "toolchain/llvm/covfun.h"

#include <errno.h>

#include "toolchain/llvm/lookup.h"

#define COVMAP_VERSION_OFFSET 12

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

struct llvm_covfun_entry llvm_covfun_entry_at(const struct llvm_module *module, size_t offset)
{
	struct cursor covfun = llvm_covfun_cursor(module);

	cursor_seek(&covfun, offset);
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

/*
 * Builds module->mapping_offsets. For each function that holds 1 plus the offset of the first
 * matching entry that is no placeholder, or 0 when no entry matches.
 */
static int index_entries(struct llvm_module *module)
{
	_cleanup_(llvm_lookup_deinit) struct llvm_lookup functions = {0};
	_cleanup_free_ uint32_t *offsets = calloc(module->function_count, sizeof(*offsets));
	struct cursor covmap =
		cursor_make("__llvm_covmap", module->covmap.data, module->covmap.size);
	struct cursor covfun = llvm_covfun_cursor(module);

	cursor_seek(&covmap, COVMAP_VERSION_OFFSET);
	if (cursor_u32(&covmap) > LLVM_NEWEST_COVMAP_VERSION)
		return -EBADMSG;
	if (!offsets || llvm_lookup_init(&functions, module->function_count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < module->function_count; i++)
		llvm_lookup_add(&functions, llvm_module_name_hash(module, i) ^
						    llvm_module_body_hash(module, i));
	while (cursor_left(&covfun)) {
		size_t offset = covfun.offset;
		struct llvm_covfun_entry entry = llvm_covfun_next(&covfun);
		struct llvm_search search = {.key = entry.name_hash ^ entry.body_hash};

		if (llvm_covfun_is_placeholder(&entry))
			continue;
		while (llvm_lookup_next(&functions, &search) && !offsets[search.item])
			offsets[search.item] = offset + 1;
	}
	module->mapping_offsets = TAKE_PTR(offsets);
	return 0;
}

int llvm_covfun_load_mapping(struct llvm_module *module, size_t function,
			     struct llvm_mapping *mapping)
{
	int r = module->mapping_offsets ? 0 : index_entries(module);

	if (r < 0)
		return r;
	if (!module->mapping_offsets[function])
		return -ENOENT;

	struct llvm_covfun_entry entry =
		llvm_covfun_entry_at(module, module->mapping_offsets[function] - 1);

	return llvm_mapping_decode(mapping, entry.encoded,
				   module->functions[function].counter_count);
}
