/* The run's user, with whose rights the command runs and the agent writes files. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct user {
	uid_t uid;
	gid_t gid;
	bool is_other; /* not the effective user of this process */
	/* The supplementary groups of the user's own process; NULL for those of the account. */
	gid_t *groups;
	size_t group_count;
	char name[256]; /* empty for an id without an account */
	char home[1024];
};

/* Finds the user `name`, which may be a number; or else whoever ran sudo; or else the caller. */
int user_find(const char *name, struct user *user, struct error *error);
/* Takes the user's supplementary groups. 0 or a negative errno. */
int user_take_groups(const struct user *user);
/* Drops root permanently: real, effective and saved ids. 0 or a negative errno. */
int user_become(const struct user *user);
