#include "report/thresholds.h"

#include <stdio.h>

static const struct {
	const char *name;
	const char *if_absent;
} KINDS[COVERAGE_KINDS] = {
	{"line", "the report has no lines"},
	{"function", "the report has no functions"},
	{"branch", "the report has no branches; rustc counts them only with "
		   "-Zcoverage-options=branch"},
	{"region",
	 "the report has no regions; only clang's -fcoverage-mapping and rustc have them"},
	{"MC/DC", "the report has no conditions; they need clang's -fcoverage-mcdc or GCC's "
		  "-fcondition-coverage, and labels have none"},
};

/* The margin covers rounding in a double, and is far less than the share of one line. */
static bool is_met(struct coverage_ratio ratio, double percent)
{
	return !ratio.total || 100.0 * ratio.hit / ratio.total + 1e-11 >= percent;
}

void thresholds_judge(const struct threshold *thresholds, const struct coverage_ratio *counted,
		      const struct coverage_ratio *whole, struct verdict *verdict)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++) {
		char *text = verdict->failures[verdict->failure_count];
		struct coverage_ratio ratio = counted[kind];

		if (!thresholds[kind].is_set)
			continue;
		if (!whole[kind].total) {
			snprintf(text, sizeof(*verdict->failures),
				 "cannot check the threshold for %s coverage: %s", KINDS[kind].name,
				 KINDS[kind].if_absent);
			verdict->lacks_kind = true;
			verdict->failure_count++;
		} else if (!is_met(ratio, thresholds[kind].percent)) {
			/* Rounded down, so that the figure is never the threshold itself. */
			snprintf(text, sizeof(*verdict->failures),
				 "%s coverage%s is %.2f%%, which is under %g%%", KINDS[kind].name,
				 counted == whole ? "" : " of the change",
				 (unsigned)(10000.0 * ratio.hit / ratio.total) / 100.0,
				 thresholds[kind].percent);
			verdict->failure_count++;
		}
	}
}

bool thresholds_any(const struct threshold *thresholds)
{
	for (int kind = 0; kind < COVERAGE_KINDS; kind++)
		if (thresholds[kind].is_set)
			return true;
	return false;
}
