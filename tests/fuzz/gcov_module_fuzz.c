/* Reads an ELF file as a gcov module, adds a sample with its tail as the note, and encodes it. */
#include <assert.h>
#include <sys/mman.h>

#include "base/file.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/ledger.h"
#include "toolchain/gcov/tally.h"

#define MAX_COUNTERS (1 << 16) /* counters in .bss cost the input nothing */
#define NOTE_BYTES 128

static struct error error;

static void check_object(struct gcov_tally *tally, const struct gcov_place *place, size_t object)
{
	const struct gcov_module *module = GCOV_MODULE(tally->base.module);
	_cleanup_(buffer_deinit) struct buffer image = {0};
	_cleanup_free_ char *path = NULL;

	if (gcov_total_encode(&tally->counted, module, object, &image) < 0 ||
	    gcov_total_add_image(&tally->counted, module, object, &image, "image", &error) < 0)
		abort();
	gcov_place_resolve(place, module->objects[object].path, &path, &error);
}

static void use_module(struct module *module, const uint8_t *note)
{
	const struct gcov_module *own = GCOV_MODULE(module);
	_cleanup_(snapshot_deinit) struct snapshot now = {0};
	_cleanup_(findings_deinit) struct findings findings = {0};
	struct sample sample = {.now = &now, .note = note, .note_size = NOTE_BYTES};
	struct counts added = {0};
	struct ledger *ledger;
	struct tally *tally;

	for (size_t i = 0; i < own->array_count; i++) {
		assert(toolchain_gcov.word_role(module, own->arrays[i].address).part >= 0);
		for (uint64_t at = 0; at <= own->arrays[i].size; at++)
			snapshot_append(&now, own->arrays[i].address + at * 8, at + 1);
	}
	if (gcov_tally_create(module, true, &tally, &error) < 0 ||
	    gcov_tally_add(tally, &sample, &added, &findings, &error) < 0 ||
	    gcov_delivery.ledger_create(module, true, &ledger, &error) < 0 ||
	    gcov_delivery.ledger_record(ledger, LEDGER_FINAL, tally, &sample, &findings, &error) <
		    0)
		abort();
	for (size_t i = 0; i < added.count; i++)
		assert(toolchain_gcov.function_of(module, added.items[i].index) <
		       own->function_count);
	for (size_t i = 0; i < own->object_count; i++)
		check_object(GCOV_TALLY(tally), &GCOV_LEDGER(ledger)->place, i);
	free(added.items);
	gcov_delivery.ledger_destroy(ledger);
	gcov_tally_destroy(tally);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_close_ int fd = memfd_create("input", 0);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct module *module;

	if (size < NOTE_BYTES || file_write(fd, data, size) < 0 ||
	    elf_file_create(fd, "input", &file, &error) < 0 ||
	    toolchain_gcov.module_create(file, &module, &error) < 0 || !module)
		return 0;
	module->path = module->name = "input";
	if (module->counter_count <= MAX_COUNTERS)
		use_module(module, data + size - NOTE_BYTES);
	toolchain_gcov.module_destroy(module);
	return 0;
}
