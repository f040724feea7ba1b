/* Usage: stock-facts FILE... Prints each file's `struct stock_facts` as one line of JSON. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/module.h"
#include "toolchain/llvm/llvm.h"

#define PRINT(field) printf("\"" #field "\": %" PRIu64 ", ", (uint64_t)module->stock.field)

static void print_module(const struct module *module)
{
	printf("{");
	PRINT(can_reset);
	PRINT(run_once_counter);
	PRINT(hides_wrappers);
	PRINT(fork_return);
	PRINT(fork_end);
	PRINT(exit_dump_start);
	PRINT(has_fork_handlers);
	PRINT(dump_flags);
	PRINT(list_head);
	PRINT(list_slot);
	PRINT(pointer_size);
	PRINT(release);
	if (module->toolchain == &toolchain_gcov)
		printf("\"must_count\": %d, ", gcov_module_must_count(GCOV_MODULE(module)));
	printf("\"sections\": [");
	for (size_t i = 0; i < module->section_count; i++)
		printf("%s[%" PRIu64 ", %" PRIu64 "]", i ? ", " : "", module->sections[i].address,
		       module->sections[i].size);
	printf("]}\n");
}

static int print_file(const char *path, struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct module *module = NULL;
	int r = elf_file_create(fd, path, &file, error);

	if (r == 0)
		r = toolchain_llvm.module_create(file, &module, error);
	if (r == 0 && !module)
		r = toolchain_gcov.module_create(file, &module, error);
	if (r < 0)
		return r;
	if (!module) {
		printf("null\n");
		return 0;
	}
	print_module(module);
	module->toolchain->module_destroy(module);
	return 0;
}

int main(int argc, char **argv)
{
	struct error error;

	for (int i = 1; i < argc; i++) {
		if (print_file(argv[i], &error) < 0) {
			fprintf(stderr, "%s\n", error.text);
			return 1;
		}
	}
	return 0;
}
