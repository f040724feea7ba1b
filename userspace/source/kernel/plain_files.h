/*
 * Forgetting old files that have no counters.
 *
 * A compiler's test suite makes and runs a new program for each test, without end. Each would take
 * an entry in BPF's map `layouts` from the instrumented files, and some of the agent's memory. So
 * only the latest keep their entry; BPF asks again about any other that is loaded again. The agent
 * also frees what it knows of an older file, if the file was made during the run.
 */
#pragma once

#include "source/kernel/stacks.h"
#include "source/kernel/tracer.h"

/* Start it zeroed. */
struct plain_files {
	struct plain_file {
		struct file_key key;
		struct binary *binary;
	} * items; /* the oldest first */
	size_t count, capacity;
};

void plain_files_deinit(struct plain_files *files);

/* Call once BPF has the file's layout. If memory runs out, the file is just never forgotten. */
void plain_files_add(struct plain_files *files, const struct file_key *key, struct binary *binary);
/* Frees binaries, so no caller may hold any. Does nothing until there are many files. */
void plain_files_trim(struct plain_files *files, const struct tracer *tracer,
		      struct stacks *stacks);
