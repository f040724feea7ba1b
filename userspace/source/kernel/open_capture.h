/* Putting one module's share of BPF's chunks into its capture. */
#pragma once

#include "source/kernel/capture.h"

/* What is known of a capture only while it is being put together. */
struct open_capture {
	struct extent bulk; /* at run-time addresses */
	/* In a dump, the parts that BPF would have copied, had it had their index. */
	struct extent parts;
	bool is_narrowed; /* to `parts` */
	uint64_t unreadable_chunks;
	bool lacks_repeated; /* BPF has repeated a chunk that the mirror does not have */
	bool has_stray_sum;  /* it has summed one outside the bulk, before it knew the file */
};

/* Begins an empty capture of the mapping that `record` is about. */
void open_capture_init(struct open_capture *open, struct capture *capture,
		       const struct mapping_record *record);

/*
 * Returns 0 or -ENOMEM. If the chunk has counters, and is fingerprinted or of the bulk, this makes
 * *packed unless an earlier capture has. The caller releases that.
 */
int open_capture_add_chunk(struct open_capture *open, struct capture *capture,
			   const struct chunk_record *record, struct packed_chunk **packed);
/* Returns 0 or -ENOMEM. `mirror` may be NULL. */
int open_capture_add_run(struct open_capture *open, struct capture *capture,
			 const struct run_record *record, const struct packed *mirror);
