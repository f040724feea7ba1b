/* Reads an ELF file as a module of clang's --coverage, and encodes and decodes each object's file.
 */
#include <sys/mman.h>

#include "base/file.h"
#include "toolchain/gcov/clang/clang.h"
#include "toolchain/gcov/total.h"

#define MAX_COUNTERS (1 << 16) /* counters in .bss cost the input nothing */

static struct error error;

static void check_objects(const struct gcov_module *module)
{
	_cleanup_(gcov_total_deinit) struct gcov_total total = {0};
	_cleanup_(buffer_deinit) struct buffer image = {0};

	if (gcov_total_prepare(&total, module) < 0)
		abort();
	for (size_t i = 0; i < module->object_count; i++)
		if (gcov_total_encode(&total, module, i, &image) < 0 ||
		    gcov_total_add_image(&total, module, i, &image, "image", &error) < 0)
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("input", 0);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct module *module;

	if (file_write(fd, data, size) < 0 || elf_file_create(fd, "input", &file, &error) < 0 ||
	    toolchain_clang_gcov.module_create(file, &module, &error) < 0 || !module)
		return 0;
	if (module->counter_count <= MAX_COUNTERS)
		check_objects(GCOV_MODULE(module));
	toolchain_clang_gcov.module_destroy(module);
	return 0;
}
