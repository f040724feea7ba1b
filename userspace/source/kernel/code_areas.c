#include "source/kernel/code_areas.h"

#include <errno.h>

#include "base/array.h"

/* Each file is also indexed under this time, in case it is touched while it is loaded. */
#define ANY_TIME UINT64_MAX

struct code_key {
	uint64_t inode;
	uint64_t size;
	uint64_t modified_ns;
};

struct indexed_code {
	struct code_key key;
	struct binary *binary;
	UT_hash_handle hh;
};

bool binary_has_lines(const struct binary *binary)
{
	for (size_t i = 0; binary && i < MAX_MODULES_PER_FILE; i++)
		if (binary->tracked[i] && !binary->tracked[i]->module->lacks_lines)
			return true;
	return false;
}

void code_index_deinit(struct code_index *index)
{
	HASH_DESTROY(index->files, free);
	unwinder_deinit(&index->unwinder);
}

/* overlayfs may put the number of a layer into the upper bits of an inode number. */
static struct code_key key_of(uint64_t inode, uint64_t size, uint64_t modified_ns)
{
	return (struct code_key){(uint32_t)inode, size, modified_ns};
}

static struct indexed_code *find_file(const struct code_index *index, struct code_key key)
{
	struct indexed_code *file;

	HASH_FIND(hh, index->files, &key, sizeof(key), file);
	return file;
}

static void put_file(struct code_index *index, struct binary *binary, uint64_t inode,
		     uint64_t modified_ns)
{
	struct code_key key = key_of(inode, binary->file.size, modified_ns);
	struct indexed_code *file = find_file(index, key);

	if (file) {
		file->binary = binary;
		return;
	}
	file = malloc(sizeof(*file));
	if (!file)
		return;
	*file = (struct indexed_code){.key = key, .binary = binary};
	HASH_ADD(hh, index->files, key, sizeof(key), file);
	if (HASH_ADD_FAILED(file))
		free(file);
}

void code_index_add(struct code_index *index, struct binary *binary, uint64_t inode, int fd)
{
	if (!binary)
		return;

	const struct indexed_code *known =
		find_file(index, key_of(inode, binary->file.size, binary->file.modified_ns));

	if (known && known->binary == binary)
		return;
	put_file(index, binary, inode, binary->file.modified_ns);
	put_file(index, binary, inode, ANY_TIME);
	index->has_lines |= binary_has_lines(binary);
	unwinder_hold(&index->unwinder, binary, fd);
}

void code_index_forget_doomed(struct code_index *index)
{
	struct indexed_code *file, *next;

	HASH_ITER(hh, index->files, file, next) {
		if (!file->binary->is_doomed)
			continue;
		HASH_DEL(index->files, file); /* NOLINT: the table has the file */
		free(file);
	}
	unwinder_forget_doomed(&index->unwinder);
}

void code_areas_deinit(struct code_areas *areas)
{
	free(areas->items);
	*areas = (struct code_areas){0};
}

int code_areas_append(struct code_areas *areas, const struct code_index *index,
		      const struct area_part *part)
{
	struct executable_area area = {.extent = part->extent,
				       .offset = part->offset_pages * getpagesize(),
				       .is_vdso = !part->inode};

	if (areas->count && area.extent.start < areas->items[areas->count - 1].extent.end)
		return 0;

	const struct indexed_code *file =
		find_file(index, key_of(part->inode, part->size, part->modified_ns));

	if (!file)
		file = find_file(index, key_of(part->inode, part->size, ANY_TIME));
	if (file)
		area.binary = file->binary;
	if (ARRAY_RESERVE(areas->items, areas->capacity, areas->count + 1) < 0)
		return -ENOMEM;
	areas->items[areas->count++] = area;
	return 0;
}

int code_areas_copy(struct code_areas *copy, const struct code_areas *areas)
{
	copy->count = 0;
	if (!areas->count)
		return 0;
	if (ARRAY_RESERVE(copy->items, copy->capacity, areas->count) < 0)
		return -ENOMEM;
	memcpy(copy->items, areas->items, areas->count * sizeof(*areas->items));
	copy->count = areas->count;
	return 0;
}

static int compare_with_area(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct executable_area *area = item;

	if (address < area->extent.start)
		return -1;
	return address >= area->extent.end;
}

const struct executable_area *code_areas_find(const struct code_areas *areas, uint64_t address)
{
	if (!areas->count)
		return NULL;
	return bsearch(&address, areas->items, areas->count, sizeof(*areas->items),
		       compare_with_area);
}
