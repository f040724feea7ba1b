#include "base/temp_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"

sigset_t temp_dir_stop_signals(void)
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

int temp_dir_init(struct temp_dir *dir, struct error *error)
{
	const char *parent = getenv("TMPDIR");

	return temp_dir_init_in(dir, parent && *parent == '/' ? parent : "/tmp", error);
}

int temp_dir_init_in(struct temp_dir *dir, const char *parent, struct error *error)
{
	sigset_t stops = temp_dir_stop_signals();

	dir->fd = -1;
	dir->path = text_format("%s/profkeep-XXXXXX", parent);
	if (!dir->path)
		return error_no_memory(error);
	sigprocmask(SIG_BLOCK, &stops, &dir->earlier_mask);
	if (mkdtemp(dir->path))
		dir->fd = open(dir->path, O_DIRECTORY | O_CLOEXEC);
	if (dir->fd < 0)
		return error_system(error, -errno, "cannot create a directory in %s", parent);
	return 0;
}

static int remove_one(const char *path, const struct stat *status _unused_, int type _unused_,
		      struct FTW *place _unused_)
{
	remove(path);
	return 0;
}

void temp_dir_remove(struct temp_dir *dir)
{
	if (!dir->path || dir->fd < 0)
		return;
	nftw(dir->path, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	cleanup_close(&dir->fd);
}

void temp_dir_deinit(struct temp_dir *dir)
{
	if (!dir->path)
		return;
	temp_dir_remove(dir);
	free(TAKE_PTR(dir->path));
	sigprocmask(SIG_SETMASK, &dir->earlier_mask, NULL);
}
