/*
 * From the edits of one source to the lines that a test must reach to notice them.
 *
 * A test does the same in both versions until it comes to an edit. So the tests that can notice are
 * those that come to the edit in the version that ran, whichever that is. The changed lines alone
 * do not tell which those are: an insertion has no line in the old version, many lines have no
 * count, and a new `case` takes tests from somewhere else. So each edit is widened to its
 * statement, its block or its function. What is not in a function has no count at all, and becomes
 * a doubt.
 */
#pragma once

#include "diff/patch.h"
#include "who/doubts.h"
#include "who/question.h"

/* Adds the spots of a whole `file`, numbered as in the `side` that ran. 0 or -ENOMEM. */
int impact_find(const struct patch_file *file, enum patch_side side, struct spots *spots,
		struct doubts *doubts);
/* 1 if anything but comments and white space changed in a whole `file`, 0 if not, or -ENOMEM. */
int impact_changes_code(const struct patch_file *file);
/* Whether an example in one of Rust's documentation comments changed. */
bool impact_changes_doctest(const struct patch_file *file);
