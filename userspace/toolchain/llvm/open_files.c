#include "toolchain/llvm/open_files.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/llvm/sources.h"

/* The sink's answer about one of the module's sources, kept so that it is asked once. */
struct llvm_opened_source {
	UT_hash_handle hh;
	uint32_t source;
	struct llvm_open_file *file; /* NULL when unwanted */
};

static void file_destroy(struct llvm_open_file *file)
{
	llvm_line_counts_deinit(&file->lines);
	free(file);
}

void llvm_open_files_deinit(struct llvm_open_files *files)
{
	HASH_DESTROY(files->by_source, free);
	HASH_DESTROY(files->by_key, file_destroy);
	free(TAKE_PTR(files->current));
}

static int ask_sink(struct llvm_open_files *files, uint32_t source, struct llvm_open_file **out)
{
	struct source_name name = llvm_sources_name(files->module->sources, source);
	struct llvm_file_key key = {0};

	*out = NULL;
	if (files->sink->open_file(files->sink, &name, &key.handle) < 0)
		return -ENOMEM;
	if (!key.handle)
		return 0;
	if (llvm_sources_identity(files->module->sources, source, &key.identity) < 0)
		return -ENOMEM;
	HASH_FIND(hh, files->by_key, &key, sizeof(key), *out);
	if (*out)
		return 0;

	_cleanup_free_ struct llvm_open_file *file = calloc(1, sizeof(*file));

	if (!file)
		return -ENOMEM;
	file->key = key;
	HASH_ADD(hh, files->by_key, key, sizeof(key), file);
	if (HASH_ADD_FAILED(file))
		return -ENOMEM;
	*out = TAKE_PTR(file);
	return 0;
}

static int open_source(struct llvm_open_files *files, uint32_t source, struct llvm_open_file **out)
{
	struct llvm_opened_source *known;

	HASH_FIND(hh, files->by_source, &source, sizeof(source), known);
	if (!known) {
		_cleanup_free_ struct llvm_opened_source *added = calloc(1, sizeof(*added));

		if (!added || ask_sink(files, source, &added->file) < 0)
			return -ENOMEM;
		added->source = source;
		HASH_ADD(hh, files->by_source, source, sizeof(source), added);
		if (HASH_ADD_FAILED(added))
			return -ENOMEM;
		known = TAKE_PTR(added);
	}
	*out = known->file;
	return 0;
}

int llvm_open_files_select(struct llvm_open_files *files, const struct llvm_definition *definition)
{
	const struct llvm_unit *unit = &files->module->sources->units[definition->unit];
	struct cursor encoded = llvm_covfun_entry_at(files->module, definition->offset).encoded;
	uint64_t count = cursor_uleb(&encoded);
	bool any_wanted = false;

	files->current_count = 0;
	if (!count || count > cursor_left(&encoded))
		return -EBADMSG;
	if (ARRAY_RESERVE(files->current, files->current_capacity, count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		uint64_t index = cursor_uleb(&encoded);

		if (encoded.failed || index >= unit->source_count)
			return -EBADMSG;
		if (open_source(files, unit->first_source + index, &files->current[i]) < 0)
			return -ENOMEM;
		any_wanted |= files->current[i] != NULL;
	}
	files->current_count = count;
	return any_wanted;
}
