/*
 * Labels in use. A label is a name, such as a test's, under which counts are also recorded.
 *
 * A label sums its counts in memory while anything holds it. When the last hold is released, the
 * sums go to the log and the label is freed. So memory grows with the tests that are running, not
 * with the tests that have run.
 */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "toolchain/toolchain.h"

struct label {
	UT_hash_handle hh;
	struct label_table *table;
	unsigned holds;
	/* One sum for each module, of the counts that are not in the log yet. */
	struct label_sum *sums;
	char name[];
};

struct label_table {
	struct label *by_name;
	struct buffer log; /* records of labels.bin, not yet written */
	bool failed;	   /* some counts went without their label, for lack of memory */
};

void label_table_deinit(struct label_table *table);
/* Moves the sums of every label to the log. */
void label_table_flush(struct label_table *table);

/*
 * Finds or creates a label, and holds it until label_release(). Returns NULL for a NULL or empty
 * name, or when out of memory.
 */
struct label *label_get(struct label_table *table, const char *name);
/* These three do nothing when `label` is NULL. */
struct label *label_hold(struct label *label);
void label_release(struct label *label);
void label_add(struct label *label, const struct module *module, const struct counts *counts);
