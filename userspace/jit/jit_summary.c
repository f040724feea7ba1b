#include "jit/jit_summary.h"

#include <inttypes.h>

#include "base/log.h"

int jit_summary_add(void *context, const struct process_tally *tally)
{
	struct sample_counts *total = &((struct jit_summary *)context)->total;

	total->all += tally->counts.all;
	total->generated += tally->counts.generated;
	total->named += tally->counts.named;
	total->named_by_map += tally->counts.named_by_map;
	total->doubtful += tally->counts.doubtful;
	total->with_line += tally->counts.with_line;
	total->with_stack += tally->counts.with_stack;
	return 0;
}

/* Rounds down, so that 100.0 means all. */
static double percent(uint64_t part, uint64_t whole)
{
	uint64_t tenths = part * 1000 / whole;

	return (double)tenths / 10;
}

void jit_summary_print(const struct jit_summary *summary)
{
	const struct sample_counts *total = &summary->total;

	if (!total->generated) {
		log_message("none of the %" PRIu64 " samples is in JIT code", total->all);
		return;
	}
	log_message("%" PRIu64 " of %" PRIu64 " samples are in JIT code: %.1f%% have names, "
		    "%.1f%% lines, %.1f%% stacks",
		    total->generated, total->all, percent(total->named, total->generated),
		    percent(total->with_line, total->generated),
		    percent(total->with_stack, total->generated));
}
