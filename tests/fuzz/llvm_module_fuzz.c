/*
 * Reads an ELF file as an LLVM module, and adds samples made of the file's own bytes. Then writes,
 * reloads and evaluates the result.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "llvm_sink.h"
#include "toolchain/llvm/llvm.h"

#define MAX_COUNTER_BYTES (1 << 20) /* sections in .bss cost the input nothing */

static char directory[] = "/tmp/profkeep-fuzz-XXXXXX";
static int directory_fd;
static struct error error;

static void remove_directory(void)
{
	unlinkat(directory_fd, "out.profraw", 0);
	unlinkat(directory_fd, "out.lines", 0);
	rmdir(directory);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	if (!mkdtemp(directory))
		abort();
	directory_fd = open(directory, O_DIRECTORY);
	return atexit(remove_directory);
}

/* The file's initial memory, so that mutations reach the lists of values; and a few counts. */
static void take_snapshot(const struct elf_file *file, const struct module *module, unsigned step,
			  struct snapshot *snapshot)
{
	for (size_t i = 0; i < module->section_count; i++) {
		struct section section = module->sections[i];
		_cleanup_free_ uint64_t *words = calloc(1, section.size);

		assert(section.address % 8 == 0 && section.size % 8 == 0 && section.size);
		elf_file_read(file, section.address, words, section.size, &error);
		for (size_t at = 0; at < section.size / 8; at += step)
			words[at] +=
				toolchain_llvm.word_role(module, section.address + 8 * at).grows;

		int r = snapshot_append_memory(snapshot, section.address, words, section.size,
					       section.fill);

		assert(r == 0);
	}
}

/* Overwrites the end of the profile, where the values are, with the snapshot's first words. */
static void damage_profile(const struct snapshot *snapshot)
{
	_cleanup_close_ int fd = openat(directory_fd, "out.profraw", O_WRONLY);
	size_t count = MIN(snapshot->count, 8);

	lseek(fd, -8 * (off_t)count, SEEK_END);
	for (size_t i = 0; i < count; i++)
		file_write(fd, &snapshot->words[i].value, 8);
}

/* What has been stored must load again, as the same module. */
static void store_and_load(struct module *module, const struct destination *out)
{
	struct stored_module stored = {directory_fd, directory, out->entry};
	struct module *loaded;

	if (toolchain_llvm.reporting->module_store(module, out, &error) < 0 ||
	    toolchain_llvm.reporting->module_load(&stored, true, &loaded, &error) < 0)
		abort();
	assert(loaded->counter_count == module->counter_count);
	toolchain_llvm.module_destroy(loaded);
}

static void use_module(const struct elf_file *file, struct module *module)
{
	_cleanup_(snapshot_deinit) struct snapshot now = {0}, before = {0};
	_cleanup_(findings_deinit) struct findings findings = {0};
	_cleanup_json_ json_object *entry = json_object_new_object();
	struct destination out = {.dir_fd = directory_fd, .entry = entry, .findings = &findings};
	struct sample samples[] = {
		{.now = &before},
		{.now = &now, .before = &before, .forked = true},
	};
	struct counts added = {0};
	struct tally *tally;

	take_snapshot(file, module, 1, &now);
	take_snapshot(file, module, 3, &before);
	if (toolchain_llvm.tally_create(module, true, &tally, &error) < 0)
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		if (toolchain_llvm.tally_add(tally, &samples[i], &added, &findings, &error) < 0)
			abort();
		for (size_t at = 0; at < added.count; at++) {
			uint64_t index = added.items[at].index;

			assert(index < module->counter_count);
			assert(!at || added.items[at - 1].index < index);
			toolchain_llvm.function_name(module,
						     toolchain_llvm.function_of(module, index));
		}
	}
	if (toolchain_llvm.tally_write(tally, &out, &error) < 0 ||
	    toolchain_llvm.tally_load(tally, directory_fd, entry, &error) < 0)
		abort();
	store_and_load(module, &out);
	evaluate_every_way(tally, &added);
	damage_profile(&now);
	toolchain_llvm.tally_load(tally, directory_fd, entry, &error);
	free(added.items);
	toolchain_llvm.tally_destroy(tally);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("input", 0);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct module *module;
	uint64_t bytes = 0;

	if (file_write(fd, data, size) < 0 || elf_file_create(fd, "input", &file, &error) < 0 ||
	    toolchain_llvm.module_create(file, &module, &error) < 0 || !module)
		return 0;
	module->path = "input";
	module->name = "out";
	for (size_t i = 0; i < module->section_count; i++)
		bytes += module->sections[i].size;
	if (bytes <= MAX_COUNTER_BYTES)
		use_module(file, module);
	toolchain_llvm.module_destroy(module);
	return 0;
}
