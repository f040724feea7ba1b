/* A temporary directory. Ctrl-C and its like are blocked while it exists, so it gets removed. */
#pragma once

#include <signal.h>

#include "base/error.h"

struct temp_dir {
	char *path;
	int fd;
	sigset_t earlier_mask;
};

/* Creates the directory in $TMPDIR or /tmp. Call temp_dir_deinit() after a failure too. */
int temp_dir_init(struct temp_dir *dir, struct error *error);
/* The same in `parent`. Only then can the path be relative. */
int temp_dir_init_in(struct temp_dir *dir, const char *parent, struct error *error);
/* The first half of temp_dir_deinit(), which leaves the signals blocked. */
void temp_dir_remove(struct temp_dir *dir);
/*
 * Removes the directory and its content, and then lets a blocked signal take effect. Does nothing
 * if `dir` is all zeros.
 */
void temp_dir_deinit(struct temp_dir *dir);

/* SIGINT, SIGTERM and SIGHUP, less any that profkeep was started to ignore. */
sigset_t temp_dir_stop_signals(void);
