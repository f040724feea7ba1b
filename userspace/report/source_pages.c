#include "report/source_pages.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "report/lcov.h"
#include "report/outfile.h"

/* genhtml puts file names into its pages, and hands them to Perl's open(), as they are. */
static bool is_plain(const char *path)
{
	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		if (*at < ' ' || strchr("<>\"'&|`$\\", *at))
			return false;
	return !text_ends_with(path, " ");
}

bool source_pages_has(const struct coverage_file *file)
{
	struct stat status;

	return is_plain(file->path) && stat(file->path, &status) == 0 && S_ISREG(status.st_mode) &&
	       access(file->path, R_OK) == 0;
}

static bool print_tracefile(const void *context, FILE *out)
{
	const struct coverage *coverage = context;

	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next)
		if (source_pages_has(file))
			lcov_write_file(file, out);
	return true;
}

static int run_genhtml(const char *program, const char *tracefile, const char *folder,
		       bool demangle, struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess job = {0};

	subprocess_add(&job, "%s", program);
	subprocess_add(&job, "--quiet");
	subprocess_add(&job, "--no-prefix");
	subprocess_add(&job, "--branch-coverage");
	subprocess_add(&job, "--title=profkeep");
	subprocess_add(&job, "--output-directory=%s/" SOURCE_PAGES_FOLDER, folder);
	subprocess_add(&job, "%s", tracefile);
	if (demangle)
		subprocess_add(&job, "--demangle-cpp");
	return subprocess_run(&job, "rendering sources", error);
}

int source_pages_write(const struct coverage *coverage, const struct temp_dir *scratch,
		       const char *folder, struct error *error)
{
	_cleanup_free_ char *program = subprocess_find_program("genhtml");
	_cleanup_free_ char *tracefile = text_format("%s/sources.info", scratch->path);
	size_t without = 0;

	if (!tracefile)
		return error_no_memory(error);
	if (!program) {
		log_message(
			"the HTML report has no source pages; for those, install the package lcov");
		return 0;
	}
	for (const struct coverage_file *file = coverage->files; file; file = file->hh.next)
		if (!source_pages_has(file) && !without++)
			log_message("%s gets no source page, as %s", file->path,
				    is_plain(file->path)
					    ? "it cannot be read; see --path-map"
					    : "genhtml would not keep its name as text");
	if (without > 1)
		log_message("nor do %zu more files", without - 1);
	if (without == HASH_COUNT(coverage->files))
		return 0;

	int r = outfile_print(tracefile, print_tracefile, coverage, error)
			?: run_genhtml(program, tracefile, folder, true, error);

	/* It gives up without c++filt, and when two names demangle alike. */
	if (r == -EPROTO)
		r = run_genhtml(program, tracefile, folder, false, error);
	return r ?: 1;
}
