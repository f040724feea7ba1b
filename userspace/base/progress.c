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

struct progress progress_continue(void)
{
	static uint64_t first_ns;

	if (!first_ns)
		first_ns = clock_now_ns();
	return (struct progress){.started_ns = first_ns};
}

void progress_show(struct progress *progress, const char *format, ...)
{
	uint64_t now_ns = clock_now_ns();
	va_list arguments;
	char text[128];

	if (now_ns - progress->started_ns < QUIET_NS || now_ns - progress->due_ns < REFRESH_NS)
		return;
	progress->due_ns = now_ns;
	progress->is_shown = isatty(STDERR_FILENO);
	if (!progress->is_shown)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, WIPE_LINE "profkeep: %s", text);
}

void progress_show_share(struct progress *progress, const char *what, uint64_t done, uint64_t total)
{
	progress_show(progress, "%s: %.0f%%, %.0f s", what, total ? 100.0 * done / total : 0,
		      (double)(clock_now_ns() - progress->started_ns) / NS_PER_S);
}

void progress_end(struct progress *progress)
{
	if (progress->is_shown)
		fputs(WIPE_LINE, stderr);
	progress->is_shown = false;
}
