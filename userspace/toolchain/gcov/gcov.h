/*
 * GCC's --coverage and -fprofile-generate, as a toolchain.
 *
 * A write leaves the run's own counts in the output directory: a .gcda for each object, and a copy
 * of its .gcno when that was found. They are stored under other suffixes, because gcovr and lcov
 * search whole trees and would count them on top of the files in place. The module's entry in
 * run.json has:
 *
 *   "gcc_major", "gcc_minor"  the compiler, whose gcov reads the files; not for clang
 *   "objects"                 for each: "path" of the .gcda as compiled in, and "data", its name in
 *                             the output directory; with a .gcno, also "notes", its name there, and
 *                             "directory", where the compiler ran
 *   "mended"                  the names of the functions that were mended
 *   "layout"                  the name of the file that stored.h describes
 *
 * The counts that tally_add() returns in `added` are the sample's arc counters. They are not mended
 * (see mend.h), since mending is done on writing. Functions go by their linker names, which come
 * from the .gcno. Without a .gcno they have no names.
 */
#pragma once

#include "toolchain/toolchain.h"

#define GCOV_OUTPUT_FOLDER "gcda"

extern const struct toolchain toolchain_gcov;

/* What clang/ shares with this toolchain: the losses of a dump, and members of struct toolchain. */
extern const struct cause gcov_cause_killed_while_writing, gcov_cause_write_failed,
	gcov_cause_unclear_object;
void gcov_destroy(struct module *base);
struct word_role gcov_word_role(const struct module *base, uint64_t address);
bool gcov_wrote_part(const struct module *base, size_t part, const uint32_t header[4]);
bool gcov_wrote_counts(const struct module *base, size_t part, const struct buffer *file,
		       const struct snapshot *snapshot);
size_t gcov_function_of(const struct module *base, uint64_t counter);
const char *gcov_function_name(struct module *base, size_t index);

/* Adds to the arc counters, and not to the runs. The counts go only to the output directory. */
int gcov_tally_add_counts(struct tally *tally, const struct counts *counts, struct error *error);
