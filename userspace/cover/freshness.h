/* Whether a built file still describes its sources. */
#pragma once

#include "wrapper/build_log.h"

/*
 * False if the record's file is older than a source or a linked input, or if a source is gone. For
 * Rust that includes the modules in rustc's list of dependencies, and the libraries in `log`.
 */
bool record_is_fresh(const struct build_log *log, const struct build_record *record);
