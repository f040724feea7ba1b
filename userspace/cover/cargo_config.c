#include "cover/cargo_config.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "wrapper/variables.h"

#define MAX_CONFIG_BYTES (1 << 20)
#define ASSIGNMENT_OF(key) "*([ \t])?(build.)" key "*([ \t])=*"

static const struct {
	const char *key, *pattern, *variable;
} SETTINGS[] = {
	{"rustc-workspace-wrapper", ASSIGNMENT_OF("rustc-workspace-wrapper"),
	 CARGO_WRAPPER_VARIABLE},
	{"rustdoc", ASSIGNMENT_OF("rustdoc"), "RUSTDOC"},
};

static void warn_of_file(const char *path)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};

	if (!path || file_read(AT_FDCWD, path, MAX_CONFIG_BYTES, &text) < 0)
		return;

	char *rest = (char *)text.data;

	for (const char *line; (line = strsep(&rest, "\n"));)
		for (size_t i = 0; i < ARRAY_SIZE(SETTINGS); i++)
			if (fnmatch(SETTINGS[i].pattern, line, FNM_EXTMATCH) == 0 &&
			    !getenv(SETTINGS[i].variable))
				log_message("build.%s of %s will not be used; to keep it, give it "
					    "as %s",
					    SETTINGS[i].key, path, SETTINGS[i].variable);
}

/* Cargo reads the file of each folder from the working one up. */
void cargo_config_warn(const char *folder)
{
	if (!file_exists_in(folder, "Cargo.toml"))
		return;
	for (const char *end = strchr(folder, '\0'); end;
	     end = memrchr(folder, '/', end - folder)) {
		_cleanup_free_ char *path =
			text_format("%.*s/.cargo/config.toml", (int)(end - folder), folder);

		warn_of_file(path);
	}
}
