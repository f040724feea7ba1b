#include "report/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"

sigset_t scratch_stop_signals(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, numbers[i]);
	return set;
}

int scratch_init(struct scratch *scratch, struct error *error)
{
	const char *parent = getenv("TMPDIR");
	sigset_t stops = scratch_stop_signals();

	if (!parent || *parent != '/')
		parent = "/tmp";
	scratch->fd = -1;
	scratch->path = text_format("%s/profkeep-XXXXXX", parent);
	if (!scratch->path)
		return error_no_memory(error);
	sigprocmask(SIG_BLOCK, &stops, &scratch->earlier_mask);
	if (mkdtemp(scratch->path))
		scratch->fd = open(scratch->path, O_DIRECTORY | O_CLOEXEC);
	if (scratch->fd < 0)
		return error_system(error, -errno, "cannot create a directory in %s", parent);
	return 0;
}

static int remove_one(const char *path, const struct stat *status _unused_, int type _unused_,
		      struct FTW *place _unused_)
{
	remove(path);
	return 0;
}

void scratch_deinit(struct scratch *scratch)
{
	if (!scratch->path)
		return;
	if (scratch->fd >= 0)
		nftw(scratch->path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	cleanup_close(&scratch->fd);
	free(TAKE_PTR(scratch->path));
	sigprocmask(SIG_SETMASK, &scratch->earlier_mask, NULL);
}
