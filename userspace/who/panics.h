/*
 * The Rust tests that are meant to panic.
 *
 * rustc derives counts as if no call unwinds, so a panic can hide lines that ran before it. A test
 * that passes leaves no trace of its panic in the run, but its source says that it has one.
 */
#pragma once

#include "diff/patch.h"
#include "report/change/run_sources.h"
#include "report/labels.h"

/*
 * Makes each label rough that has the name of a function with `should_panic` or `catch_unwind`, if
 * the placed `patch` changes Rust. `tree` is where its paths start. 0 or -ENOMEM.
 */
int panics_mark_labels(struct labels *labels, const struct run_sources *sources,
		       const struct patch *patch, const char *tree);
