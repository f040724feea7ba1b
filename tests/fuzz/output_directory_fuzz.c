/*
 * Reads an output directory and prints every form of it. The input is run.json, processes.jsonl,
 * sources.json and the text of a source file, each ending in NUL, and then labels.bin. Each
 * toolchain has a fuzzer of its own for its line tables.
 */
#include <assert.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "base/temp_dir.h"
#include "report/demangle.h"
#include "report/export/cobertura.h"
#include "report/export/lcov.h"
#include "report/export/markdown.h"
#include "report/export/sonar.h"
#include "report/file_table.h"
#include "report/html/front_page.h"
#include "report/html/listing.h"
#include "report/label_log.h"
#include "report/source_names.h"
#include "report/tree_view.h"

/* The source is highlighted as each of these. */
static const char *const SOURCE_NAMES[] = {"source.cc", "source.rs"};

static struct temp_dir scratch;
static struct error error;
static FILE *sink;

static void remove_scratch(void)
{
	temp_dir_deinit(&scratch);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	sink = fopen("/dev/null", "w");
	if (!sink || temp_dir_init(&scratch, &error) < 0)
		abort();
	sigprocmask(SIG_SETMASK, &scratch.earlier_mask, NULL);
	return atexit(remove_scratch);
}

static void store(const char *name, const void *data, size_t size)
{
	_cleanup_close_ int fd = openat(scratch.fd, name, O_WRONLY | O_CREAT, 0600);

	if (file_write(fd, data, size) < 0 || ftruncate(fd, size) < 0)
		abort();
}

static void print_tree(const struct run_dir *dir, bool fold)
{
	_cleanup_(processes_deinit) struct processes processes = {0};
	_cleanup_(outline_deinit) struct outline outline = {0};
	struct tree_view view = {.processes = &processes, .outline = &outline};
	size_t shown = 0;

	if (processes_init(&processes, dir, &error) < 0 ||
	    outline_init(&outline, &processes, fold) < 0)
		return;
	for (size_t i = 0; i < outline.count; i++)
		shown += outline.rows[i].count;
	assert(shown == processes.count);
	for (size_t i = 0; i < processes.count; i++)
		demangle_matches(processes.items[i].label, processes.items[i].program);
	tree_view_print_text(&view, sink);
	tree_view_print_json(&view, sink);
	tree_view_print_trace(&view, sink);
}

static void name_sources(const struct run_dirs *dirs, const struct path_rules *rules,
			 const char *text)
{
	_cleanup_(source_names_deinit) struct source_names names = {0};
	_cleanup_(source_display_deinit) struct source_display display = {0};
	struct source_name name = {.directory = "/gone/build", .path = text};
	struct module module = {.path = "/gone/build/program"};

	if (source_names_init(&names, dirs, rules, &error) == 0)
		source_names_get(&names, &module, &name, &display);
}

/* The front page, and the page of the source that the input has. */
static void print_pages(const struct run_dirs *dirs, const struct path_rules *rules,
			const struct coverage *coverage)
{
	static const struct word_list no_labels;
	_cleanup_(processes_deinit) struct processes run = {0};
	_cleanup_(death_list_deinit) struct death_list deaths = {0};
	struct death_sources sources = {dirs, &run, rules, &no_labels};
	struct site site = {
		.project = "fuzz",
		.coverage = coverage,
		.changes = &(struct changes){0},
		.dirs = dirs,
		.runs = &run,
		.deaths = &deaths,
		.chosen_labels = &no_labels,
		.tests = &(struct line_labels){0},
	};

	if (processes_init(&run, dirs->items, &error) < 0 ||
	    death_list_init(&deaths, &sources, &error) < 0)
		return;
	front_page_print(&site, sink);
	for (size_t i = 0; coverage->files && i < ARRAY_SIZE(SOURCE_NAMES); i++) {
		_cleanup_(source_text_deinit) struct source_text source = {0};
		_cleanup_free_ char *path = path_join(scratch.path, SOURCE_NAMES[i]);

		if (source_text_init(&source, path) == 0)
			listing_print(&(struct listing){&site, coverage->files, &source, 0, ""},
				      sink);
	}
}

static void read_directory(const struct coverage *coverage, const char *text)
{
	static const struct path_rules rules;
	static const struct word_list no_folders;
	struct word_list labels = {(const char *[]){"hot"}, 1, 1};
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(module_set_deinit) struct module_set modules = {0};

	if (run_dirs_init(&dirs, &scratch.path, 1, &error) < 0)
		return;
	run_dirs_warn(&dirs);
	module_set_init(&modules, &rules, &no_folders, false);
	if (module_set_add_runs(&modules, &dirs, &error) == 0)
		label_log_select(&dirs, &labels, &modules, &error);
	name_sources(&dirs, &rules, text);
	print_tree(dirs.items, true);
	print_tree(dirs.items, false);
	print_pages(&dirs, &rules, coverage);
}

/* Makes items of each kind from the bytes of `text`, so that they lie anywhere in and past it. */
static void make_coverage(struct coverage *coverage, const char *text)
{
	struct coverage_file *file = coverage_get_file(coverage, "/source.c");
	const uint8_t *bytes = (const uint8_t *)text;

	for (size_t i = 0, size = strnlen(text, 600); i + 6 <= size; i += 6) {
		struct coverage_item item = {
			.line = bytes[i] % 16,
			.column = bytes[i + 1] % 32,
			.end_line = bytes[i + 2] % 16,
			.end_column = bytes[i + 3] % 32,
			.count = bytes[i + 4] % 2,
			.name = "f",
		};

		coverage_add(file, bytes[i + 5] % COVERAGE_KINDS, &item, 0);
	}
	coverage_finish(coverage);
}

static void print_exports(const struct coverage *coverage)
{
	struct report_options options = {.root = "/"};
	struct run_dirs dirs = {0};
	struct changes changes = {0};
	struct verdict verdict = {0};
	struct export_input input = {&options, &dirs, coverage, &changes, &verdict};

	lcov_write(&input, sink);
	cobertura_write(&input, sink);
	sonar_write(&input, sink);
	markdown_write(&input, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(coverage_deinit) struct coverage coverage = {0};
	struct cursor input = cursor_make("input", data, size);
	const char *run = cursor_string(&input), *processes = cursor_string(&input);
	const char *sources = cursor_string(&input), *text = cursor_string(&input);

	store("run.json", run, strlen(run));
	store("processes.jsonl", processes, strlen(processes));
	store(SOURCE_LIST_FILE, sources, strlen(sources));
	store("labels.bin", data + size - cursor_left(&input), cursor_left(&input));
	for (size_t i = 0; i < ARRAY_SIZE(SOURCE_NAMES); i++)
		store(SOURCE_NAMES[i], text, strlen(text));
	make_coverage(&coverage, text);
	file_table_print(&coverage, sink);
	json_object_put(file_table_json(&coverage, true));
	print_exports(&coverage);
	read_directory(&coverage, text);
	return 0;
}
