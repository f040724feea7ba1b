/*
 * The project's code that has no counters, and so would be missing from the report without a word.
 *
 * A file is plain if it was built without the wrappers. That matters only if the project has its
 * source, the report would list that source, and nothing that counts was built from it. So a
 * downloaded tool does not matter, nor does a second build directory beside the one in use.
 */
#pragma once

#include "cover/survey.h"
#include "report/path_rules.h"

struct gap {
	size_t count; /* of sources; 0 if there is no gap */
	struct error what, fix;
};

/* For a survey that selection.h has been through. */
void gap_find(struct gap *gap, struct survey *survey, const struct path_rules *rules);
/* Before the command: whether it builds or tests a tree that will never call a wrapper. */
void gap_foresee(struct gap *gap, const struct workplace *place, char *const *command);

/* Says which sources the wrappers left without counters on purpose, and why. */
void gaps_warn_of_left_alone(const struct survey *survey, const struct path_rules *rules);
