/* The statuses with which profkeep exits. */
#pragma once

#include <sys/wait.h>

/* profkeep itself failed, or was misused. Lower statuses may be those of a command that it ran. */
#define EXIT_OWN_FAILURE 125
/* What a shell gives for a command that it cannot execute, or cannot find. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* Turns a status from wait() into the number that a shell reports: 128 + N for signal N. */
static inline int exit_status_from_wait(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
