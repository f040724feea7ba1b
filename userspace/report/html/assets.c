#include "report/html/assets.h"

#include <errno.h>
#include <fcntl.h>
#include <xxhash.h>

#include "base/embed.h"
#include "base/file.h"
#include "base/outfile.h"
#include "base/text.h"
#include "report/html/test_data.h"

#define ASSET(file) EMBED_FILE("userspace/report/html/assets/" file)

/* clang-format off */
EMBED(assets_styles,
	ASSET("theme.css")
	ASSET("page.css")
	ASSET("tables.css")
	ASSET("code.css")
	ASSET("tests.css"));
EMBED(assets_scripts,
	ASSET("page.js")
	ASSET("theme.js")
	ASSET("keys.js")
	ASSET("test_data.js")
	ASSET("test_panel.js")
	ASSET("tree_model.js")
	ASSET("tree_view.js")
	ASSET("code_view.js")
	ASSET("code_tests.js")
	ASSET("start.js"));
/* clang-format on */

static int store(void *context, const char *name, const void *text, size_t size,
		 struct error *error)
{
	struct site *site = context;
	_cleanup_free_ char *path = text_format("%s/" SITE_ASSETS_FOLDER "/%s", site->folder, name);

	site->stamp = XXH64(text, size, site->stamp);
	return path ? outfile_store(path, text, size, error) : error_no_memory(error);
}

int assets_write(struct site *site, struct error *error)
{
	_cleanup_free_ char *folder = text_format("%s/" SITE_ASSETS_FOLDER, site->folder);

	if (!folder)
		return error_no_memory(error);

	int r = file_make_directories(AT_FDCWD, folder);

	if (r < 0)
		return error_system(error, r, "cannot create %s", folder);
	r = store(site, "report.css", assets_styles, strlen(assets_styles), error);
	if (r < 0)
		return r;
	r = store(site, "report.js", assets_scripts, strlen(assets_scripts), error);
	if (r < 0 || !site->tests->count)
		return r;
	return test_data_make(site->tests, site->coverage, store, site, error);
}
