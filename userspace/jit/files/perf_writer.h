/* Writes a recording that has the events and features of another, and records of one's choice. */
#pragma once

#include <stdio.h>

#include "jit/files/perf_features.h"

/* Start it zeroed. A failed write shows in perf_writer_finish(). */
struct perf_writer {
	const struct perf_data *model;
	const char *path; /* borrowed */
	FILE *file;
	char *file_buffer;
	uint64_t records_size;
	struct buffer build_ids; /* in the place of the model's; see perf_build_ids_add() */
	int failure;
};

/* Creates `path`, which must not exist, for its owner alone to read. */
int perf_writer_init(struct perf_writer *writer, const struct perf_data *model, const char *path,
		     struct error *error);
/* Leaves the file, finished or not. */
void perf_writer_deinit(struct perf_writer *writer);

void perf_writer_copy(struct perf_writer *writer, const struct perf_record *record);
void perf_writer_put_mapping(struct perf_writer *writer, const struct perf_mapping_record *mapping,
			     const struct perf_origin *origin);
/* Names the thread `origin`, which was running before the recording had it. */
void perf_writer_put_thread(struct perf_writer *writer, const char *name,
			    const struct perf_origin *origin);
/* Tells perf that no later record is older than those so far, so that it need not hold them. */
void perf_writer_end_round(struct perf_writer *writer);

int perf_writer_finish(struct perf_writer *writer, struct error *error);
