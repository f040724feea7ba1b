/* Code that was built but is in no module. No label reached it, and that is a whole answer. */
#pragma once

#include "who/question.h"

/*
 * Looks for what the runs' modules lack of the question, among the objects that the directories
 * have stored, and sets `has_code` in its spots. Returns 1 if it found any, 0 if not, or a negative
 * errno.
 */
int built_code_find(struct question *question, const struct run_dirs *dirs,
		    const struct word_list *maps, struct error *error);
