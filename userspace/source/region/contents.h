/*
 * Reading a region's memfd. The program can write anything into the memfd, at any moment.
 *
 * A snapshot takes 16 bytes for each counter that is not zero, which is too much for a large
 * region. So the counters are read in slices (see struct slicing), each small enough for the cache.
 */
#pragma once

#include "runtime/counters/protocol.h"
#include "source/region/spare_memory.h"
#include "toolchain/toolchain.h"

/* Where a span of the memfd overlaps a section of counters. */
struct piece {
	struct section section; /* the part that is still to be read */
	uint64_t offset;	/* of that part in the memfd */
	uint64_t data_bytes;	/* so many bytes from there on are known to have no hole */
};

/* What was read from a region. The memory is reused from one region to the next. */
struct contents {
	struct protocol_header header;
	/* The counters of the latest slice that differ from their initial value. */
	struct snapshot words;
	struct snapshot baseline;
	struct buffer note;
	struct slicing slicing;
	struct sample sample; /* points to the fields above */

	/* In the order of reading: by rising address, but those that have links come last. */
	struct piece pieces[PROTOCOL_MAX_SPANS * MODULE_MAX_SECTIONS];
	size_t piece_count, pieces_done;
};

void contents_deinit(struct contents *contents);

/*
 * Reads all of the region in `fd` but its counters. `module` is NULL for named counters. If the
 * header says that the region is not live, only the header is read, and there are no slices.
 */
int contents_open(struct contents *contents, int fd, const struct protocol_message *message,
		  const struct module *module, struct error *error);
/*
 * Makes `contents->sample` the next slice. Call it until `contents->slicing.is_last` is set. Named
 * counters come in one slice. `spare` is NULL, except for a lent region that has ended. The slice
 * is then read from that mapping, and is zeroed there.
 */
int contents_read_slice(struct contents *contents, int fd, struct spare_memory *spare,
			struct error *error);
