/*
 * The ledger of a GCC module: what its .gcda files still lack. toolchain/delivery.h has the design.
 *
 * Processes can put the same module's files in different places, as with GCOV_PREFIX. So a ledger
 * has an entry for each place.
 */
#pragma once

#include "toolchain/delivery.h"
#include "toolchain/gcov/delivery.h"

struct gcov_ledger_entry {
	struct gcov_target target;
	struct gcov_correction final;	    /* from the samples that are final */
	struct gcov_correction provisional; /* for a view: `final`, plus the live processes */
	bool has_final;			    /* a final sample has had this place */
	bool has_provisional; /* if false, an open view has just the final correction */
	struct gcov_ledger_entry *prev, *next;
};

struct gcov_ledger {
	struct ledger base;
	bool mend;
	bool has_open_view;
	bool has_trimmed;		   /* it has forgotten an entry */
	struct gcov_ledger_entry *entries; /* the most recently used comes first */
	size_t final_count;		   /* of the entries with `has_final` */
	struct gcov_place place;	   /* of the latest sample */
	struct gcov_changes baseline;	   /* scratch space, kept to reuse its memory */
};

#define GCOV_LEDGER(ledger) CONTAINER_OF(ledger, struct gcov_ledger, base)

extern const struct toolchain_delivery gcov_delivery;
