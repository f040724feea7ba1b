/*
 * Reads a recording, the file that `perf record` writes. The layout is in Linux's
 * tools/perf/Documentation/perf.data-file-format.txt, and that of the records in
 * perf_event_open(2).
 */
#pragma once

#include "base/mapped_file.h"
#include "source/process/perf_records.h"

/* Records that older headers lack, and those that perf itself adds. */
enum {
	PERF_DATA_DEFERRED_CALLERS = 22,
	PERF_DATA_FIRST_OWN_TYPE = 64,
	PERF_DATA_FINISHED_ROUND = 68,
	PERF_DATA_HARDWARE_TRACE = 71,
};

/* In a mapping's `misc`: it has a build id in the place of its device and inode. */
#define PERF_DATA_MISC_BUILD_ID (1 << 14)
/* In a fork's `misc`: perf made it up, for a thread that was running already. */
#define PERF_DATA_MISC_MADE_UP_FORK (1 << 13)

struct perf_data_section {
	uint64_t offset;
	uint64_t size;
};

struct perf_data_header {
	char magic[8];
	uint64_t size;
	uint64_t attribute_size;
	struct perf_data_section attributes;
	struct perf_data_section data; /* the records; followed by a section for each feature */
	struct perf_data_section event_types;
	uint64_t features[4]; /* a bit for each feature that the file has */
};

/* Start it zeroed. */
struct perf_data {
	struct mapped_file file;
	struct perf_data_header header;
	struct cursor records;
	/* What was sampled. Each event says which fields its records have. */
	struct perf_event_attr *events;
	size_t event_count;
	struct perf_data_id *ids; /* by which records name their events */
	size_t id_count;
	size_t id_capacity;
};

struct perf_record {
	size_t offset;
	struct perf_event_header header;
	struct cursor body;
};

/* `path` must outlive `data`. Call perf_data_deinit() after a failure too. */
int perf_data_init(struct perf_data *data, const char *path, struct error *error);
void perf_data_deinit(struct perf_data *data);

/* Reads the next of `records`. False at their end, or at a damaged one, which fails the cursor. */
bool perf_data_next(struct perf_data *data, struct cursor *records, struct perf_record *record);
/* The record that perf_data_next() found at this offset. */
struct perf_record perf_data_record_at(struct perf_data *data, size_t offset);

const struct perf_event_attr *perf_data_event_of(const struct perf_data *data,
						 const struct perf_record *record);

/* Whose a record is, and when it was made. The time is 0 for what perf wrote of its own accord. */
struct perf_origin {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
};

struct perf_origin perf_data_origin(const struct perf_data *data, const struct perf_record *record);

/* A PERF_RECORD_MMAP2. */
struct perf_mapping_record {
	uint16_t misc;
	struct perf_mapping fields;
	const char *path;
};

/* False for another kind of record, or a damaged one. */
bool perf_record_read_mapping(const struct perf_record *record, struct perf_mapping_record *out);

/* The part of a mapping that tells one file of a name from another. */
struct perf_file_identity {
	bool is_build_id;
	/* A size, 3 zeros and a build id; or else the device, the inode and its generation. */
	uint8_t bytes[24];
};

struct perf_file_identity perf_mapping_identity(const struct perf_mapping_record *mapping);
void perf_mapping_set_identity(struct perf_mapping_record *mapping,
			       const struct perf_file_identity *identity);
/* perf takes at most 20 bytes of a build id. */
struct perf_file_identity perf_identity_of_build_id(const void *build_id, size_t size);
bool perf_identity_has_build_id(const struct perf_file_identity *identity);
/* False unless both have a build id. */
bool perf_identity_is_same_build(const struct perf_file_identity *a,
				 const struct perf_file_identity *b);

#define PERF_BUILD_ID_TEXT_BYTES 41

/* Writes the build id's digits, which may be none, and a NUL. */
void perf_identity_to_hex(const struct perf_file_identity *identity, char *out);
