/*
 * A process's mount table: which directory of which file system each of its paths leads to.
 *
 * Paths here are from the process's root, with no slash at the end, so the root itself is "".
 * A table does not change once it is in use, and lives as long as something holds it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct mount {
	uint64_t id;
	uint64_t parent_id;
	uint64_t device; /* of the file system, from makedev(); 0 when not known */
	char *root;	 /* the directory of that file system that is mounted */
	/* Where it is mounted. */
	char *point;
	bool is_read_only;
};

struct mounts {
	unsigned holds;
	struct mount *items; /* the first holds the process's root; empty when nothing is known */
	size_t count;
	size_t capacity;
	/*
	 * The process's root directory, as a path from the top of its namespace, or from our root
	 * if it lies below our root.
	 */
	char *root_path;
	bool is_chroot;	     /* the process has our mounts, so only `root_path` differs */
	struct mounts *ours; /* our own table, as it was when this table was made; held */
};

/* The table of a process that has other mounts than ours, of which nothing is known. */
extern struct mounts mounts_unknown;

/* An empty table of another process, held; or NULL. */
struct mounts *mounts_create(const char *root_path);
/* Copies the mount's paths. 0 or -ENOMEM. */
int mounts_add(struct mounts *mounts, struct mount mount);
/* A hold keeps a table alive until it is released. Both functions accept NULL. */
struct mounts *mounts_hold(struct mounts *mounts);
void mounts_release(struct mounts *mounts);
DEFINE_CLEANUP(struct mounts *, mounts_release)

/*
 * The table of a live process, held. NULL when its root and its mounts are ours, and
 * &mounts_unknown when they cannot be read.
 */
struct mounts *mounts_read(int pid);
/* All that a live process has mounted, whatever its root; held, or NULL. */
struct mounts *mounts_list(int pid);
/* Our own table as it is now, valid until the next call unless held. For one thread only. */
struct mounts *mounts_ours(void);

/* Whether two tables are the same. Either may be NULL. */
bool mounts_equal(const struct mounts *a, const struct mounts *b);
bool mounts_has_id(const struct mounts *mounts, uint64_t id);
/* The mount that a path without links or dots leads into; NULL when the table is empty. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);
/* What is left of `path` below `directory`: "" or "/...". NULL when it lies elsewhere. */
const char *mounts_path_below(const char *path, const char *directory);
