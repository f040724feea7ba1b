/*
 * Unwinds a stack that a program has left in its region. The input is the region, and then the
 * module's ELF file with its unwind tables.
 */
#include <assert.h>

#include "collected_file.h"
#include "source/region/region_calls.h"
#include "source/stack/mapped_code.h"

#define REGION_BYTES 1024
#define BIAS 0x100000

/* The input's one copy of a stack fills both slots. */
static void read_region(struct collected_file *file, struct unwinder *unwinder, const uint8_t *data)
{
	_cleanup_(region_calls_deinit) struct region_calls found = {0};
	_cleanup_close_ int fd = memfd_create("region", 0);
	struct protocol_message message = {.bias = BIAS, .flags = REGION_SEQUEL};
	struct protocol_header header;

	memcpy(&header, data, sizeof(header));
	for (size_t slot = 0; slot < STACK_SLOTS; slot++) {
		lseek(fd, slot * PROTOCOL_STACK_SLOT_BYTES, SEEK_SET);
		file_write(fd, data, REGION_BYTES);
	}
	region_calls_find(unwinder, &file->catalog,
			  &(struct region_source){fd, &header, &message, file->binary, getpid()},
			  &found);
}

/* Only BPF takes a stack of a 32-bit program, or one that stands in a call. */
static void walk_as_bpf_would(struct collected_file *file, struct unwinder *unwinder,
			      const uint8_t *data)
{
	_cleanup_(walk_deinit) struct walk walk = {0};
	struct code_place module = {.binary = file->binary, .bias = BIAS};
	struct mapped_code code = {.unwinder = unwinder,
				   .catalog = &file->catalog,
				   .maps = &(struct proc_maps){0},
				   .modules = &module,
				   .module_count = 1};
	size_t offset = sizeof(struct protocol_header) + sizeof(struct protocol_stack);
	struct protocol_stack copy;

	memcpy(&copy, data + sizeof(struct protocol_header), sizeof(copy));
	if (copy.machine != EM_X86_64 && copy.machine != EM_386 && copy.machine != EM_AARCH64)
		return;

	struct thread_stack stack = {
		.registers = {.machine = copy.machine, .pc = copy.pc, .known = copy.known},
		.is_in_call = true,
		.pieces = {{copy.address, data + offset, REGION_BYTES - offset}},
		.piece_count = 1,
	};

	memcpy(stack.registers.values, copy.registers, sizeof(stack.registers.values));
	mapped_code_walk(&code, &stack, 0, &walk);
	assert(walk.end != WALK_MISSING);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < REGION_BYTES)
		return 0;

	_cleanup_(collected_file_deinit) struct collected_file file = {0};
	_cleanup_(unwinder_deinit) struct unwinder unwinder = {0};

	if (!collected_file_init(&file, data + REGION_BYTES, size - REGION_BYTES))
		return 0;
	unwinder_hold(&unwinder, file.binary, file.fd);
	read_region(&file, &unwinder, data);
	walk_as_bpf_would(&file, &unwinder, data);
	return 0;
}
