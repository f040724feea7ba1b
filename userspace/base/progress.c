#include "base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define QUIET_NS NS_PER_S
#define REFRESH_NS (100 * NS_PER_MS)
#define WIPE_LINE "\r\033[K"

struct progress progress_begin(void)
{
	return (struct progress){.started_ns = clock_now_ns()};
}

void progress_show(struct progress *progress, const char *format, ...)
{
	uint64_t now_ns = clock_now_ns();
	va_list arguments;
	char text[128];

	if (now_ns - progress->started_ns < QUIET_NS || now_ns - progress->shown_ns < REFRESH_NS ||
	    !isatty(STDERR_FILENO))
		return;
	progress->shown_ns = now_ns;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, WIPE_LINE "profkeep: %s", text);
}

void progress_end(struct progress *progress)
{
	if (progress->shown_ns)
		fputs(WIPE_LINE, stderr);
	progress->shown_ns = 0;
}
