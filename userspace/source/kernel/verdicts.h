/* Answering BPF's question about each new file: where are its counters, if it has any? */
#pragma once

#include "collect/collection.h"
#include "source/kernel/tracer.h"

struct known_file {
	struct file_key key;
	const struct binary *binary;
	/* For each module whose parts have names, the hash of each name. */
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

/*
 * The part of a module that the stock runtime writes to `path`, or -1. Its directories may have
 * been changed, so *score says how much of the path's end agrees.
 */
int known_file_part(const struct known_file *file, size_t module_index, const char *path,
		    size_t *score);
