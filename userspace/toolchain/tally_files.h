/*
 * A tally together with its adjustments (see adjustments.h), in memory and in the output directory.
 *
 * The toolchain's own files are for the stock tools. They cannot hold adjustments, and their
 * counters may have been mended. One more file has the adjustments and what mending added, so that
 * loading gives back the tally that was stored. docs/output.md has its format.
 *
 * Use these functions in place of the toolchain's. They return 0 or a negative errno.
 */
#pragma once

#include "toolchain/toolchain.h"

#define TALLY_FILE_SUFFIX ".adjustments"
#define TALLY_ENTRY_KEY "adjustments" /* names that file in the module's entry */

int tally_copy(const struct tally *tally, struct tally **out, struct error *error);
void tally_destroy(struct tally *tally);
DEFINE_CLEANUP(struct tally *, tally_destroy)

/* Adds counts and adjustments, in any order. */
int tally_add_label(struct tally *tally, const struct counts *counts, struct error *error);

/* `destination->mending` is not used. */
int tally_store(struct tally *tally, const struct destination *destination, struct error *error);
/* Adds what tally_store() left for the module, or what an earlier release wrote. */
int tally_load(struct tally *tally, int dir_fd, json_object *entry, struct error *error);
