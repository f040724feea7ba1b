/* --fail-under and its like: the least coverage of each kind with which a report passes. */
#pragma once

#include "report/coverage.h"

struct threshold {
	bool is_set;
	double percent;
};

/* What the thresholds made of a report. Start it zeroed. */
struct verdict {
	/* A sentence for each threshold that was not met, in lower case and with no full stop. */
	char failures[COVERAGE_KINDS][256];
	size_t failure_count;
	/* One of the failures is that the report has nothing of the threshold's kind. */
	bool lacks_kind;
};

/*
 * Holds `counted` against `thresholds`. `whole` is the same, or else the coverage of which
 * `counted` is the changed part: a change with no branches passes, but a build with none does not.
 * Each array has COVERAGE_KINDS items.
 */
void thresholds_judge(const struct threshold *thresholds, const struct coverage_ratio *counted,
		      const struct coverage_ratio *whole, struct verdict *verdict);
/* Whether any of the COVERAGE_KINDS thresholds is set. */
bool thresholds_any(const struct threshold *thresholds);
