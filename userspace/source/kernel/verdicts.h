/* Answering BPF's question about each new file: where are its counters, if it has any? */
#pragma once

#include "source/kernel/capture.h"
#include "source/kernel/tracer.h"

struct known_file {
	struct file_key key;
	const struct binary *binary;
	/* For each module whose parts have fixed names, the hash of each base name. */
	uint64_t *part_hashes[MAX_MODULES_PER_FILE];
	UT_hash_handle hh;
};

struct verdicts {
	struct tracer *tracer;
	struct collection *collection;
	struct known_file *files; /* only those with counters */
};

void verdicts_deinit(struct verdicts *verdicts);

void verdicts_answer(struct verdicts *verdicts, const struct file_record *record);
/* Returns the file if it has counters. */
const struct known_file *verdicts_add(struct verdicts *verdicts, const struct file_key *key,
				      const struct binary *binary);
const struct known_file *verdicts_find(const struct verdicts *verdicts, const struct file_key *key);

/* Notes a region that BPF saw mapped over a module's counters, which the agent should have. */
void verdicts_note_sharing(struct verdicts *verdicts, const struct sharing_record *record);

/* Adds an empty capture for each module in a mapping of `file`, which may be NULL. 0 or -ENOMEM. */
int known_file_capture(const struct known_file *file, const struct mapping *mapping,
		       struct capture_set *set);
