/* The totals of programs' own named counters. */
#pragma once

#include "base/json.h"
#include "toolchain/toolchain.h"

#define NAMED_FILE "counters.json"
#define NAMED_VERSION 1
#define NAMED_MAX_COUNTERS (8 << 20)

struct named_counters {
	struct named_counter *by_name;
};

void named_deinit(struct named_counters *named);

/*
 * Adds a sample of named counters, whose note holds the names. What a live process adds lasts only
 * until named_forget_live().
 */
int named_add(struct named_counters *named, const struct sample *sample, bool is_live,
	      struct error *error);
void named_forget_live(struct named_counters *named);
/* Puts the counters in the order of their names, in which they are then written. */
void named_sort(struct named_counters *named);

/*
 * These two read and write NAMED_FILE. Loading adds the file's values to the totals, and accepts a
 * missing file. Writing does nothing when there are no counters.
 */
int named_load(struct named_counters *named, int dir_fd, struct error *error);
int named_write(const struct named_counters *named, int dir_fd, struct error *error);
