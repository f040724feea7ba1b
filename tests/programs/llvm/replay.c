/*
 * llvm-replay ELF mend|raw|append PID...
 *
 * Adds up what dump.c wrote for each PID, writes out.profraw and entry.json in the current
 * directory, and prints the findings' ids. "append" starts from those two files. Exits with 3 when
 * ELF is not instrumented, and with 1 and the cause on an error.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/file.h"
#include "toolchain/llvm/llvm.h"

static struct error error;
static struct findings findings;

static void check(int result)
{
	if (result < 0) {
		fprintf(stderr, "%s: %s\n", strerror(-result), error.text);
		_exit(1);
	}
}

static int read_dump(const struct module *module, const char *pid, const char *suffix,
		     struct snapshot *snapshot, uint64_t *bias)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	char name[64];

	snprintf(name, sizeof(name), "%s.%s", pid, suffix);

	int r = file_read(AT_FDCWD, name, SIZE_MAX / 4, &bytes);
	struct cursor cursor = cursor_make(name, bytes.data, bytes.size);

	*bias = cursor_u64(&cursor);
	while (cursor_left(&cursor)) {
		uint64_t address = cursor_u64(&cursor), size = cursor_u64(&cursor);
		const uint8_t *memory = cursor_bytes(&cursor, size);

		for (size_t i = 0; memory && i < module->section_count; i++) {
			struct section section = module->sections[i];

			if (section.address - address < size)
				check(snapshot_append_memory(snapshot, section.address,
							     memory + (section.address - address),
							     section.size, section.fill));
		}
	}
	return r;
}

static void add_process(struct tally *tally, const char *pid)
{
	_cleanup_(snapshot_deinit) struct snapshot now = {0}, inherited = {0};
	struct sample sample = {.now = &now};
	struct counts added = {0};

	sample.forked = read_dump(tally->module, pid, "inherited", &inherited, &sample.bias) == 0;
	if (sample.forked)
		sample.before = &inherited;
	check(read_dump(tally->module, pid, "now", &now, &sample.bias));
	check(toolchain_llvm.tally_add(tally, &sample, &added, &findings, &error));
	free(added.items);
}

static void write_clone(const struct tally *tally)
{
	_cleanup_json_ json_object *entry = json_object_new_object();
	struct destination destination = {
		.dir_fd = AT_FDCWD, .entry = entry, .findings = &findings};
	struct tally *clone;

	check(toolchain_llvm.tally_clone(tally, &clone, &error));
	check(toolchain_llvm.tally_write(clone, &destination, &error));
	check(json_replace_file(AT_FDCWD, "entry.json", entry));
	toolchain_llvm.tally_destroy(clone);
}

int main(int argc, char **argv)
{
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	_cleanup_json_ json_object *earlier = NULL;
	struct module *module;
	struct tally *tally;

	if (argc < 3)
		return 2;
	check(elf_file_create(open(argv[1], O_RDONLY), argv[1], &file, &error));
	check(toolchain_llvm.module_create(file, &module, &error));
	if (!module)
		return 3;
	module->path = argv[1];
	module->name = "out";
	check(toolchain_llvm.tally_create(module, strcmp(argv[2], "raw") != 0, &tally, &error));
	if (!strcmp(argv[2], "append")) {
		check(json_read_file(AT_FDCWD, "entry.json", SIZE_MAX / 4, &earlier));
		check(toolchain_llvm.tally_load(tally, AT_FDCWD, earlier, &error));
	}
	for (int i = 3; i < argc; i++)
		add_process(tally, argv[i]);
	write_clone(tally);
	for (size_t i = 0; i < findings.count; i++)
		puts(findings.items[i].cause->id);
	findings_deinit(&findings);
	toolchain_llvm.tally_destroy(tally);
	toolchain_llvm.module_destroy(module);
	return 0;
}
