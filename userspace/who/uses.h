/*
 * The functions of a source that use a changed macro, variable or type.
 *
 * Such a change cannot be judged, since other sources may use it too, and the compiler may have
 * used it in ways that leave no name. But the tests of its nearest users are the likeliest to
 * notice.
 */
#pragma once

#include "syntax/definitions.h"
#include "who/question.h"

/*
 * Adds a spot for each function that mentions what `changed` defines, directly or through other
 * macros and data. `line` is for messages. 0 or -ENOMEM.
 */
int uses_add_spots(const struct definitions *source, const struct definition *changed,
		   uint32_t line, struct spots *spots);
