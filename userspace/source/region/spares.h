/*
 * Spares: used regions that the agent cleans, and lends to the next process of the same program.
 *
 * A test suite runs one binary over and over. Most of a short run's cost is then a fault and a
 * fresh page for each page of counters. A spare already has its pages, is mapped in a few faults,
 * and can be read in place.
 *
 * A spare is FREE until a process asks for it, LENT until that process sends it back as its region,
 * and IN_USE until the region has ended. A spare that stays FREE or LENT for a second is dropped.
 * Processes ask on a socket that exists only while their module has spares, so the processes of
 * other modules never wait for an answer.
 *
 * The socket is named by the inode and time of the module's file, and an earlier file can have had
 * the same name. That does no harm: a spare is all zeros, and a region belongs to the file that
 * comes with its message.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/counters/protocol.h"
#include "toolchain/snapshot.h"

struct spare {
	struct spare *next;
	struct module_spares *module;
	int fd;
	ino_t inode;
	/* Only this user may borrow it, since an earlier process may still have it open. */
	uid_t uid;
	/* The agent's mapping of the whole memfd. */
	uint8_t *memory;
	size_t size;
	bool is_mapped; /* its pages stay in the agent's page tables, and so count as its memory */
	enum {
		SPARE_FREE,
		SPARE_LENT,
		SPARE_IN_USE
	} state;
	uint64_t since_ns; /* when it became FREE or LENT */
};

struct spares {
	/* The number in the name of the agent's abstract socket. */
	uint64_t agent_name;
	int epoll_fd; /* readable when a process is asking; -1 turns lending off */
	struct module_spares *modules;
	/* The total size and the number of all spares. */
	size_t bytes;
	size_t count;
};

void spares_init(struct spares *spares, uint64_t agent_name);
void spares_deinit(struct spares *spares);

/*
 * Answers the processes that are asking, and drops the spares that have lain idle. With
 * `only_if_free`, it only lends: a process for which no spare is free goes on waiting.
 */
void spares_serve(struct spares *spares, bool only_if_free);
/* If this memfd is a spare that was lent, marks it as in use and returns it; or else NULL. */
struct spare *spares_claim(struct spares *spares, int memfd);

/* A region that has ended, while it is being read. Fill in the first two fields, zero the rest. */
struct recycling {
	struct spare *spare; /* what spares_claim() gave for the region */
	const struct protocol_message *message;
	uint64_t touched_pages;
	/* The slices had every word of the region that is not zero. */
	bool is_whole;
};

/* Maps the counters of a spare that has ended, in fewer steps than by faults. NULL is no spare. */
void spares_prepare_reading(const struct spare *spare, const struct protocol_message *message);
/* Takes note of a slice that has been read. In a spare, zeroes its words while they are cached. */
void spares_take_slice(struct recycling *recycling, const struct snapshot *words);
/* Keeps the region in `fd` as a spare, if that is worth it; otherwise drops its spare. */
void spares_recycle(struct spares *spares, const struct recycling *recycling, int fd, uid_t uid);
