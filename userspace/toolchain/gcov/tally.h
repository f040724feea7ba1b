/* A module's tally: all that its processes counted, whether or not libgcov wrote it too. */
#pragma once

#include "toolchain/gcov/total.h"

struct gcov_tally {
	struct tally base;
	bool mend;
	bool any_exit;	/* a process has run from its start to its own end */
	bool any_count; /* some sample has raised an arc counter */
	struct gcov_total counted;
	struct gcov_changes changes; /* of the latest sample, which the ledger then reads too */
};

#define GCOV_TALLY(tally) CONTAINER_OF(tally, struct gcov_tally, base)

/* As in struct toolchain. */
int gcov_tally_create(struct module *module, bool mend, struct tally **out, struct error *error);
int gcov_tally_clone(const struct tally *tally, struct tally **out, struct error *error);
void gcov_tally_destroy(struct tally *tally);
int gcov_tally_add(struct tally *tally, const struct sample *sample, struct counts *added,
		   struct findings *findings, struct error *error);
