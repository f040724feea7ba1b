/*
 * Bringing the .gcda files up to date where libgcov would put them.
 *
 * A tally has a debt to each place: the counts that libgcov did not write there. The module keeps a
 * receipt for what was delivered, because tallies are cloned to take in live processes. A delivery
 * takes the last one out of each file and puts the whole debt in, so repeating it adds nothing.
 */
#pragma once

#include "toolchain/gcov/place.h"
#include "toolchain/gcov/total.h"

struct gcov_debt {
	struct gcov_place place;
	struct gcov_total owed;
	struct gcov_total doubled; /* a parent's counts, which libgcov wrote again for a child */
	bool cut_short;		   /* some of `owed` is from a process that did not finish */
	struct gcov_debt *prev, *next;
};

void gcov_debt_destroy(struct gcov_debt *debt);
DEFINE_CLEANUP(struct gcov_debt *, gcov_debt_destroy)

struct gcov_delivery {
	struct gcov_module *module;
	bool mend;
	struct findings *findings;
	uint64_t patience_ns; /* left for waiting on other processes' locks */
};

#define GCOV_DELIVERY_PATIENCE_NS 3000000000ULL

/* A file that cannot be brought up to date is a finding, and costs no other file. */
void gcov_deliver(struct gcov_delivery *delivery, const struct gcov_debt *debt);

/*
 * Takes out of the files what was delivered to a place that none of `debts` has any more: a live
 * process's counts, which it has since taken elsewhere.
 */
void gcov_withdraw_others(struct gcov_delivery *delivery, const struct gcov_debt *debts);

/* Drops the receipt of a debt that has been delivered and is dropped too; of all, for NULL. */
void gcov_forget_receipts(struct gcov_module *module, const struct gcov_place *place);
