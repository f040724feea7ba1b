#include "report/html/source_pages.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/outfile.h"
#include "base/progress.h"
#include "base/text.h"
#include "report/html/listing.h"

/* The relative URL of the report's folder, from a source's page. Returns a string to free(). */
static char *make_top_url(const char *source_path)
{
	_cleanup_(buffer_deinit) struct buffer url = {0};

	for (const char *slash = source_path; (slash = strchr(slash, '/')); slash++)
		buffer_bytes(&url, "../", 3);
	buffer_zeros(&url, 1);
	return url.failed ? NULL : (char *)TAKE_PTR(url.data);
}

static int write_page(const struct listing *listing, struct error *error)
{
	_cleanup_free_ char *path = text_format("%s/" SITE_SOURCES_FOLDER "%s" SITE_SOURCE_SUFFIX,
						listing->site->folder, listing->file->path);
	_cleanup_free_ char *parent = path ? strndup(path, basename(path) - path) : NULL;

	if (!parent)
		return error_no_memory(error);

	int r = file_make_directories(AT_FDCWD, parent);

	if (r < 0)
		return error_system(error, r, "cannot create %s", parent);
	return outfile_print(path, listing_print, listing, error);
}

/* Sets `first_edit`, if the runs stored which version of the source they had. 0 or -ENOMEM. */
static int find_first_edit(struct listing *listing)
{
	_cleanup_(digests_deinit) struct digests then = {0}, now = {0};
	const char *path = listing->file->path;
	size_t same = 0;
	int r = run_source_version(source_facts_find(listing->site->versions->table, path), false,
				   &then);

	if (r <= 0)
		return r;
	r = digests_add_file(&now, path);
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	while (same < MIN(then.count, now.count) && then.items[same] == now.items[same])
		same++;
	/* Lines that were added at the end have moved no others. */
	if (same < then.count)
		listing->first_edit = same + 1;
	return 0;
}

/*
 * Writes the page of one file. A problem that affects only this file is not a failure: the result
 * is then 0, `has_page` stays false, and `error` has the reason.
 */
static int try_page(const struct site *site, struct coverage_file *file, struct error *error)
{
	_cleanup_(source_text_deinit) struct source_text source = {0};
	_cleanup_free_ char *top = make_top_url(file->path);
	int r = source_text_init(&source, file->path);

	if (!top || r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0)
		return error_set(error, 0, "cannot read it: %s; see --path-map", strerror(-r));

	struct listing listing = {.site = site, .file = file, .source = &source, .top = top};

	if (find_first_edit(&listing) < 0)
		return error_no_memory(error);
	r = write_page(&listing, error);
	file->has_page = r == 0;
	return r == -ENAMETOOLONG ? 0 : r;
}

int source_pages_write(const struct site *site, struct coverage *coverage, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	const struct coverage_file *first_without = NULL;
	struct error first_reason;
	size_t done = 0, without = 0;

	for (struct coverage_file *file = coverage->files; file; file = file->hh.next) {
		progress_show_share(&progress, "writing source pages", done++,
				    HASH_COUNT(coverage->files));

		int r = try_page(site, file, error);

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
