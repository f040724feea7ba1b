/* The JIT library's readers of an ELF object and of .eh_frame, and what it builds from them. */
#include <stdlib.h>

#include "runtime/jit/frame.h"
#include "runtime/jit/object.h"

static void try_object(const uint8_t *data, size_t size)
{
	struct profkeep_jit_function *functions;
	size_t count;

	if (jit_object_functions(data, size, &functions, &count) < 0)
		return;
	for (size_t i = 0; i < count; i++)
		if (!strlen(functions[i].name) || !functions[i].size ||
		    (i && functions[i].address - functions[i - 1].address < functions[i - 1].size))
			abort();
	free(functions);
}

/* What is written must read back, with the address that it was written for. */
static void try_frames(const uint8_t *data, size_t size)
{
	struct jit_frame_walk walk = {{data, size, false}, 0, 0};
	struct jit_frame frame;
	uint64_t address;

	while (jit_frame_next(&walk, &frame, &address) > 0) {
		struct jit_writer out = {0};

		jit_frame_put_table(&out, &frame, 0x100, 0x10);
		out = (struct jit_writer){malloc(out.size), 0};
		jit_frame_put_table(&out, &frame, 0x100, 0x10);

		struct jit_frame_walk written = {{out.data, out.size, false}, 0x1100, 0};

		if (jit_frame_next(&written, &frame, &address) != 1 || address != 0x1000)
			abort();
		free(out.data);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_object(data, size);
	try_frames(data, size);
	return 0;
}
