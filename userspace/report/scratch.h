/* A temporary directory that goes away even on Ctrl-C: such signals are held back while it exists.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct scratch {
	char *path; /* absolute */
	int fd;
	sigset_t earlier_mask;
};

int scratch_init(struct scratch *scratch, struct error *error);
/* Accepts a zeroed struct. A signal that was held back takes effect here. */
void scratch_deinit(struct scratch *scratch);

/* The signals that ask the command to stop, less those that it was told to ignore. */
sigset_t scratch_stop_signals(void);
