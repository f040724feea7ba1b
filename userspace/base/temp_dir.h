/* A temporary directory that goes away even on Ctrl-C: such signals are held back while it exists.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct temp_dir {
	char *path; /* absolute */
	int fd;
	sigset_t earlier_mask;
};

int temp_dir_init(struct temp_dir *dir, struct error *error);
/* Accepts a zeroed struct. A signal that was held back takes effect here. */
void temp_dir_deinit(struct temp_dir *dir);

/* The signals that ask the command to stop, less those that it was told to ignore. */
sigset_t temp_dir_stop_signals(void);
