/*
 * Which built files belong in the report even if they never ran.
 *
 * All that the project has built counts, by this command or an earlier one, except a file that
 *
 * - is gone, or whose source is gone;
 * - is in another build directory of the same sources, which the command did not use;
 * - is by another compiler than the command used, while a file of its source by that one counts;
 * - is in a git worktree that lies within the project;
 * - is out of date, while a newer file of its source counts;
 * - is a program and out of date, since it holds old line tables of its libraries too;
 * - is an artifact that Cargo has replaced, or built with features that the command did not use.
 */
#pragma once

#include "cover/survey.h"

/*
 * Sets `is_counted` in the survey's files and sources, and `is_alternative` in its trees. Appends
 * the paths for objects/store.h to `paths`, each with its NUL, and warns of files that are out of
 * date.
 */
void selection_make(struct survey *survey, struct buffer *paths);
