#include "toolchain/gcov/builder.h"

#include <errno.h>

#include "base/array.h"

#define MAX_PATH_BYTES_IN_ALL (256 << 20)

int gcov_builder_damaged(const struct gcov_builder *builder, const char *what)
{
	return error_set(builder->error, -EBADMSG, "%s has damaged gcov metadata: %s",
			 builder->file->path, what);
}

int gcov_builder_past_limit(const struct gcov_builder *builder, const char *what, size_t limit)
{
	return error_set(builder->error, -EFBIG, "%s has more %s than the limit of %zu",
			 builder->file->path, what, limit);
}

int gcov_builder_add_object(struct gcov_builder *builder, struct gcov_object object,
			    const char *path)
{
	struct gcov_module *module = builder->module;

	builder->path_bytes += strlen(path);
	if (builder->path_bytes > MAX_PATH_BYTES_IN_ALL)
		return gcov_builder_past_limit(builder, "bytes of paths", MAX_PATH_BYTES_IN_ALL);
	if (module->object_count == GCOV_MAX_OBJECTS)
		return gcov_builder_past_limit(builder, "objects", GCOV_MAX_OBJECTS);
	if (ARRAY_RESERVE(module->objects, module->object_capacity, module->object_count + 1) < 0)
		return error_no_memory(builder->error);
	object.first_function = module->function_count;
	object.function_count = 0;
	object.path = strdup(path);
	if (!object.path)
		return error_no_memory(builder->error);
	module->objects[module->object_count++] = object;
	module->kinds |= object.kinds;
	module->has_relative_path |= path[0] != '/';
	module->has_pattern |= !!strchr(path, '%');
	return 0;
}

int gcov_builder_add_function(struct gcov_builder *builder, const struct gcda_identity *identity)
{
	struct gcov_module *module = builder->module;

	if (module->function_count == GCOV_MAX_FUNCTIONS)
		return gcov_builder_past_limit(builder, "functions", GCOV_MAX_FUNCTIONS);
	if (ARRAY_RESERVE(module->functions, module->function_capacity,
			  module->function_count + 1) < 0)
		return error_no_memory(builder->error);
	module->functions[module->function_count++] = (struct gcov_function){
		.identity = identity ? *identity : (struct gcda_identity){0},
		.object = module->object_count - 1,
		.first_array = module->array_count,
		.present = identity,
	};
	module->objects[module->object_count - 1].function_count++;
	return 0;
}

int gcov_builder_add_array(struct gcov_builder *builder, enum gcov_kind kind, uint64_t address,
			   uint32_t size)
{
	struct gcov_module *module = builder->module;
	struct gcov_array array = {.address = address,
				   .size = size,
				   .function = module->function_count - 1,
				   .kind = kind,
				   .rule = gcov_rule_of(kind)};

	if (!size)
		return 0;

	const Elf64_Phdr *segment = elf_file_segment(builder->file, address, size * 8UL);

	if (!segment || !(segment->p_flags & PF_W) || address % 8)
		return gcov_builder_damaged(builder, "counters lie outside writable memory");
	if (array.rule == GCOV_VALUES && size % GCOV_SITE_WORDS)
		return gcov_builder_damaged(builder, "a value profile has a bad size");
	module->base.counter_count += size;
	if (module->base.counter_count > MODULE_MAX_COUNTER_BYTES / 8)
		return gcov_builder_past_limit(builder, "counters", MODULE_MAX_COUNTER_BYTES / 8);
	if (ARRAY_RESERVE(module->arrays, module->array_capacity, module->array_count + 1) < 0)
		return error_no_memory(builder->error);
	module->arrays[module->array_count++] = array;
	module->functions[array.function].array_count++;
	return 0;
}
