/* The features of a recording: the sections after its records, which describe the machine. */
#pragma once

#include "base/buffer.h"
#include "jit/files/perf_data.h"

enum perf_feature {
	PERF_FEATURE_BUILD_IDS = 2,
	PERF_FEATURE_KERNEL_RELEASE = 4,
	PERF_FEATURE_COMPRESSED = 27,
	PERF_FEATURE_CLOCK = 29,
	PERF_FEATURE_LIMIT = 256,
};

static inline bool perf_header_has_feature(const struct perf_data_header *header, unsigned feature)
{
	return header->features[feature / 64] >> feature % 64 & 1;
}

/* The bytes of a feature. The cursor has failed if the recording lacks them. */
struct cursor perf_data_feature(const struct perf_data *data, unsigned feature);

/* What `uname -r` gave on the machine, or "". */
const char *perf_data_kernel_release(const struct perf_data *data);
/*
 * A record's time, counted from 1970. Time 0 gives the start of the recording. Returns 0 if the
 * recording does not say, as after `perf record` without -k.
 */
uint64_t perf_data_wall_time_ns(const struct perf_data *data, uint64_t time_ns);

/* An entry of PERF_FEATURE_BUILD_IDS, the table that `perf buildid-list` prints. */
struct perf_build_id {
	uint16_t mode; /* such as PERF_RECORD_MISC_USER */
	struct perf_file_identity identity;
	const char *path;
};

/* False at the end of the table, or at a damaged entry. Skips those of virtual machines. */
bool perf_build_ids_next(struct cursor *table, struct perf_build_id *entry);
void perf_build_ids_add(struct buffer *table, const struct perf_build_id *entry);
