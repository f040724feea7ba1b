/* A tally's files in the output directory, and its entry in run.json. gcov.h describes both. */
#pragma once

#include "toolchain/toolchain.h"

/* As tally_write() and tally_load() in struct toolchain. */
int gcov_output_write(struct tally *tally, const struct destination *destination,
		      struct error *error);
int gcov_output_load(struct tally *tally, int dir_fd, json_object *entry, struct error *error);
