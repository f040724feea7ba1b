/* The few lines on stderr that close a run. */
#pragma once

#include "base/json.h"

/*
 * `run` is the content of run.json. `why_limited` says why unlinked programs were not collected, or
 * is NULL. When `quiet`, prints nothing for a complete run, and otherwise omits notes and advice.
 * Without `advises`, it does not name the next step.
 */
void summary_print(json_object *run, const char *directory, const char *why_limited, bool quiet,
		   bool advises);
