/*
 * processes.jsonl. An ended process goes to a journal on disk and out of memory; the file that
 * readers see is a copy of the journal, and the running processes, put in place by rename.
 */
#pragma once

#include "collect/tree.h"

#define PROCESSES_FILE "processes.jsonl"
#define PROCESSES_FORMAT 1
#define JOURNAL_FILE ".processes.journal"

struct journal {
	int dir_fd;
	int fd;
	unsigned run;
	int64_t epoch_offset_ns; /* from the monotonic clock */
	const char *const *event_names;
	size_t event_count;
	struct buffer pending;
	uint64_t size;
	uint64_t published_size;
	int failure; /* the first error, after which processes are missing */
};

/* With `append`, the journal starts with the lines of the existing processes.jsonl. */
int journal_open(struct journal *journal, bool append);
void journal_deinit(struct journal *journal);

void journal_add(struct journal *journal, const struct process *process);
/*
 * Writes processes.jsonl from the journal and the processes of `tree`. After `is_last`, nothing
 * more can be added.
 */
int journal_publish(struct journal *journal, const struct tree *tree, bool is_last);
/* Whether the journal is small, or has grown enough to be worth copying again. */
bool journal_is_cheap(const struct journal *journal);
