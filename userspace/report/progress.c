#include "report/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define QUIET_NS NS_PER_S
#define REFRESH_NS (100 * NS_PER_MS)
#define WIPE_LINE "\r\033[K"

void progress_update(struct progress *progress, uint64_t done)
{
	/* Shared by all the stages of a command, so that many short ones show too. */
	static uint64_t started_ns;
	static bool on_terminal;
	uint64_t now_ns = clock_now_ns();

	if (!started_ns) {
		started_ns = now_ns;
		on_terminal = isatty(STDERR_FILENO);
	}
	if (!on_terminal || now_ns - started_ns < QUIET_NS ||
	    now_ns - progress->shown_ns < REFRESH_NS)
		return;
	progress->shown_ns = now_ns;
	fprintf(stderr, WIPE_LINE "profkeep: %s: %.0f%%, %.0f s", progress->what,
		progress->total ? 100.0 * done / progress->total : 0,
		(double)(now_ns - started_ns) / NS_PER_S);
}

void progress_deinit(struct progress *progress)
{
	if (progress->shown_ns)
		fputs(WIPE_LINE, stderr);
	progress->shown_ns = 0;
}
