#include "jit/probe/object_dump.h"

#include <elf.h>
#include <errno.h>
#include <gelf.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "jit/probe/debug_object.h"

/*
 * An object that the process has registered. Its functions stay registered with the JIT library
 * until the process drops the object, so that the library places no unwind table over them.
 */
struct registered_object {
	uint64_t address;
	UT_hash_handle hh;
	size_t count;
	profkeep_jit_handle handles[];
};

static void forget(struct object_dump *dump, struct registered_object *object)
{
	for (size_t i = 0; i < object->count; i++)
		profkeep_jit_unregister(dump->jit, object->handles[i]);
	free(object);
}

void object_dump_unregister(struct object_dump *dump, uint64_t address)
{
	struct registered_object *object;

	HASH_FIND(hh, dump->objects, &address, sizeof(address), object);
	if (object) {
		HASH_DEL(dump->objects, object);
		forget(dump, object);
	}
}

void object_dump_deinit(struct object_dump *dump)
{
	while (dump->objects)
		object_dump_unregister(dump, dump->objects->address);
	profkeep_jit_close(TAKE_PTR(dump->jit));
}

static int open_dump(struct object_dump *dump, pid_t pid)
{
	struct profkeep_jit_options options = {
		.struct_size = sizeof(options),
		.flags = PROFKEEP_JIT_DUMP,
		.pid = pid,
	};
	char path[PATH_MAX];
	int r = profkeep_jit_open(&options, &dump->jit);

	if (r < 0)
		return r;
	r = profkeep_jit_dump_path(dump->jit, path, sizeof(path));
	if (r == 0 && !store_expect(dump->store, SOURCE_PROBE, getpid(), path))
		r = -ENOMEM;
	if (r < 0)
		profkeep_jit_close(TAKE_PTR(dump->jit));
	return r;
}

/*
 * Points each function at its code in the process, since the object's own copy is not relocated.
 * Returns the size of the largest function whose code could not be read.
 */
static size_t find_code(struct debug_object *object, struct memory *memory)
{
	size_t missing = 0;
	GElf_Shdr header;

	/* Whole sections are quicker to fetch, and to search, than single functions. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			memory_get(memory, header.sh_addr, header.sh_size);
	for (size_t i = 0; i < object->count; i++) {
		struct profkeep_jit_function *function = &object->functions[i];

		function->code = memory_get(memory, function->address, function->size);
		if (!function->code)
			missing = MAX(missing, function->size);
	}
	return missing;
}

/* Writes the object's functions to the jitdump, with zeros for code that could not be read. */
static int write_functions(struct object_dump *dump, struct debug_object *source,
			   struct memory *memory, uint64_t address, uint64_t time_ns)
{
	size_t missing = find_code(source, memory);

	if (missing > PROFKEEP_JIT_MAX_CODE_BYTES)
		return -E2BIG;

	_cleanup_free_ void *zeros = calloc(1, missing + 1);
	_cleanup_free_ struct registered_object *object =
		calloc(1, sizeof(*object) + source->count * sizeof(*object->handles));

	if (!zeros || !object)
		return -ENOMEM;
	for (size_t i = 0; i < source->count; i++) {
		if (!source->functions[i].code)
			source->functions[i].code = zeros;
		source->functions[i].time_ns = time_ns;
	}

	int r = dump->jit ? 0 : open_dump(dump, memory->pid);

	if (r < 0)
		return r;
	r = profkeep_jit_register_batch(dump->jit, source->functions, source->count,
					object->handles);
	if (r < 0)
		return r;
	object->address = address;
	object->count = source->count;
	HASH_ADD(hh, dump->objects, address, sizeof(address), object);
	if (HASH_ADD_FAILED(object))
		forget(dump, object);
	object = NULL;
	return 0;
}

int object_dump_register(struct object_dump *dump, struct memory *memory, uint64_t address,
			 uint64_t size, uint64_t time_ns)
{
	const void *bytes = memory_get(memory, address, size);
	struct debug_object object;

	object_dump_unregister(dump, address);
	if (!bytes)
		return -EFAULT;
	/* A JIT may use a format of its own, for a plug-in of gdb's. Erlang does. */
	if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return 0;

	int r = debug_object_init(&object, bytes, size);

	if (r == 0 && object.count)
		r = write_functions(dump, &object, memory, address, time_ns);
	debug_object_deinit(&object);
	return r;
}
