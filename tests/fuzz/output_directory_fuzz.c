/*
 * Reads an output directory and prints all that needs no other program. The input is run.json,
 * processes.jsonl, llvm-cov's and gcov's output, each ending in NUL, and then labels.bin.
 */
#include <assert.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/temp_dir.h"
#include "report/file_table.h"
#include "report/front_page.h"
#include "report/gcov_json.h"
#include "report/label_log.h"
#include "report/lcov.h"
#include "report/tree_view.h"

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
	if (!sink || temp_dir_init(&scratch, &error) < 0 || setenv("PATH", scratch.path, 1) < 0)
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

static void read_directory(const struct coverage *coverage)
{
	struct word_list labels = {(const char *[]){"hot"}, 1, 1};
	_cleanup_(run_dirs_deinit) struct run_dirs dirs = {0};
	_cleanup_(subjects_deinit) struct subjects subjects = {0};

	if (run_dirs_init(&dirs, &scratch.path, 1, &error) < 0)
		return;
	run_dirs_warn(&dirs);
	if (subjects_add_runs(&subjects, &dirs, &error) == 0)
		label_log_select(&dirs, &labels, &subjects, &error);
	print_tree(dirs.items, true);
	print_tree(dirs.items, false);
	front_page_write(&(struct front_page){scratch.path, &dirs, coverage, &labels, false},
			 &error);
	unlinkat(scratch.fd, "index.html", 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct source_rules rules;
	_cleanup_(coverage_deinit) struct coverage coverage = {.rules = &rules};
	struct cursor input = cursor_make("input", data, size);
	const char *run = cursor_string(&input), *processes = cursor_string(&input);
	_cleanup_free_ char *lcov = strdup(cursor_string(&input));
	_cleanup_free_ char *gcov = strdup(cursor_string(&input));

	store("run.json", run, strlen(run));
	store("processes.jsonl", processes, strlen(processes));
	store("labels.bin", data + size - cursor_left(&input), cursor_left(&input));
	lcov_read(&coverage, lcov, &error);
	gcov_json_read(&coverage, gcov, &error);
	coverage_finish(&coverage);
	file_table_print(&coverage, sink);
	file_table_print_json(&coverage, true, sink);
	lcov_write(&coverage, sink);
	read_directory(&coverage);
	return 0;
}
