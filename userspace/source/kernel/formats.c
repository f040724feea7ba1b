#include "source/kernel/formats.h"

#include <string.h>

#include "toolchain/registry.h"

static struct dump_format describe_dump(const struct stock_dump *dump)
{
	struct dump_format format = {.magic = dump->magic, .is_in_place = dump->is_in_place};

	format.suffix_bytes = MIN(strlen(dump->suffix) + 1, sizeof(format.suffix));
	memcpy(&format.suffix, dump->suffix, format.suffix_bytes);
	memset(&format.suffix_mask, 0xff, format.suffix_bytes);
	return format;
}

static struct merge_format describe_merge(const struct stock_merge *merge)
{
	struct merge_format format = {
		.magic = merge->magic,
		.variable_bits = merge->variable_bits,
		.foreign_bits = merge->foreign_bits,
		.version_offset = merge->version_offset,
		.oldest_version = merge->oldest_version,
	};

	_Static_assert(MAX_FORMAT_VERSIONS == STOCK_MAX_VERSIONS, "BPF has the same table");
	memcpy(format.address_offsets, merge->address_offsets, sizeof(format.address_offsets));
	return format;
}

struct stock_formats formats_describe(void)
{
	struct stock_formats formats = {.least_merge_bytes = UINT64_MAX};

	for (size_t i = 0; toolchains[i]; i++) {
		const struct stock_runtime *runtime = toolchains[i]->stock_runtime;

		if (runtime->dump)
			formats.dumps[formats.dump_count++] = describe_dump(runtime->dump);
		if (runtime->merge) {
			formats.merges[formats.merge_count++] = describe_merge(runtime->merge);
			formats.least_merge_bytes =
				MIN(formats.least_merge_bytes, runtime->merge->least_bytes);
		}
	}
	return formats;
}

const struct stock_merge *formats_find_merge(uint64_t word)
{
	for (size_t i = 0; toolchains[i]; i++) {
		const struct stock_merge *merge = toolchains[i]->stock_runtime->merge;

		if (merge && MAGIC_MATCHES(merge, word))
			return merge;
	}
	return NULL;
}
