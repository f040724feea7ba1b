/* What `profkeep perf` reads of a JIT that talks only to gdb: its ELF objects, and its program. */
#include <errno.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "jit/probe/debug_object.h"
#include "jit/probe/hook_file.h"

/*
 * The library reads every name, line and frame. It refuses a whole batch for one bad description,
 * so a damaged part has to have been left out by then.
 */
static void register_all(const struct debug_object *object)
{
	const struct profkeep_jit_options options = {.struct_size = sizeof(options),
						     .flags = PROFKEEP_JIT_GDB};
	struct profkeep_jit *jit;

	if (profkeep_jit_open(&options, &jit) < 0)
		abort();

	int r = profkeep_jit_register_batch(jit, object->functions, object->count, NULL);

	if (r < 0 && r != -E2BIG)
		abort();
	profkeep_jit_close(jit);
}

static void try_object(const uint8_t *data, size_t size)
{
	struct debug_object object;

	if (debug_object_init(&object, data, size) == 0)
		register_all(&object);
	debug_object_deinit(&object);
}

static void try_program(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("input", MFD_CLOEXEC);
	struct hook_file file;

	if (file_write(fd, data, size) < 0)
		abort();
	hook_file_locate(fd, "input", &file);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	/* With a jitdump switched on, the library would read code at the input's addresses. */
	return unsetenv("PROFKEEP_JIT");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_object(data, size);
	try_program(data, size);
	return 0;
}
