/* The few lines on stderr that close a run. */
#pragma once

#include "base/json.h"

/* `run` is the content of run.json. When `quiet`, only losses are printed. */
void summary_print(json_object *run, const char *directory, const char *why_limited, bool quiet);
