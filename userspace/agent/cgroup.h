/* The cgroup that an agent follows. The agent knows it by its path, which need not exist yet. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct cgroup {
	char *path;	   /* absolute, without links or dots */
	const char *below; /* the end of `path`, from the mount point on: "" or "/..." */
	int top_fd;	   /* that mount point */
	bool exists;
};

/* Call cgroup_deinit() after a failure too. */
int cgroup_init(struct cgroup *cgroup, const char *path, struct error *error);
void cgroup_deinit(struct cgroup *cgroup);
