#include "report/source_pages.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"
#include "report/listing.h"
#include "report/outfile.h"

#define MAX_SOURCE_BYTES (256 << 20)

/* The relative link from a source's page back to the front page. Returns a string to free(). */
static char *make_front_url(const char *source_path)
{
	_cleanup_(buffer_deinit) struct buffer url = {0};

	for (const char *slash = source_path; (slash = strchr(slash, '/')); slash++)
		buffer_bytes(&url, "../", 3);
	buffer_bytes(&url, "index.html", sizeof("index.html"));
	return url.failed ? NULL : (char *)TAKE_PTR(url.data);
}

static int write_page(const struct listing *listing, const char *folder, struct error *error)
{
	_cleanup_free_ char *path = text_format("%s/" SOURCE_PAGES_FOLDER "%s" SOURCE_PAGES_SUFFIX,
						folder, listing->file->path);
	_cleanup_free_ char *parent = path ? strndup(path, basename(path) - path) : NULL;

	if (!parent)
		return error_no_memory(error);

	int r = file_make_directories(AT_FDCWD, parent);

	if (r < 0)
		return error_system(error, r, "cannot create %s", parent);
	return outfile_print(path, listing_print, listing, error);
}

/*
 * Writes the page of one file. A problem that affects only this file is not a failure: the result
 * is then 0, `has_page` stays false, and `error` has the reason.
 */
static int try_page(struct coverage_file *file, const struct death_list *deaths, const char *folder,
		    struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer source = {0};
	_cleanup_free_ char *front_url = make_front_url(file->path);
	struct listing listing = {.file = file, .source = &source, .front_url = front_url};
	int r = file_read(AT_FDCWD, file->path, MAX_SOURCE_BYTES, &source);

	if (!front_url || r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0)
		return error_set(error, 0, "cannot read it: %s; see --path-map", strerror(-r));
	listing.deaths = death_list_find(deaths, file->path, &listing.death_count);
	r = write_page(&listing, folder, error);
	file->has_page = r == 0;
	return r == -ENAMETOOLONG ? 0 : r;
}

int source_pages_write(struct coverage *coverage, const struct death_list *deaths,
		       const char *folder, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	const struct coverage_file *first_without = NULL;
	struct error first_reason;
	size_t done = 0, without = 0;

	for (struct coverage_file *file = coverage->files; file; file = file->hh.next) {
		progress_show_share(&progress, "writing source pages", done++,
				    HASH_COUNT(coverage->files));

		int r = try_page(file, deaths, folder, error);

		if (r < 0)
			return r;
		if (!file->has_page && !without++) {
			first_without = file;
			first_reason = *error;
		}
	}
	progress_end(&progress);
	if (first_without)
		log_message("%s gets no source page: %s", first_without->path, first_reason.text);
	if (without > 1)
		log_message("%zu more files get no source page", without - 1);
	return 0;
}
