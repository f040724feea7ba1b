/*
 * Writing processes.jsonl, which has a line for each process.
 *
 * Keeping every process in memory would make the agent grow with the length of the run. So an ended
 * process is appended to a journal on disk, and forgotten. The file that readers see is a copy of
 * the journal, followed by the processes still in the tree, and is put in place by rename.
 */
#pragma once

#include "collect/tree.h"

#define PROCESSES_FILE "processes.jsonl"
#define PROCESSES_FORMAT 1
#define JOURNAL_FILE ".processes.journal"

struct journal {
	int dir_fd;
	int fd;
	/* The run's number in the directory, which --append raises. */
	unsigned run;
	int64_t epoch_offset_ns; /* added to a monotonic time to give a real time */
	const char *const *event_names;
	size_t event_count;
	/* Lines that are not in the journal's file yet. */
	struct buffer pending;
	/* The size of the journal's file now, and at the last journal_publish(). */
	uint64_t size;
	uint64_t published_size;
	int failure; /* the first error, after which processes are missing */
};

/*
 * Creates the journal; set `dir_fd` first. With `append`, the journal starts with the lines of the
 * existing processes.jsonl.
 */
int journal_open(struct journal *journal, bool append);
void journal_deinit(struct journal *journal);

/* Adds the line of an ended process. A failure shows in journal_publish(). */
void journal_add(struct journal *journal, const struct process *process);
/*
 * Writes processes.jsonl from the journal and the processes of `tree`. With `is_last`, the journal
 * itself is renamed rather than copied, so nothing more can be added.
 */
int journal_publish(struct journal *journal, const struct tree *tree, bool is_last);
/* Whether the journal is small, or has grown enough to be worth copying again. */
bool journal_is_cheap(const struct journal *journal);
