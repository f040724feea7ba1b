/*
 * Whose rights the process acts with. A root agent lowers its effective ids to those of the run's
 * user for good, and raises them only to look at a process of the tree.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct user {
	uid_t uid;
	gid_t gid;
	bool is_other; /* not who the process is now */
	bool is_from_sudo;
	char name[256]; /* empty for an id without an account */
	char home[1024];
};

/* `name`, which may be a number; or else whoever ran sudo; or else the caller. */
int user_find(const char *name, struct user *user, struct error *error);
/* For good. */
int user_become(const struct user *user);

int rights_lower(const struct user *user);
/* Opens with root's rights if the process has them in reserve. Returns the descriptor. */
int rights_open_raised(const char *path, int flags);
