/*
 * Spares: used regions that the agent cleans, and lends to the next process of the same program.
 *
 * A test suite runs one binary over and over. Most of a short run's cost is then a fault and a
 * fresh page for each page of counters. A spare already has its pages, is mapped in a few faults,
 * and can be read in place.
 *
 * A new spare is USED until a process asks for it, and only then is cleaned, since many programs
 * run just once. It is LENT until that process sends it back as its region, IN_USE until the region
 * has ended, and then clean and FREE. A spare that is not IN_USE for a second is dropped.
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

#include "source/region/spare_memory.h"

struct spare {
	struct spare *next;
	struct module_spares *module;
	int fd;
	ino_t inode;
	/* Only this user may borrow it, since an earlier process may still have it open. */
	uid_t uid;
	struct spare_memory memory;
	enum {
		SPARE_USED,
		SPARE_FREE,
		SPARE_LENT,
		SPARE_IN_USE
	} state;
	uint64_t since_ns;		       /* when it became USED, FREE or LENT */
	struct protocol_message first_message; /* of the region that left it USED */
};

struct spares {
	/* The number in the name of the agent's abstract socket. */
	uint64_t agent_name;
	int epoll_fd; /* readable when a process is asking; -1 turns lending off */
	struct module_spares *modules;
	/* The total size and the number of all spares. */
	size_t bytes;
	size_t count;
	size_t mapped_bytes; /* of those that stay mapped */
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

/* Takes note of a slice that has been read. */
void spares_note_slice(struct recycling *recycling, const struct snapshot *words);
/* Keeps the region in `fd` as a spare, if that is worth it; otherwise drops its spare. */
void spares_recycle(struct spares *spares, const struct recycling *recycling, int fd, uid_t uid);
