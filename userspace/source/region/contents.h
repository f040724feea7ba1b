/* Reading a region's memfd. Its program can change it at any moment, and write anything in it. */
#pragma once

#include "runtime/counters/protocol.h"
#include "source/region/pool.h"
#include "toolchain/toolchain.h"

/* Its memory is reused from one region to the next. */
struct contents {
	struct protocol_header header;
	struct snapshot words;
	struct snapshot baseline;
	struct buffer note;
	struct sample sample; /* of the above */
};

void contents_deinit(struct contents *contents);

/*
 * `module` is NULL for named counters, and `spare` unless the region is one. Reads no more than the
 * header of a region that is not live.
 */
int contents_read(struct contents *contents, int fd, const struct spare *spare,
		  const struct protocol_message *message, const struct module *module,
		  struct error *error);
