/*
 * Keeping the profiles that the stock runtimes of refused modules write to /dev/null.
 *
 * BPF sends the bytes of each such profile (bpf/salvage.h says why). profkeep cannot add up
 * profiles of a format that it does not know, so it appends each to a file in the output directory,
 * as a stock runtime itself does when several modules share a file. Profiles share a file only if
 * their magic numbers and version words are the same. A profile is kept whole or not at all.
 */
#pragma once

#include "collect/collection.h"
#include "source/kernel/refused_files.h"

/* The files grow with every process that ends, so a run has a limit for them all. */
#define SALVAGE_MAX_BYTES (4ULL << 30)
#define SALVAGE_MAX_FILES 32

/* Where the profiles go. */
struct salvage_destination {
	int dir_fd;	    /* the output directory */
	unsigned run;	    /* counts from 1, and rises with each --append */
	json_object *names; /* gets the name of each new file */
};

struct salvage {
	struct collection *collection;
	struct refused_files *refused;
	struct salvage_destination destination; /* set before the first record */
	struct open_profile *open;		/* by address space */
	struct salvage_kind {
		uint64_t magic;
		uint64_t version_word;
	} kinds[SALVAGE_MAX_FILES]; /* of the files so far */
	size_t kind_count;
	uint64_t total_bytes;
};

void salvage_deinit(struct salvage *salvage);

void salvage_handle(struct salvage *salvage, const struct salvage_record *record);
/* Drops the profile that an address space was still writing when it ended. */
void salvage_end_space(struct salvage *salvage, uint64_t space);
