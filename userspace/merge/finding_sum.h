/*
 * The losses or the notes of many runs. Those of one cause about one module become one, as they do
 * within a run, so that 1,000 shards with the same trouble do not list it 1,000 times.
 */
#pragma once

#include "base/json.h"

/* `sum` is a JSON object that starts empty. Adds one item of "losses" or "notes". */
bool finding_sum_add(json_object *sum, json_object *finding);
/* Appends the findings to the array `list`, in an order of their own. Call it once. */
bool finding_sum_list(json_object *sum, json_object *list);
