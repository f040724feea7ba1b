/*
 * Used regions, cleaned and lent to the next process of the same program.
 *
 * A test suite runs one binary over and over, and most of a short run's cost is a fault and a fresh
 * page for each page of counters. A lent region has its pages, maps in a few faults, and is read in
 * place. A module has a socket to ask on only while this pays, so others never wait for an answer.
 *
 * A process asks by its file's inode and time, which another file can have had before. That does no
 * harm: a spare is all zeros, and the region in it belongs to the file that comes with its message.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/counters/protocol.h"
#include "toolchain/snapshot.h"

struct spare {
	struct spare *next;
	struct module_pool *module;
	int fd;
	ino_t inode;
	uid_t uid; /* only this user's processes get it: one of them may have kept it open */
	uint8_t *memory;
	size_t size;
	enum {
		SPARE_FREE,
		SPARE_LENT,
		SPARE_IN_USE
	} state;
	uint64_t since_ns;
};

struct pool {
	uint64_t agent_name;
	int epoll_fd; /* readable when a process is asking; -1 turns the pool off */
	struct module_pool *modules;
	size_t bytes;
	size_t count;
};

void pool_init(struct pool *pool, uint64_t agent_name);
void pool_deinit(struct pool *pool);

/* Answers those who ask, and drops what has lain idle. With `only_if_free`, nobody is refused. */
void pool_serve(struct pool *pool, bool only_if_free);
/* The spare that this memfd is, which is in use from now on; or NULL. */
struct spare *pool_claim(struct pool *pool, int memfd);
/*
 * Takes a region that has ended, if that pays. `spare` is what pool_claim() gave for it, and
 * `words` all that it holds; or NULL if that is not known.
 */
void pool_recycle(struct pool *pool, struct spare *spare, int fd, uid_t uid,
		  const struct protocol_message *message, const struct snapshot *words);
