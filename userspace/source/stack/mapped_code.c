#include "source/stack/mapped_code.h"

#include <fcntl.h>

#include "base/file.h"

static bool open_mapping(struct mapped_code *code, const struct proc_map *map,
			 struct code_place *out)
{
	_cleanup_close_ int path_fd = proc_open_mapped_file(code->pid, map);
	_cleanup_close_ int fd = path_fd < 0 ? -1 : file_reopen(path_fd, O_RDONLY);
	const struct binary *binary = fd < 0 ? NULL : catalog_inspect(code->catalog, fd);

	if (!binary)
		return false;
	unwinder_hold(code->unwinder, binary, fd);
	out->binary = (struct binary *)binary;
	return unwinder_find_bias(code->unwinder, binary, map->offset, map->start, &out->bias);
}

static bool module_has_code(const struct code_place *module, uint64_t address)
{
	for (size_t i = 0; i < module->binary->segment_count; i++) {
		const Elf64_Phdr *segment = &module->binary->segments[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - module->bias - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

bool mapped_code_find(void *context, uint64_t address, struct code_place *out)
{
	struct mapped_code *code = context;

	for (size_t i = 0; i < code->module_count; i++) {
		if (module_has_code(&code->modules[i], address)) {
			*out = code->modules[i];
			return true;
		}
	}

	const struct proc_map *map = proc_maps_find(code->maps, address);

	if (!map || !map->is_executable)
		return false;
	if (!map->inode) {
		*out = (struct code_place){NULL, map->start};
		return strcmp(map->path, "[vdso]") == 0;
	}
	for (size_t i = 0; i < MAPPED_CODE_REMEMBERED; i++) {
		if (code->remembered[i].map == map) {
			*out = code->remembered[i].place;
			return true;
		}
	}
	if (!open_mapping(code, map, out))
		return false;

	size_t slot = code->opened_count++ % MAPPED_CODE_REMEMBERED;

	code->remembered[slot].map = map;
	code->remembered[slot].place = *out;
	return true;
}

static bool is_module(const struct mapped_code *code, const struct binary *binary)
{
	for (size_t i = 0; i < code->module_count; i++)
		if (code->modules[i].binary == binary)
			return true;
	return false;
}

int mapped_code_walk(struct mapped_code *code, const struct thread_stack *stack, struct walk *out)
{
	int r = unwinder_walk(code->unwinder, stack,
			      &(struct code_finder){mapped_code_find, code, &code->catalog->code},
			      out);
	size_t kept = 0;

	for (size_t i = 0; i < out->count; i++)
		if (is_module(code, out->frames[i].binary))
			out->frames[kept++] = out->frames[i];
	out->count = kept;
	return r;
}
