/*
 * Labels in use. A label sums its counts in memory while anything holds it and then goes to the
 * log, so memory follows the tests that are running, not those that have run.
 */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "toolchain/toolchain.h"

struct label {
	UT_hash_handle hh;
	struct label_table *table;
	unsigned holds;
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

/* Returns a label to label_release(); NULL for a NULL or empty name, or when out of memory. */
struct label *label_get(struct label_table *table, const char *name);
/* These accept NULL. */
struct label *label_hold(struct label *label);
void label_release(struct label *label);
void label_add(struct label *label, const struct module *module, const struct counts *counts);
