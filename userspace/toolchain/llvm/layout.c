#include "toolchain/llvm/layout.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "toolchain/llvm/spill.h"

/*
 * Records may share counters, as those of weak functions do. A file whose records claim more than
 * MAX_SHARING times the counters that it has is taken to be damaged.
 */
#define MAX_SHARING 16

int llvm_layout_damaged(const char *path, const char *what, struct error *error)
{
	return error_set(error, -EBADMSG, "%s has damaged profile metadata: %s", path, what);
}

static int compare_functions(const void *left, const void *right)
{
	const struct llvm_function *a = left, *b = right;

	if (a->first_counter != b->first_counter)
		return COMPARE(a->first_counter, b->first_counter);
	return COMPARE(a->record, b->record);
}

int llvm_layout_index_functions(struct llvm_module *module, const char *path, bool *has_sites,
				struct error *error)
{
	const struct llvm_records *records = &module->records;
	struct llvm_span bitmaps = TAKE(module->bitmaps, (struct llvm_span){0});
	unsigned shift = llvm_module_is_single_byte(module) ? 0 : 3;
	size_t count = llvm_records_count(records);
	uint64_t total = 0, total_bitmap_bytes = 0;
	bool sorted = true;

	module->base.counter_count = module->counters.size >> shift;
	if (module->base.counter_count > LLVM_MAX_COUNTERS)
		return error_set(error, -EFBIG, "%s has more counters than the limit of %llu", path,
				 LLVM_MAX_COUNTERS);
	if (records->bytes.size % llvm_records_unit(records))
		return llvm_layout_damaged(path, "__llvm_prf_data is not a whole number of records",
					   error);
	if (shift && (module->counters.address | module->counters.size) % 8)
		return llvm_layout_damaged(path, "__llvm_prf_cnts is misaligned", error);
	module->functions = calloc(count, sizeof(*module->functions));
	if (!module->functions)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++) {
		struct llvm_record record = llvm_records_get(records, i);
		struct llvm_function *function = &module->functions[i];

		if (!llvm_records_fit(records, &record, module->counters))
			return llvm_layout_damaged(path, "a function's counters are out of bounds",
						   error);
		if (record.bitmap_bytes) {
			if (!llvm_span_holds(bitmaps, record.bitmap, record.bitmap_bytes))
				return llvm_layout_damaged(
					path, "a function's bitmap is out of bounds", error);
			module->bitmaps = bitmaps;
			total_bitmap_bytes += record.bitmap_bytes;
		}
		*function = (struct llvm_function){
			.first_counter = (record.counters - module->counters.address) >> shift,
			.counter_count = record.counter_count,
			.record = i,
		};
		*has_sites |= record.site_count != 0;
		sorted &= !i || function[-1].first_counter <= function->first_counter;
		total += record.counter_count;
	}
	if (total > MAX_SHARING * module->base.counter_count ||
	    total_bitmap_bytes / MAX_SHARING > bitmaps.size)
		return llvm_layout_damaged(path, "its functions' counters overlap", error);
	if (!sorted)
		qsort(module->functions, count, sizeof(*module->functions), compare_functions);
	module->function_count = count;
	return 0;
}

int llvm_layout_index_sites(struct llvm_module *module, const char *path, uint64_t file_size,
			    struct error *error)
{
	size_t width = module->records.pointer_size;
	uint64_t total = 0;

	module->site_count = module->heads.size / width;
	module->site_kinds = malloc(module->site_count + 1);
	if (!module->site_kinds)
		return error_no_memory(error);
	memset(module->site_kinds, LLVM_NO_SITE, module->site_count);
	for (size_t i = 0; i < module->function_count; i++) {
		struct llvm_record record = llvm_records_get(&module->records, i);
		size_t site = (record.heads - module->heads.address) / width;

		total += record.site_count;
		if (total > MAX_SHARING * module->site_count + file_size)
			return llvm_layout_damaged(path, "it has too many value sites", error);
		module->values_on_heap |= record.site_count && !record.heads;
		if (!record.site_count || !record.heads)
			continue;
		if ((record.heads | module->heads.address) % width ||
		    !llvm_span_holds(module->heads, record.heads, record.site_count * width))
			return llvm_layout_damaged(
				path, "a function's value sites are out of bounds", error);
		for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; site += record.sites[kind++])
			memset(module->site_kinds + site, kind, record.sites[kind]);
	}
	return 0;
}

/* Two programs can have the same functions in different files, so the mappings are hashed too. */
void llvm_layout_compute_id(struct llvm_module *module)
{
	const struct buffer *parts[] = {&module->records.bytes, &module->names,	 &module->build_id,
					&module->covfun,	&module->covmap, &module->vtables};
	struct {
		XXH128_hash_t parts[ARRAY_SIZE(parts)];
		struct llvm_span spans[4];
		uint64_t numbers[3];
	} all = {
		.spans = {module->counters, module->bitmaps, module->heads, module->nodes},
		.numbers = {module->records.version_word, module->records.address,
			    module->bias_address},
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (parts[i] == &module->covfun && module->spill)
			all.parts[i] = llvm_spill_hash(module->spill);
		else
			all.parts[i] = XXH3_128bits(parts[i]->data, parts[i]->size);
	}

	XXH128_hash_t id = XXH3_128bits(&all, sizeof(all));

	_Static_assert(sizeof(id) == MODULE_ID_BYTES, "the digest is the id");
	memcpy(module->base.id, &id, sizeof(id));
}
