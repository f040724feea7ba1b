/* Reading a region's memfd. The program can write anything into the memfd, at any moment. */
#pragma once

#include "runtime/counters/protocol.h"
#include "source/region/spares.h"
#include "toolchain/toolchain.h"

/* What was read from a region. The memory is reused from one region to the next. */
struct contents {
	struct protocol_header header;
	/* The counters that differ from their initial value. */
	struct snapshot words;
	struct snapshot baseline;
	struct buffer note;
	struct sample sample; /* points to the fields above */
};

void contents_deinit(struct contents *contents);

/*
 * Reads the region in `fd` into `contents`. `module` is NULL for named counters. `spare` is NULL
 * unless the region was lent. If the header says that the region is not live, only the header is
 * read, and `contents->sample` must not be used.
 */
int contents_read(struct contents *contents, int fd, const struct spare *spare,
		  const struct protocol_message *message, const struct module *module,
		  struct error *error);
