#include "merge/module_index.h"

#include <fcntl.h>

#include "base/file.h"

#define INDEX_FILE "index"

/* In the file, the entry's text follows. Only this process reads it. */
struct link {
	uint64_t previous;
	const struct shard *shard;
	size_t text_bytes; /* with the NUL */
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
	HASH_DESTROY(index->modules, free);
}

/* shard_open() has checked the id's length. NULL when out of memory. */
static struct indexed_module *find_or_add(struct module_index *index, const char *id)
{
	struct indexed_module *module;

	HASH_FIND_STR(index->modules, id, module);
	if (module)
		return module;
	module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;
	memcpy(module->id, id, sizeof(module->id));
	HASH_ADD_STR(index->modules, id, module);
	if (HASH_ADD_FAILED(module))
		free(TAKE_PTR(module));
	return module;
}

static int add_entry(struct module_index *index, const struct shard *shard, json_object *entry)
{
	struct indexed_module *module = find_or_add(index, json_get_text(entry, "id"));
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
	JSON_FOR_EACH(entry, dir->json, "modules") {
		/* A module whose files could not be written is among the shard's losses. */
		int r = json_get_length(entry, "files") ? add_entry(index, shard, entry) : 0;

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
