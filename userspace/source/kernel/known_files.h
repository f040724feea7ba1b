/*
 * Answering BPF's question about each new file: where are its counters, if it has any? The answer
 * is a struct file_layout. Until BPF has it, BPF copies all of the file's data.
 */
#pragma once

#include "source/kernel/capture.h"
#include "source/kernel/code_areas.h"
#include "source/kernel/file_copies.h"
#include "source/kernel/plain_files.h"
#include "source/kernel/refused_files.h"
#include "source/kernel/reserve.h"
#include "source/kernel/tracer.h"

struct known_file {
	struct file_key key;
	const struct binary *binary;
	struct part_index *parts[MAX_MODULES_PER_FILE]; /* as in struct capture */
	UT_hash_handle hh;
};

struct known_files {
	struct tracer *tracer;
	struct collection *collection;
	struct known_file *files; /* only those with counters */
	struct part_indexes part_indexes;
	struct plain_files plain;
	struct reserve reserve;
	struct file_copies copies;
	struct refused_files refused;
	struct code_index code; /* those without counters too */
};

void known_files_deinit(struct known_files *known_files);

/*
 * Finds and reads the file that BPF asks about, and answers. If the file is gone, that waits for
 * the end of BPF's copy of it. A file that is gone and has no copy is a loss.
 */
void known_files_answer(struct known_files *known_files, const struct file_record *record);
void known_files_end_copy(struct known_files *known_files, const struct file_end_record *end);
/* Gives BPF the layout of a file. Returns the file if it has counters, and otherwise NULL. */
const struct known_file *known_files_add(struct known_files *known_files,
					 const struct file_key *key, const struct binary *binary);
const struct known_file *known_files_find(const struct known_files *known_files,
					  const struct file_key *key);

/* Notes a region that BPF saw mapped over a module's counters, which the agent should have. */
void known_files_note_sharing(struct known_files *known_files, const struct sharing_record *record);

/* Adds an empty capture for each module in a mapping of `file`, which may be NULL. 0 or -ENOMEM. */
int known_file_capture(const struct known_file *file, const struct mapping *mapping,
		       struct capture_set *set);
