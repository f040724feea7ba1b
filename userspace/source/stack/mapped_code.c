#include "source/stack/mapped_code.h"

#include <fcntl.h>

#include "base/file.h"

static bool is_module(const struct mapped_code *code, const struct binary *binary)
{
	for (size_t i = 0; i < code->module_count; i++)
		if (code->modules[i].binary == binary)
			return true;
	return false;
}

/* Closes `candidate`, which may be an error. NULL on failure. */
static struct binary *inspect(struct mapped_code *code, int candidate)
{
	_cleanup_close_ int fd = candidate;
	const struct binary *binary = fd < 0 ? NULL : catalog_inspect(code->catalog, fd);

	if (binary)
		unwinder_hold(code->unwinder, binary, fd);
	return (struct binary *)binary;
}

/* For a line that the runtime has made from the dynamic loader's list; see protocol.h. */
static struct binary *find_build(struct mapped_code *code, const struct proc_map *map)
{
	struct builds *builds = &code->unwinder->builds;
	struct binary *binary = builds_find(builds, map->path, map->inode);

	if (binary) {
		code->has_used_builds = true;
		return binary;
	}
	binary = inspect(code, builds_open(code->pid, map->path, map->inode));
	if (binary)
		builds_add(builds, map->path, map->inode, binary);
	return binary;
}

static struct binary *find_mapped(struct mapped_code *code, const struct proc_map *map)
{
	_cleanup_close_ int path_fd = proc_open_mapped_file(code->pid, map);

	return path_fd < 0 ? NULL : inspect(code, file_reopen(path_fd, O_RDONLY));
}

static bool open_mapping(struct mapped_code *code, const struct proc_map *map,
			 struct code_place *out)
{
	struct binary *binary = map->device ? find_mapped(code, map) : find_build(code, map);

	/* A module that is loaded twice has two sets of counters, and a frame cannot say which. */
	if (!binary || is_module(code, binary))
		return false;
	*out = (struct code_place){.binary = binary, .bias = map->start - map->offset};
	return !map->device ||
	       unwinder_find_bias(code->unwinder, binary, map->offset, map->start, &out->bias);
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
	if (!map->inode || proc_map_is_gate(map)) {
		*out = (struct code_place){.bias = map->start, .is_gate = proc_map_is_gate(map)};
		return out->is_gate || strcmp(map->path, "[vdso]") == 0;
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

static bool leads_to_module(const struct mapped_code *code, uint64_t word)
{
	for (size_t i = 0; i < code->module_count; i++)
		if (module_has_code(&code->modules[i], word & CODE_ADDRESS_MASK))
			return true;
	return false;
}

/*
 * Whether the part of a stack that a walk did not reach could hold a call in a module. Words that
 * look like return addresses prove no call, but without any there can be none.
 */
static bool may_hide_calls(const struct mapped_code *code, const struct thread_stack *stack,
			   uint64_t top, const struct walk *walk)
{
	const struct registers *registers = &stack->registers;
	size_t width = registers->machine == EM_386 ? 4 : 8;
	uint64_t address = registers->values[registers_sp_number(registers->machine)], word;

	/* The last frame's own return address may lie just below `reach`. */
	if (walk->reach > address)
		address = walk->reach - width;
	if (address > top || (!walk->reach && leads_to_module(code, registers->pc)))
		return true;
	for (size_t i = 0; !walk->reach && i < REGISTER_COUNT; i++)
		if (leads_to_module(code, registers->values[i]))
			return true;
	for (address = ALIGN_DOWN(address, width); address + width <= top; address += width)
		if (!thread_stack_read(stack, address, &word) || leads_to_module(code, word))
			return true;
	return false;
}

int mapped_code_walk(struct mapped_code *code, const struct thread_stack *stack, uint64_t top,
		     struct walk *out)
{
	struct code_finder finder = {mapped_code_find, code, &code->catalog->code};
	int r = unwinder_walk(code->unwinder, stack, &finder, out);
	size_t kept = 0;

	/* A file that was remembered may be gone, with the same build now in its place. */
	if (r == 0 && out->end == WALK_NO_FILE && TAKE(code->has_used_builds, false)) {
		code->unwinder->builds = (struct builds){0};
		memset(code->remembered, 0, sizeof(code->remembered));
		r = unwinder_walk(code->unwinder, stack, &finder, out);
	}
	if ((out->end == WALK_NO_FILE || out->end == WALK_NO_RULE) &&
	    !may_hide_calls(code, stack, top, out))
		out->end = WALK_WHOLE;
	for (size_t i = 0; i < out->count; i++)
		if (is_module(code, out->frames[i].binary))
			out->frames[kept++] = out->frames[i];
	out->count = kept;
	return r;
}
