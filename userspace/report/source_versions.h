/*
 * A report adds up runs by each source's path and line. That gives a wrong total that looks right
 * when the runs had different texts at one path, or one text at different paths.
 */
#pragma once

#include "output/source_facts.h"
#include "report/coverage.h"
#include "report/run_dir.h"

/*
 * Warns of both cases. `coverage` is finished, and `facts` are those that the runs stored, by the
 * paths of the report. 0 or -ENOMEM.
 */
int source_versions_warn(const struct coverage *coverage, struct source_facts *facts,
			 const struct run_dirs *dirs);
