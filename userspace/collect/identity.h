/*
 * Telling files apart, and whether a file is still what a process ran.
 *
 * Device, inode, size and modification time are not enough: a file system hands a freed inode
 * number out again, and tar or `cp -p` sets any modification time. The inode's generation tells a
 * new file from an old one, and no program can set its change time.
 *
 * The change time also moves at an unlink, a rename, a link or a chmod, which leave the content
 * alone. For a cache of files, that only means reading the file again. But a process may have run
 * the file before the change, and the kernel keeps no record of what kind of change it was.
 * identity_is_as_run() says what can still be known.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/counters/protocol.h"

/* Files with the same key have the same content. A key has no padding, so it can be hashed. */
struct identity_key {
	struct protocol_file file;
	uint64_t generation; /* 0 where the file system has none, or the file cannot be opened */
	uint64_t changed_ns;
};

struct identity {
	struct identity_key key;
	uint64_t accessed_ns;
	uint64_t born_ns; /* 0 when not known */
	uint32_t link_count;
	uint32_t mode;
	uint32_t owner;
	/* The file changed in the current clock tick, so the key can miss another change. */
	bool is_fresh;
};

/* False when `fd` is no regular file. */
bool identity_read(int fd, struct identity *identity);

/* Whether anything about the file may have changed since `run_ns`, on the monotonic clock. */
bool identity_may_have_changed(const struct identity *identity, uint64_t run_ns);
/*
 * Whether the file has the content that it had at `run_ns`, on the monotonic clock, just after a
 * process had read it. True for a file that has not changed since, and for one that has been
 * unlinked and shows no sign of any other change.
 */
bool identity_is_as_run(int fd, const struct identity *identity, uint64_t run_ns);
/* Whether the file's modification time is later than `time_ns`, on the monotonic clock. */
bool identity_is_written_since(const struct identity *identity, uint64_t time_ns);
