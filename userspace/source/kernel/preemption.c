#include "source/kernel/preemption.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

/* The choice is logged early, well within this many lines. */
#define MAX_LOG_LINES 2000
#define LOG_PREFIX ";Dynamic Preempt: "
#define MAX_OPTIONS_BYTES (1 << 16)

static bool names_preempting_mode(const char *text)
{
	return !text_starts_with(text, "none") && !text_starts_with(text, "voluntary");
}

/* Returns whether the log has the choice. Linux 7.0 ignores preempt=none, and says so there. */
static bool read_log(bool *preempts)
{
	_cleanup_close_ int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char line[8192];
	ssize_t size;

	for (int i = 0; i < MAX_LOG_LINES && (size = read(fd, line, sizeof(line) - 1)) > 0; i++) {
		line[size] = '\0';

		/* Each line begins "priority,number,". The first has the number 0. */
		const char *number = strchr(line, ','), *choice = strstr(line, LOG_PREFIX);

		if (i == 0 && (!number || !text_starts_with(number, ",0,")))
			return false;
		if (choice) {
			*preempts = names_preempting_mode(choice + strlen(LOG_PREFIX));
			return true;
		}
	}
	return false;
}

static bool boot_options_allow_preemption(void)
{
	_cleanup_(buffer_deinit) struct buffer options = {0};
	bool preempts = true;
	char *rest;

	if (file_read(AT_FDCWD, "/proc/cmdline", MAX_OPTIONS_BYTES, &options) < 0)
		return true;
	for (char *word = strtok_r((char *)options.data, " \n", &rest);
	     word && strcmp(word, "--") != 0; word = strtok_r(NULL, " \n", &rest))
		if (text_starts_with(word, "preempt="))
			preempts = names_preempting_mode(word + strlen("preempt="));
	return preempts;
}

bool preemption_is_possible(const char *version)
{
	bool preempts;

	if (!strstr(version, "PREEMPT_DYNAMIC"))
		return strstr(version, "PREEMPT");
	return read_log(&preempts) ? preempts : boot_options_allow_preemption();
}
