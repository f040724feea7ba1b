#include "cover/built_file.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/code_file.h"

struct reading {
	struct built_file *file;
	bool has_parts, has_rust;
};

static void read_part(void *context, const struct code_part *part)
{
	struct reading *reading = context;
	struct built_file *file = reading->file;

	reading->has_parts = true;
	reading->has_rust |= part->is_rust;
	if (part->is_member)
		file->shape = SHAPE_ARCHIVE;
	else if (part->is_linked)
		file->shape = SHAPE_LINKED;
	file->is_instrumented |= part->is_instrumented;
	file->counters |= part->counters;
	if (part->is_instrumented)
		code_part_list_sources(part, &file->names);
	else if (part->has_code)
		code_part_list_sources(part, &file->plain_names);
}

/* rustc's symbols name no source, so these are the names that its root may have. */
static void guess_rust_sources(struct built_file *file)
{
	const char *name = path_base_name(file->path);
	bool is_library = strchr(name, '.') && text_starts_with(name, "lib");

	name += is_library ? strlen("lib") : 0;
	buffer_bytes(&file->plain_names, name, strcspn(name, "."));
	buffer_string(&file->plain_names, ".rs");
	buffer_string(&file->plain_names, is_library ? "lib.rs" : "main.rs");
}

/* Reading bitcode takes LLVM, so these are the sources that builds give such an object's name. */
static void guess_bitcode_sources(struct built_file *file)
{
	static const char *const suffixes[] = {"", ".c", ".cc", ".cpp", ".cxx"};
	const char *name = path_base_name(file->path);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		buffer_bytes(&file->plain_names, name, strlen(name) - strlen(".o"));
		buffer_string(&file->plain_names, suffixes[i]);
	}
}

void built_file_destroy(struct built_file *file)
{
	buffer_deinit(&file->names);
	buffer_deinit(&file->plain_names);
	free(file);
}

int built_file_create(const char *path, struct built_file **out)
{
	_cleanup_(built_file_destroy_p) struct built_file *file =
		calloc(1, sizeof(*file) + strlen(path) + 1);
	struct reading reading = {.file = file};

	if (!file)
		return -ENOMEM;
	memcpy(file->path, path, strlen(path) + 1);
	code_file_visit(path, read_part, &reading);
	if (!reading.has_parts) {
		if (!text_ends_with(path, ".o") || !code_file_is_plain_bitcode(path))
			return 0;
		guess_bitcode_sources(file);
	}
	if (reading.has_rust && !file->is_instrumented)
		guess_rust_sources(file);
	if (file->names.failed || file->plain_names.failed)
		return -ENOMEM;
	*out = TAKE_PTR(file);
	return 0;
}
