/* The options file, from its bytes to the options of a report. */
#include "base/file.h"
#include "base/temp_dir.h"
#include "base/text.h"
#include "cli/options_file.h"
#include "cli/reporting.h"

static struct temp_dir scratch;

static void remove_scratch(void)
{
	temp_dir_deinit(&scratch);
}

int LLVMFuzzerInitialize(int *argc _unused_, char ***argv _unused_)
{
	struct error error;

	if (temp_dir_init(&scratch, &error) < 0)
		abort();
	sigprocmask(SIG_SETMASK, &scratch.earlier_mask, NULL);
	return atexit(remove_scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *path = text_format("%s/" OPTIONS_FILE_NAME, scratch.path);
	_cleanup_(reporting_deinit) struct reporting reporting = {.config = path};

	if (!path || file_replace(scratch.fd, OPTIONS_FILE_NAME, data, size) < 0)
		abort();
	if (reporting_finish(&(struct command){.name = "report"}, &reporting) < 0 &&
	    *reporting.options.root != '/')
		abort();
	return 0;
}
