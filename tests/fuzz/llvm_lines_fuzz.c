/*
 * Loads a module from a .lines file and a .profraw file, and then reads another profile as the
 * stock runtime's. The input is the sizes of the first two files, and then the three files.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/file.h"
#include "llvm_sink.h"
#include "toolchain/llvm/llvm.h"

#define CHECKSUM_OFFSET 176 /* see docs/llvm.md */

static char directory[] = "/tmp/profkeep-fuzz-XXXXXX";
static struct stored_module stored = {.dir_path = directory};
static struct error error;

static void remove_directory(void)
{
	unlinkat(stored.dir_fd, "m.lines", 0);
	unlinkat(stored.dir_fd, "m.profraw", 0);
	rmdir(directory);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	if (!mkdtemp(directory))
		abort();
	stored.dir_fd = open(directory, O_DIRECTORY);
	stored.entry = json_tokener_parse("{\"files\": [\"m.profraw\"], \"lines\": \"m.lines\"}");
	return atexit(remove_directory);
}

static void write_file(const char *name, const void *bytes, size_t size)
{
	/* Renaming over a file would make some file systems flush it to the disk. */
	unlinkat(stored.dir_fd, name, 0);
	if (file_replace(stored.dir_fd, name, bytes, size) < 0)
		abort();
}

/* Repairs the header's checksum, so that mutations reach the checks behind it. */
static void write_lines(const void *bytes, size_t size)
{
	_cleanup_(buffer_deinit) struct buffer copy = {0};

	buffer_bytes(&copy, bytes, size);
	if (size >= CHECKSUM_OFFSET + sizeof(uint64_t)) {
		uint64_t checksum = XXH3_64bits(copy.data, CHECKSUM_OFFSET);

		memcpy(copy.data + CHECKSUM_OFFSET, &checksum, sizeof(checksum));
	}
	write_file("m.lines", copy.data, copy.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct toolchain_reporting *reporting = toolchain_llvm.reporting;
	struct cursor input = cursor_make("input", data, size);
	uint16_t lines_size = cursor_u16(&input), profile_size = cursor_u16(&input);
	const void *lines = cursor_bytes(&input, lines_size);
	const void *profile = cursor_bytes(&input, profile_size);
	struct module *module;
	struct tally *tally;

	if (input.failed)
		return 0;
	write_lines(lines, lines_size);
	write_file("m.profraw", profile, profile_size);
	if (reporting->module_load(&stored, false, &module, &error) < 0)
		return 0;
	module->path = module->name = "m";

	_cleanup_close_ int stock = memfd_create("stock", 0);

	if (file_write(stock, data + input.offset, cursor_left(&input)) < 0 ||
	    toolchain_llvm.tally_create(module, false, &tally, &error) < 0)
		abort();
	toolchain_llvm.tally_load(tally, stored.dir_fd, stored.entry, &error);
	reporting->tally_add_stock_file(tally, stock, "stock", &error);
	evaluate_every_way(tally, &(struct counts){0});
	toolchain_llvm.tally_destroy(tally);
	toolchain_llvm.module_destroy(module);
	return 0;
}
