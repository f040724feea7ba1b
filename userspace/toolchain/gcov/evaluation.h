/* From a module's counters to coverage items. object_lines.h counts each object's lines. */
#pragma once

#include "toolchain/reporting.h"

/* As in struct toolchain_reporting. */
int gcov_evaluate_tally(const struct tally *tally, struct coverage_sink *sink, struct error *error);
int gcov_evaluate_label(struct module *module, const struct label_counts *label,
			struct coverage_sink *sink, struct error *error);
