/*
 * Undoing what sudo changed, for a command that runs as the user who called sudo.
 *
 * The environment comes from the sudo process (environment.h). sudo and its PAM modules change the
 * groups, umask and limits of the sudo process too, so those come from its parent.
 *
 * Until the command's process has become the user, the user's variables are only data. They never
 * enter the environment of the launcher, the agent or a tool that those run.
 */
#pragma once

#include <sys/resource.h>

#include "base/buffer.h"
#include "base/rights.h"

struct caller {
	/* False without sudo, and when the command is to run as someone else. */
	bool is_known;
	struct buffer variables;
	/* These are the present ones, unless sudo's parent says better. */
	mode_t umask;
	struct rlimit limits[RLIM_NLIMITS];
};

/* Also gives `user` the caller's groups. Finding nothing is no error. 0 or a negative errno. */
int caller_find(struct caller *caller, struct user *user);

/* The PATH that the command will have, or NULL. */
const char *caller_path(const struct caller *caller);

/*
 * For the command's process: becomes `user` permanently, with the caller's environment, umask and
 * limits; or, if no caller is known, with the user's HOME and name. 0 or a negative errno.
 */
int caller_become(const struct caller *caller, const struct user *user);
