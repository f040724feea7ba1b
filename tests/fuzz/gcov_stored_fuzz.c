/*
 * Loads a GCC module from an output directory, mends it and evaluates it in each way. The input is
 * the files of a module with one object, each after its 32-bit length: the counts, the notes and
 * the layout.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/mend.h"
#include "toolchain/gcov/reporting.h"
#include "toolchain/gcov/stops.h"
#include "toolchain/gcov/tally.h"
#include "toolchain/line_functions.h"

#define MAX_COUNTERS 100000 /* a few bytes can stand for a gigabyte of zeros */

static const char *const names[] = {"gcda/counts", "gcda/notes", "gcda/layout"};
static char directory[] = "/tmp/profkeep-fuzz-XXXXXX";
static int dir_fd = -1;
static struct error error;

static void remove_directory(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		unlinkat(dir_fd, names[i], 0);
	unlinkat(dir_fd, "gcda", AT_REMOVEDIR);
	rmdir(directory);
}

/* Returns the length of the last file. */
static size_t write_files(struct cursor input)
{
	size_t size = 0;

	if (dir_fd < 0) {
		dir_fd = mkdtemp(directory) ? open(directory, O_DIRECTORY) : -1;
		if (file_make_directories(dir_fd, "gcda") < 0)
			abort();
		atexit(remove_directory);
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		_cleanup_close_ int fd = openat(dir_fd, names[i], O_WRONLY | O_CREAT, 0600);

		size = cursor_u32(&input);
		size = MIN(size, cursor_left(&input));
		if (file_write(fd, cursor_bytes(&input, size), size) < 0 || ftruncate(fd, size) < 0)
			abort();
	}
	return size;
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **file)
{
	*file = strchr(name->path, '!') ? NULL : sink;
	return 0;
}

static int add_item(struct coverage_sink *sink, void *file, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	assert(file == sink && item->count <= INT64_MAX);
	assert(kind != COVERAGE_FUNCTION || strlen(item->name) < SIZE_MAX);
	return 0;
}

static void warn(struct coverage_sink *sink _unused_, const char *text)
{
	assert(*text);
}

static int visit(void *context _unused_, const struct source_name *name)
{
	assert(*name->path);
	return 0;
}

/* Gives each function one adjustment of each kind, and then mends and evaluates with those. */
static void adjust(struct tally *tally, struct coverage_sink *sink)
{
	struct gcov_module *module = GCOV_MODULE(tally->module);
	struct counts *adjustments = &tally->adjustments;
	struct gcov_mending mending = {.module = module, .adjustments = adjustments};
	_cleanup_(buffer_deinit) struct buffer image = {0};

	for (size_t i = 0; i < module->function_count; i++) {
		gcov_adjust_stop(adjustments, i, 2 + i % 4, i % 3);
		gcov_adjust_counter(adjustments, i, 0, -1);
		gcov_adjust_loose(adjustments, i, (struct gcov_loose_stop){0, 22 + i, i & 1});
	}
	counts_sort(adjustments);
	if (gcov_total_encode(&GCOV_TALLY(tally)->counted, module, 0, &image) == 0)
		gcov_mend(&mending, &image, &error);
	gcov_reporting.evaluate_tally(tally, sink, &error);
	counts_deinit(adjustments);
}

static void evaluate(struct module *module, const struct stored_module *stored)
{
	struct coverage_sink sink = {COVERAGE_ALL_BITS, open_file, add_item, .warn = warn};
	struct count items[] = {{0, 3}, {module->counter_count / 2, 5}};
	struct counts counts = {items, ARRAY_SIZE(items), 0};
	struct function_set functions = {0};
	struct tally *tally;

	if (toolchain_gcov.tally_create(module, false, &tally, &error) == 0) {
		if (toolchain_gcov.tally_load(tally, dir_fd, stored->entry, &error) == 0) {
			gcov_reporting.evaluate_tally(tally, &sink, &error);
			adjust(tally, &sink);
		}
		toolchain_gcov.tally_destroy(tally);
	}
	gcov_reporting.list_sources(module, visit, NULL, &error);
	gcov_reporting.evaluate_label(module, &(struct label_counts){&counts, NULL}, &sink, &error);
	if (functions_at_line(module, &sink, 9, &functions) == 0)
		gcov_reporting.evaluate_label(module, &(struct label_counts){&counts, &functions},
					      &sink, &error);
	free(functions.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_json_ json_object *entry =
		json_tokener_parse("{'objects': [{'path': '/object.gcda', 'data': 'gcda/counts', "
				   "'notes': 'gcda/notes'}]}");
	size_t layout_size = write_files(cursor_make("input", data, size));
	struct stored_module stored = {dir_fd, directory, entry};
	struct module *module;

	if (layout_size)
		json_set_text(entry, "layout", "gcda/layout");
	if (gcov_reporting.module_load(&stored, false, &module, &error) < 0)
		return 0;
	module->toolchain = &toolchain_gcov;
	module->path = module->name = "module";
	if (module->counter_count <= MAX_COUNTERS &&
	    gcov_reporting.module_find_tables(module, &stored, 1, NULL, &error) == 0)
		evaluate(module, &stored);
	toolchain_gcov.module_destroy(module);
	return 0;
}
