/*
 * A module as an output directory keeps it, so that a report needs no binary.
 *
 * The objects' .counts files already name every function and give the size of each of its arrays of
 * counters. They lack only the order in which the linker put those arrays. Labels need that order,
 * because they refer to counters by number. So a run adds one small file, the layout, whose format
 * is in docs/gcc.md. The run also records a checksum of each .notes file, since the .gcno format
 * has no mark at its end that would show a truncated file.
 */
#pragma once

#include "toolchain/reporting.h"

#define GCOV_NOTES_CRC_KEY "notes_crc32"

/* As module_store() and module_load() in struct toolchain_reporting. */
int gcov_stored_write(struct module *module, const struct destination *destination,
		      struct error *error);
int gcov_stored_load(const struct stored_module *stored, bool for_labels, struct module **out,
		     struct error *error);

/* The file name that `listing` has under `key`; NULL unless that is inside the output directory. */
const char *gcov_stored_name(json_object *listing, const char *key);
