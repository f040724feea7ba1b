/* A first reading of a recording: its order, its mappings, and the addresses in its samples. */
#pragma once

#include "jit/files/perf_sample.h"
#include "jit/naming/forks.h"
#include "jit/naming/range_table.h"
#include "jit/naming/recorded_file.h"
#include "jit/store/store.h"

/* One mapping record. An mprotect() makes one too. */
struct area {
	size_t record_offset;
	uint64_t start;
	uint64_t end;
	uint64_t time_ns;
	uint32_t pid;
	bool is_executable;
	struct recorded_file *file;
};

struct timed_record {
	uint64_t time_ns;
	size_t offset;
};

/* Start it zeroed, with `data` set. */
struct overview {
	struct perf_data *data;
	/* perf writes each processor's records in batches. This has them all, oldest first. */
	struct timed_record *timeline;
	size_t record_count;
	size_t record_capacity;
	struct area *areas; /* by `record_offset` */
	size_t area_count;
	size_t area_capacity;
	struct recorded_file *files;
	struct perf_file_identity kernel_identity; /* to add to the recording, if it is set */
	struct forks forks;
	struct range_table code; /* the addresses that were ever executable in any process */
	uint64_t *addresses;	 /* all that overview_visit_addresses() gives, sorted */
	size_t address_count;
};

void overview_deinit(struct overview *overview);

/* Fills in all but `addresses`, and tells the store of each jitdump and each likely perf map. */
int overview_read_records(struct overview *overview, struct store *store, struct error *error);
/* 0 or -ENOMEM. */
int overview_read_addresses(struct overview *overview);

/* The area of a record, or NULL if that is no mapping. */
struct area *overview_area_of(const struct overview *overview, const struct perf_record *record);
/* The lowest sampled address from `start` up to `end`, or 0. */
uint64_t overview_address_in(const struct overview *overview, uint64_t start, uint64_t end);

/*
 * Calls `visit` for each address of the program's that perf may look up for this sample, and stops
 * at a negative result. Only an unwinder knows which words of a copied stack are return addresses,
 * so every word that points into code is taken for one.
 */
int overview_visit_addresses(const struct overview *overview, const struct perf_sample *sample,
			     int (*visit)(void *context, uint64_t address), void *context);
