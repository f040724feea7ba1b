#include "jit/hook_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/elf_file.h"

/* Through O_PATH, since merely opening a device or a FIFO can act or block. Frees `path`. */
static int open_regular(char *path)
{
	_cleanup_close_ int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	struct stat status;

	free(path);
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return file_reopen(fd, O_RDONLY);
}

/* The path is the process's own, in its root. The second way finds a deleted file. */
static int open_mapped(const struct perf_mapping *mapping, const char *path)
{
	int fd = open_regular(text_format("/proc/%u/root%s", mapping->pid, path));

	return fd >= 0 ? fd
		       : open_regular(text_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
						  mapping->pid, mapping->address,
						  mapping->address + mapping->size));
}

static bool locate_hook(int fd, const char *path, struct hook_file *file)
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
	return addresses[0] + file->descriptor_distance == addresses[1];
}

static struct hook_file *add_file(struct hook_file **files, const struct perf_mapping *mapping,
				  const char *path)
{
	_cleanup_close_ int fd = open_mapped(mapping, path);
	struct hook_file *file = fd >= 0 ? calloc(1, sizeof(*file)) : NULL;

	if (!file)
		return NULL;
	file->id = mapping->file;
	HASH_ADD(hh, *files, id, sizeof(file->id), file);
	if (HASH_ADD_FAILED(file)) {
		free(file);
		return NULL;
	}
	file->fd = locate_hook(fd, path, file) ? TAKE_FD(fd) : -1;
	return file;
}

const struct hook_file *hook_files_find(struct hook_file **files,
					const struct perf_mapping *mapping, const char *path)
{
	struct hook_file *file;

	HASH_FIND(hh, *files, &mapping->file, sizeof(mapping->file), file);
	if (!file)
		file = add_file(files, mapping, path);
	if (!file || file->fd < 0 || file->hook_offset - mapping->file_offset >= mapping->size)
		return NULL;
	return file;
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
