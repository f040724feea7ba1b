#include "toolchain/llvm/sources.h"

#include <errno.h>
#include <limits.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/path.h"
#include "toolchain/llvm/covfun.h"
#include "toolchain/llvm/names.h"

/* Versions as stored, which is one less than in LLVM's names for them. */
#define OLDEST_VERSION 3
#define FIRST_VERSION_WITH_DIRECTORY 5

#define MAX_SOURCES (1U << 24) /* over all units */

/* What comes before each unit's list. */
struct covmap_header {
	uint32_t unused_count;
	uint32_t list_bytes;
	uint32_t unused_bytes;
	uint32_t version;
};

DEFINE_CLEANUP(struct llvm_sources *, llvm_sources_destroy)

void llvm_sources_destroy(struct llvm_sources *sources)
{
	if (!sources)
		return;
	llvm_lookup_deinit(&sources->unit_by_hash);
	buffer_deinit(&sources->text);
	free(sources->units);
	free(sources->items);
	free(sources);
}

/*
 * Adds a unit from its list of files. The list is a count, and then a block for
 * llvm_names_inflate() in which each name follows its length.
 */
static int add_unit(struct llvm_sources *sources, struct cursor list, bool has_directory)
{
	_cleanup_(buffer_deinit) struct buffer inflated = {0};
	uint64_t count = cursor_uleb(&list);
	int r = llvm_names_inflate(&list, &inflated);

	if (r < 0)
		return r;
	if (count > inflated.size || sources->count + count > MAX_SOURCES ||
	    sources->text.size + inflated.size > LLVM_MAX_TEXT_BYTES)
		return -EBADMSG;
	if (ARRAY_RESERVE(sources->items, sources->capacity, sources->count + count) < 0)
		return -ENOMEM;
	sources->units[sources->unit_count++] =
		(struct llvm_unit){sources->count, count, has_directory};

	struct cursor names = cursor_make("__llvm_covmap", inflated.data, inflated.size);
	uint32_t directory = 0; /* the text begins with an empty string */

	for (size_t i = 0; i < count; i++) {
		uint64_t length = cursor_uleb(&names);
		const char *name = cursor_bytes(&names, length);
		uint32_t offset = sources->text.size;

		if (!name || length > PATH_MAX)
			return -EBADMSG;
		sources->items[sources->count++] = (struct llvm_source){directory, offset, 0};
		buffer_bytes(&sources->text, name, length);
		buffer_zeros(&sources->text, 1);
		if (i == 0 && has_directory)
			directory = offset;
	}
	return sources->text.failed ? -ENOMEM : 0;
}

/* Steps over one unit, and returns its list. */
static struct cursor next_list(struct cursor *covmap, struct covmap_header *header)
{
	cursor_copy(covmap, header, sizeof(*header));

	struct cursor list = cursor_slice(covmap, header->list_bytes);

	cursor_align(covmap, 8);
	return list;
}

static int check_version(const struct covmap_header *header, const char *path, struct error *error)
{
	if (header->version >= OLDEST_VERSION && header->version <= LLVM_NEWEST_COVMAP_VERSION)
		return 0;
	return error_set(
		error, -ENOTSUP,
		"%s has a coverage mapping of version %llu; versions %d to %d are supported", path,
		header->version + 1ULL, OLDEST_VERSION + 1, LLVM_NEWEST_COVMAP_VERSION + 1);
}

int llvm_sources_check_versions(const struct llvm_module *module, struct error *error)
{
	struct cursor covmap =
		cursor_make("__llvm_covmap", module->covmap.data, module->covmap.size);
	struct covmap_header header;

	while (cursor_left(&covmap)) {
		next_list(&covmap, &header);
		if (!covmap.failed && check_version(&header, module->base.path, error) < 0)
			return -ENOTSUP;
	}
	return 0;
}

static int read_units(struct llvm_sources *sources, struct cursor covmap, const char *path,
		      struct error *error)
{
	struct covmap_header header;
	size_t count = 0;

	for (struct cursor ahead = covmap; cursor_left(&ahead); count++)
		next_list(&ahead, &header);
	sources->units = calloc(count + 1, sizeof(*sources->units));
	if (!sources->units || llvm_lookup_init(&sources->unit_by_hash, count) < 0 ||
	    !buffer_zeros(&sources->text, 1))
		return error_no_memory(error);
	while (cursor_left(&covmap)) {
		struct cursor list = next_list(&covmap, &header);

		if (covmap.failed)
			return error_set(error, -EBADMSG,
					 "the lists of sources in %s are cut short", path);
		if (check_version(&header, path, error) < 0)
			return -ENOTSUP;

		struct llvm_search search = {
			.key = llvm_names_hash(list.data + list.offset, cursor_left(&list))};

		if (llvm_lookup_next(&sources->unit_by_hash, &search))
			continue;
		llvm_lookup_add(&sources->unit_by_hash, search.key);

		int r = add_unit(sources, list, header.version >= FIRST_VERSION_WITH_DIRECTORY);

		if (r == -ENOMEM)
			return error_no_memory(error);
		if (r < 0)
			return error_set(error, r, "a list of sources in %s is damaged or too long",
					 path);
	}
	return 0;
}

int llvm_sources_load(struct llvm_module *module, struct error *error)
{
	if (module->sources)
		return 0;

	_cleanup_(llvm_sources_destroy_p) struct llvm_sources *sources =
		calloc(1, sizeof(*sources));

	if (!sources)
		return error_no_memory(error);

	int r = read_units(sources,
			   cursor_make("__llvm_covmap", module->covmap.data, module->covmap.size),
			   module->base.path, error);

	if (r == 0)
		module->sources = TAKE_PTR(sources);
	return r;
}

struct source_name llvm_sources_name(const struct llvm_sources *sources, size_t source)
{
	const char *text = (const char *)sources->text.data;
	const char *directory = text + sources->items[source].directory;

	return (struct source_name){
		.directory = *directory ? directory : NULL,
		.path = text + sources->items[source].path,
	};
}

int llvm_sources_identity(struct llvm_sources *sources, size_t source, uint64_t *identity)
{
	struct llvm_source *item = &sources->items[source];

	if (!item->identity) {
		struct source_name name = llvm_sources_name(sources, source);
		_cleanup_free_ char *path = path_join(name.directory, name.path);

		if (!path)
			return -ENOMEM;
		item->identity = XXH3_64bits(path, strlen(path));
	}
	*identity = item->identity;
	return 0;
}

int llvm_sources_list(struct module *base,
		      int (*visit)(void *context, const struct source_name *name), void *context,
		      struct error *error)
{
	struct llvm_module *module = llvm_module_of(base);
	int r = llvm_sources_load(module, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < module->sources->unit_count; i++) {
		const struct llvm_unit *unit = &module->sources->units[i];

		for (size_t at = unit->has_directory; at < unit->source_count; at++) {
			struct source_name name =
				llvm_sources_name(module->sources, unit->first_source + at);

			r = visit(context, &name);
			if (r < 0)
				return error_system(error, r, "cannot list the sources of %s",
						    base->path);
		}
	}
	return 0;
}
