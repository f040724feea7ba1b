#include "jit/probe/hook_file.h"

#include "source/process/event_file.h"
#include "toolchain/elf_file.h"

bool hook_file_locate(int fd, const char *path, struct hook_file *file)
{
	static const char *const names[] = {"__jit_debug_register_code", "__jit_debug_descriptor"};
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	uint64_t addresses[ARRAY_SIZE(names)];
	struct error error;

	if (elf_file_create(fd, path, &elf, &error) < 0 || elf->pointer_size != 8 ||
	    elf_file_symbols(elf, names, addresses, ARRAY_SIZE(names), &error) < 0 ||
	    !addresses[0] || !addresses[1])
		return false;

	const Elf64_Phdr *segment = elf_file_segment(elf, addresses[0], 1);

	if (!segment)
		return false;
	file->hook_offset = addresses[0] - segment->p_vaddr + segment->p_offset;
	file->descriptor_distance = addresses[1] - addresses[0];
	/* False if the distance does not fit in 32 bits. */
	return addresses[0] + file->descriptor_distance == addresses[1];
}

/* Adds a file to the cache. Takes over `*fd` if the file has a hook. NULL when out of memory. */
static struct hook_file *add_file(struct hook_file **files, const struct hook_file_key *key,
				  int *fd, const char *path)
{
	struct hook_file *file = calloc(1, sizeof(*file));

	if (!file)
		return NULL;
	file->key = *key;
	HASH_ADD(hh, *files, key, sizeof(file->key), file);
	if (HASH_ADD_FAILED(file)) {
		free(file);
		return NULL;
	}
	file->fd = hook_file_locate(*fd, path, file) ? TAKE_FD(*fd) : -1;
	return file;
}

const struct hook_file *hook_files_find(struct hook_file **files, const struct tree_event *event)
{
	const struct proc_map *map = &event->map;
	struct identity identity;
	/* A hook's offset from any other file would put a breakpoint in the wrong place. */
	_cleanup_close_ int fd = event_file_open(event, &identity);

	if (fd < 0)
		return NULL;

	struct hook_file_key key = {identity.key, identity.is_fresh ? event->time_ns : 0};
	struct hook_file *file;

	HASH_FIND(hh, *files, &key, sizeof(key), file);
	if (!file)
		file = add_file(files, &key, &fd, map->path);
	if (!file || file->fd < 0 || file->hook_offset - map->offset >= map->end - map->start)
		return NULL;
	return file;
}

bool hook_file_is_same(const struct hook_file *a, const struct hook_file *b)
{
	const struct protocol_file *first = &a->key.content.file, *second = &b->key.content.file;

	return first->device == second->device && first->inode == second->inode &&
	       a->hook_offset == b->hook_offset && a->descriptor_distance == b->descriptor_distance;
}

void hook_files_clear(struct hook_file **files)
{
	struct hook_file *file = *files;

	HASH_CLEAR(hh, *files);
	while (file) {
		struct hook_file *next = file->hh.next;

		cleanup_close(&file->fd);
		free(file);
		file = next;
	}
}
