/* What the command built and then deleted. Its line tables are in base/kept.h's folder. */
#pragma once

#include "cover/survey.h"

/*
 * Stores the tables of the sources that nothing else counts, and sets their `is_counted`. For a
 * survey that selection.h has been through.
 * Returns how many it stored, or a negative errno.
 */
int deleted_store(struct survey *survey, const char *directory, struct error *error);
