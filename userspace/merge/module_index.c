#include "merge/module_index.h"

#include <fcntl.h>

#include "base/file.h"
#include "toolchain/registry.h"
#include "toolchain/reporting.h"

#define INDEX_FILE "index"

/* In the file, the entry's text follows. Only this process reads it. */
struct link {
	uint64_t previous;
	const struct shard *shard;
	size_t text_bytes; /* with the NUL */
};

/* A module of a shard that the result has under another id. */
struct twin {
	uint8_t id[MODULE_ID_BYTES];
	const struct indexed_module *module;
	UT_hash_handle hh;
};

int module_index_init(struct module_index *index, int dir_fd, struct error *error)
{
	*index = (struct module_index){
		.fd = openat(dir_fd, INDEX_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
	if (index->fd < 0 || unlinkat(dir_fd, INDEX_FILE, 0) < 0)
		return error_system(error, -errno, "cannot create a temporary file");
	return 0;
}

void module_index_deinit(struct module_index *index)
{
	cleanup_close(&index->fd);
	HASH_DESTROY(index->twins, free);
	HASH_CLEAR(by_digest, index->digests);
	HASH_DESTROY(index->modules, free);
}

/* shard_open() has checked the id's length. `digest` may be NULL. NULL when out of memory. */
static struct indexed_module *add_module(struct module_index *index, json_object *entry,
					 const uint8_t *digest)
{
	struct indexed_module *module = calloc(1, sizeof(*module));

	if (!module)
		return NULL;
	memcpy(module->id, json_get_text(entry, "id"), sizeof(module->id));
	run_dir_module_id(entry, module->raw_id);
	HASH_ADD_STR(index->modules, id, module);
	if (HASH_ADD_FAILED(module))
		free(TAKE_PTR(module));
	if (!module || !digest)
		return module;
	memcpy(module->digest, digest, MODULE_ID_BYTES);
	HASH_ADD(by_digest, index->digests, digest, MODULE_ID_BYTES, module);
	return module->by_digest.tbl ? module : NULL;
}

static bool add_twin(struct module_index *index, json_object *entry,
		     const struct indexed_module *module)
{
	struct twin *twin = calloc(1, sizeof(*twin));

	if (!twin)
		return false;
	twin->module = module;
	run_dir_module_id(entry, twin->id);
	HASH_ADD(hh, index->twins, id, MODULE_ID_BYTES, twin);
	if (HASH_ADD_FAILED(twin))
		free(TAKE_PTR(twin));
	return twin != NULL;
}

/* NULL when out of memory. */
static struct indexed_module *find_or_add(struct module_index *index, const struct run_dir *dir,
					  json_object *entry)
{
	const struct toolchain *toolchain = toolchain_named(json_get_text(entry, "toolchain"));
	struct stored_module stored = {dir->fd, dir->name, entry};
	const char *id = json_get_text(entry, "id");
	struct indexed_module *module;
	uint8_t digest[MODULE_ID_BYTES];
	int r = 0;

	HASH_FIND_STR(index->modules, id, module);
	if (module)
		return module;
	if (toolchain && toolchain->reporting->twin_digest)
		r = toolchain->reporting->twin_digest(&stored, digest);
	if (r <= 0)
		return r < 0 ? NULL : add_module(index, entry, NULL);
	HASH_FIND(by_digest, index->digests, digest, MODULE_ID_BYTES, module);
	if (!module)
		return add_module(index, entry, digest);
	return add_twin(index, entry, module) ? module : NULL;
}

const uint8_t *module_index_result_id(const struct module_index *index, const uint8_t *id)
{
	struct twin *twin;

	HASH_FIND(hh, index->twins, id, MODULE_ID_BYTES, twin);
	return twin ? twin->module->raw_id : id;
}

static int add_entry(struct module_index *index, const struct shard *shard,
		     const struct run_dir *dir, json_object *entry)
{
	struct indexed_module *module = find_or_add(index, dir, entry);
	const char *text = json_to_text(entry, false);

	if (!module || !text)
		return -ENOMEM;

	struct link link = {module->last, shard, strlen(text) + 1};
	int r = file_write(index->fd, &link, sizeof(link));

	if (r < 0)
		return r;
	module->last = index->size;
	module->entry_count++;
	index->size += sizeof(link) + link.text_bytes;
	return file_write(index->fd, text, link.text_bytes);
}

int module_index_add(struct module_index *index, const struct shard *shard,
		     const struct run_dir *dir, struct error *error)
{
	HASH_DESTROY(index->twins, free);
	JSON_FOR_EACH(entry, dir->json, "modules") {
		/* A module whose files could not be written is among the shard's losses. */
		int r = json_get_length(entry, "files") ? add_entry(index, shard, dir, entry) : 0;

		if (r < 0)
			return error_system(error, r, "cannot write a temporary file");
	}
	return 0;
}

static int compare_ids(const struct indexed_module *a, const struct indexed_module *b)
{
	return strcmp(a->id, b->id);
}

void module_index_sort(struct module_index *index)
{
	HASH_SORT(index->modules, compare_ids);
}

static int read_entry(const struct module_index *index, uint64_t at, struct link *link,
		      json_object **entry)
{
	int r = file_read_at(index->fd, link, sizeof(*link), at);

	if (r < 0)
		return r;

	_cleanup_free_ char *text = malloc(link->text_bytes);

	if (!text)
		return -ENOMEM;
	r = file_read_at(index->fd, text, link->text_bytes, at + sizeof(*link));
	if (r < 0)
		return r;
	*entry = json_tokener_parse(text);
	return *entry ? 0 : -ENOMEM;
}

int module_index_walk(const struct module_index *index, const struct indexed_module *module,
		      entry_visitor *visit, void *context, struct error *error)
{
	struct link link = {.previous = module->last};

	for (size_t i = 0; i < module->entry_count; i++) {
		_cleanup_json_ json_object *entry = NULL;
		int r = read_entry(index, link.previous, &link, &entry);

		if (r < 0)
			return error_system(error, r, "cannot read a temporary file");
		r = visit(context, link.shard, entry, error);
		if (r != 0)
			return r;
	}
	return 0;
}
