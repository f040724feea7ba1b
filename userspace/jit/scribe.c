#include "jit/scribe.h"

#include <errno.h>
#include <gelf.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "jit/debug_object.h"

/* Kept while it is registered, so that the library puts no unwind table over its code. */
struct scribe_object {
	uint64_t address;
	UT_hash_handle hh;
	size_t count;
	profkeep_jit_handle handles[];
};

static void forget(struct scribe *scribe, struct scribe_object *object)
{
	for (size_t i = 0; i < object->count; i++)
		profkeep_jit_unregister(scribe->jit, object->handles[i]);
	free(object);
}

void scribe_unregister(struct scribe *scribe, uint64_t address)
{
	struct scribe_object *object;

	HASH_FIND(hh, scribe->objects, &address, sizeof(address), object);
	if (object) {
		HASH_DEL(scribe->objects, object);
		forget(scribe, object);
	}
}

void scribe_deinit(struct scribe *scribe)
{
	while (scribe->objects)
		scribe_unregister(scribe, scribe->objects->address);
	profkeep_jit_close(TAKE_PTR(scribe->jit));
}

static int open_dump(struct scribe *scribe, pid_t pid)
{
	struct profkeep_jit_options options = {
		.struct_size = sizeof(options),
		.flags = PROFKEEP_JIT_DUMP,
		.pid = pid,
	};
	char path[PATH_MAX];
	int r = profkeep_jit_open(&options, &scribe->jit);

	if (!r)
		r = profkeep_jit_dump_path(scribe->jit, path, sizeof(path));
	if (!r)
		r = dump_store_expect(scribe->store, path, getpid());
	if (r < 0)
		profkeep_jit_close(TAKE_PTR(scribe->jit));
	return r;
}

/* The object's own copy of the code is unrelocated. Returns the largest size that was not found. */
static size_t find_code(struct debug_object *object, struct memory *memory)
{
	size_t missing = 0;
	GElf_Shdr header;

	/* One piece for a section is quicker to fetch, and to search, than one for each function.
	 */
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

static int describe(struct scribe *scribe, struct debug_object *source, struct memory *memory,
		    uint64_t address, uint64_t time_ns)
{
	size_t missing = find_code(source, memory);

	if (missing > PROFKEEP_JIT_MAX_CODE_BYTES)
		return -E2BIG;

	_cleanup_free_ void *zeros = calloc(1, missing + 1);
	_cleanup_free_ struct scribe_object *object =
		calloc(1, sizeof(*object) + source->count * sizeof(*object->handles));

	if (!zeros || !object)
		return -ENOMEM;
	for (size_t i = 0; i < source->count; i++) {
		source->functions[i].code = source->functions[i].code ?: zeros;
		source->functions[i].time_ns = time_ns;
	}

	int r = scribe->jit ? 0 : open_dump(scribe, memory->pid);

	if (!r)
		r = profkeep_jit_register_batch(scribe->jit, source->functions, source->count,
						object->handles);
	if (r < 0)
		return r;
	object->address = address;
	object->count = source->count;
	HASH_ADD(hh, scribe->objects, address, sizeof(address), object);
	if (HASH_ADD_FAILED(object))
		forget(scribe, object);
	object = NULL;
	return 0;
}

int scribe_register(struct scribe *scribe, struct memory *memory, uint64_t address, uint64_t size,
		    uint64_t time_ns)
{
	void *bytes = memory_get(memory, address, size);
	struct debug_object object;

	scribe_unregister(scribe, address);
	if (!bytes)
		return -EFAULT;

	int r = debug_object_init(&object, bytes, size);

	if (!r && object.count)
		r = describe(scribe, &object, memory, address, time_ns);
	debug_object_deinit(&object);
	return r;
}
