/* Where the base of a comparison had the project, if it was run in another folder. */
#pragma once

#include "report/change/run_sources.h"

/*
 * Sets *map to a --path-map, to free(), that leads the base's sources to the present ones; or to
 * NULL if none is needed. -ENOENT when the two have no source in common; or -ENOMEM.
 */
int base_root_find(const struct run_sources *base, const struct run_sources *present, char **map);
