#include "toolchain/llvm/mending.h"

#include <errno.h>

#include "toolchain/llvm/covfun.h"
#include "toolchain/llvm/mender.h"

/* A pass may take BASE_WORK steps, plus WORK_PER_BYTE for each byte of the module's mappings. */
#define BASE_WORK (1ULL << 29)
#define WORK_PER_BYTE 16

static const struct cause not_mended = {
	.id = "not-mended",
	.fix = "use profkeep report; llvm-cov may show a wrong count around a fork or a kill",
};

struct mending_pass {
	struct llvm_tally *tally;
	struct counts *raises;
	struct llvm_mapping mapping;
	struct llvm_places places;
	uint64_t work_left;
};

static void pass_deinit(struct mending_pass *pass)
{
	llvm_mapping_deinit(&pass->mapping);
	llvm_places_deinit(&pass->places);
}

/* Runs the mender on a copy of the function's counters, and takes over each raise that it lists. */
static int raise_counters(struct mending_pass *pass, const struct llvm_function *function,
			  struct count_range adjustments)
{
	uint64_t *counters = pass->tally->counters + function->first_counter;
	size_t count = function->counter_count;
	_cleanup_free_ uint64_t *mended = calloc(count, sizeof(*mended));

	if (!mended)
		return -ENOMEM;
	memcpy(mended, counters, count * sizeof(*mended));

	int r = llvm_mender_run(&pass->mapping, &pass->places, adjustments, mended,
				&pass->work_left);

	for (size_t i = 0; r > 0 && i < count; i++) {
		if (counts_append(pass->raises, function->first_counter + i,
				  mended[i] - counters[i]) < 0)
			return -ENOMEM;
		counters[i] = mended[i];
	}
	return r;
}

/* Returns as llvm_mender_run() does, or -EBADMSG for a damaged mapping. */
static int mend_function(struct mending_pass *pass, size_t function, struct count_range adjustments)
{
	struct llvm_module *module = pass->tally->module;

	if (!pass->work_left)
		return -E2BIG;

	int r = llvm_covfun_load_mapping(module, function, &pass->mapping);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	pass->work_left -=
		MIN(pass->work_left, pass->mapping.encoded_bytes + pass->mapping.counter_count);
	r = llvm_mapping_decode_regions(&pass->mapping);
	if (r < 0)
		return r;
	r = llvm_places_find(&pass->places, &pass->mapping);
	if (r < 0)
		return r;
	return raise_counters(pass, &module->functions[function], adjustments);
}

int llvm_mending_run(struct llvm_tally *tally, struct counts *raises, bool *mended,
		     struct findings *findings)
{
	const struct llvm_module *module = tally->module;
	_cleanup_(pass_deinit) struct mending_pass pass = {
		.tally = tally,
		.raises = raises,
		.work_left = BASE_WORK + WORK_PER_BYTE * module->covfun.size,
	};
	size_t skipped = 0;

	if (!tally->base.adjustments.count)
		return 0;
	for (size_t i = 0; i < MIN(module->function_count, ADJUSTMENT_MAX_FUNCTIONS); i++) {
		struct count_range adjustments = adjustments_of(&tally->base.adjustments, i);

		if (adjustments.next == adjustments.end)
			continue;

		int r = mend_function(&pass, i, adjustments);

		if (r == -ENOMEM)
			return r;
		skipped += r < 0;
		mended[i] = r > 0;
	}
	if (skipped)
		findings_add(
			findings, &not_mended, module->base.path,
			"the coverage mappings of %zu functions are damaged, too intricate or of "
			"an unknown version",
			skipped);
	return 0;
}

void llvm_mending_undo(struct llvm_tally *tally, const struct counts *raises)
{
	for (size_t i = 0; i < raises->count; i++)
		tally->counters[raises->items[i].index] -= raises->items[i].value;
}
