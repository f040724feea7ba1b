/*
 * Holds more open files than the limit on descriptors allows. The limit is on one table of them, so
 * when ours fills, its files move to the table of a new thread and are reopened through /proc.
 */
#pragma once

#include <stddef.h>

struct vault {
	size_t capacity; /* in our own table */
	size_t count;
	struct deposit *near;
};

/* Part of its owner, and not to be moved while it holds a file. */
struct deposit {
	int fd;
	struct shelf *shelf; /* NULL while `fd` is in our own table */
	struct deposit *prev, *next;
};

/* Takes over `fd`. */
void vault_put(struct vault *vault, struct deposit *deposit, int fd);
void vault_drop(struct vault *vault, struct deposit *deposit);

/* A descriptor to read it by, or a negative errno. Give it back before the next vault_put(). */
int vault_borrow(const struct deposit *deposit);
void vault_give_back(const struct deposit *deposit, int fd);
