#include "toolchain/llvm/mending.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/llvm/covfun.h"

/* A pass may take BASE_WORK steps, plus WORK_PER_BYTE for each byte of the module's mappings. */
#define BASE_WORK (1ULL << 28)
#define WORK_PER_BYTE 16

static const struct cause not_mended = {
	.id = "not-mended",
	.fix = "the counters are exact, but lines around a fork may show a wrong count",
};

struct mending_pass {
	struct llvm_module *module;
	struct llvm_mender mender;
	uint64_t *scratch; /* for one function's counters and history */
	size_t scratch_capacity;
	size_t skipped; /* functions with a damaged mapping or no solution, or past the work limit
			 */
};

static void pass_deinit(struct mending_pass *pass)
{
	llvm_mender_deinit(&pass->mender);
	free(pass->scratch);
}

/* 1 when it raised `counters`, 0 when it did not or could not, or -ENOMEM. */
static int mend_function(struct mending_pass *pass, size_t function, uint64_t *counters,
			 const uint64_t *history, enum llvm_mend_goal goal)
{
	struct llvm_mender *mender = &pass->mender;
	int r = -EBADMSG;

	if (mender->work < BASE_WORK + WORK_PER_BYTE * pass->module->covfun.size)
		r = llvm_covfun_load_mapping(pass->module, function, &mender->mapping);
	mender->work += mender->mapping.encoded_bytes;
	mender->is_clang = !pass->module->is_rustc;
	if (r == 0)
		r = llvm_mender_run(mender, counters, history, goal);
	pass->skipped += r == -EBADMSG;
	return r == -EBADMSG || r == -ENOENT ? 0 : r;
}

static bool all_zero(const uint64_t *counters, size_t count)
{
	uint64_t any = 0;

	for (size_t i = 0; i < count; i++)
		any |= counters[i];
	return !any;
}

int llvm_mending_total(const struct llvm_tally *tally, uint64_t *counters, bool *mended,
		       struct findings *findings)
{
	_cleanup_(pass_deinit) struct mending_pass pass = {.module = tally->module};

	for (size_t index = 0; index < pass.module->function_count; index++) {
		size_t first = pass.module->functions[index].first_counter;
		size_t count = pass.module->functions[index].counter_count;

		if (all_zero(counters + first, count))
			continue;

		int r = mend_function(&pass, index, counters + first, NULL, LLVM_MEND_ZEROS_TOO);

		if (r < 0)
			return r;
		mended[index] |= r;
	}
	if (pass.skipped)
		findings_add(
			findings, &not_mended, pass.module->base.path,
			"the coverage mappings of %zu functions are damaged, too intricate or of "
			"an unknown version",
			pass.skipped);
	return 0;
}
