/*
 * Delivery: adding counts to the stock runtime's own files, outside the output directory. Some
 * tools look only there, as gcov looks for the .gcda files in the build tree.
 *
 * Those files are shared with the stock runtime and with other runs, so they cannot be overwritten
 * with a total. Each module has one ledger, which records what its files still lack and what has
 * been added to them already. A ledger has two parts:
 *
 *   final        the samples that can change no more
 *   provisional  the same with the live processes added, while a view is open
 *
 * A delivery uses the provisional part if there is one, and first takes the previous delivery out
 * of each file. So each view replaces the one before, and nothing is added twice.
 *
 * Only the agent keeps ledgers. A tally alone never touches a file outside the output directory.
 */
#pragma once

#include "toolchain/toolchain.h"

/* A toolchain embeds this in a struct of its own. */
struct ledger {
	struct module *module;
};

enum ledger_part {
	LEDGER_FINAL,
	LEDGER_PROVISIONAL,
};

struct toolchain_delivery {
	const char *files_name; /* for messages: ".gcda files" */
	/* The id of each loss that leaves those files short of counts begins with this. */
	const char *loss_prefix;
	/* The loss of an outer run, when a run inside it has left the files short of counts. */
	const struct cause *inner_run_loss;

	/* `mend` is as for tally_create(). */
	int (*ledger_create)(struct module *module, bool mend, struct ledger **out,
			     struct error *error);
	void (*ledger_destroy)(struct ledger *ledger);
	/*
	 * Records the sample that tally_add() has just added to `tally`, in one part alone. It
	 * looks at the file system to learn where the sample's files are, so call it without delay,
	 * while the process's mounts can still be reached. It writes nothing.
	 *
	 * The first provisional sample opens a view: the provisional part then starts as a copy of
	 * the final one, and later final samples stay out of it.
	 */
	int (*ledger_record)(struct ledger *ledger, enum ledger_part part,
			     const struct tally *tally, const struct sample *sample,
			     struct findings *findings, struct error *error);
	/* Drops the provisional part. */
	void (*ledger_end_view)(struct ledger *ledger);
	/*
	 * Reads what both ledger_deliver() and the writing of the module's tally would read on
	 * first use. If this returns true, another thread may do the latter during the former.
	 */
	bool (*ledger_prepare)(struct ledger *ledger);
	/*
	 * Brings all the files up to date, and mends them by the adjustments of the tally or its
	 * view. A file that fails is a finding, and costs no other.
	 */
	void (*ledger_deliver)(struct ledger *ledger, const struct counts *adjustments,
			       struct findings *findings);
	/*
	 * Bounds the ledger's memory when each process has files of its own, by delivering and then
	 * forgetting the files that were used longest ago. Does nothing while a view is open.
	 */
	void (*ledger_trim)(struct ledger *ledger, struct findings *findings);
};
