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

/* The mending of a list of counts: a forked child's, or a label's. */
struct list_pass {
	struct mending_pass pass;
	struct word_range inherited; /* what the parent had counted at the fork */
	bool *changed;		     /* a flag to set for each function that is raised; or NULL */
	const struct count *next;    /* the counts that are still to be mended */
	const struct count *end;
	struct counts mended;
};

static struct list_pass list_pass_make(struct llvm_module *module, const struct counts *counts)
{
	return (struct list_pass){
		.pass.module = module,
		.next = counts->items,
		.end = counts->count ? counts->items + counts->count : counts->items,
	};
}

static void list_pass_deinit(struct list_pass *list)
{
	pass_deinit(&list->pass);
	free(list->mended.items);
}

/*
 * Takes the counts of one function from list->next, mends them, and appends them to list->mended.
 */
static int mend_listed_function(struct list_pass *list, size_t index)
{
	const struct llvm_module *module = list->pass.module;
	size_t first = module->functions[index].first_counter;
	size_t count = module->functions[index].counter_count;
	struct counts *out = &list->mended;

	if (ARRAY_RESERVE(list->pass.scratch, list->pass.scratch_capacity, 2 * count) < 0 ||
	    ARRAY_RESERVE(out->items, out->capacity, out->count + count) < 0)
		return -ENOMEM;

	uint64_t *counters = list->pass.scratch, *history = counters + count;

	for (size_t i = 0; i < count; i++) {
		bool counted = list->next != list->end && list->next->index == first + i;
		uint64_t address = module->counters.address + 8 * (first + i);

		counters[i] = counted ? list->next++->value : 0;
		history[i] = counters[i] + word_range_advance(&list->inherited, address);
	}

	int r = mend_function(&list->pass, index, counters, history, LLVM_MEND_NEGATIVES);

	if (r < 0)
		return r;
	if (r && list->changed)
		list->changed[index] = true;
	for (size_t i = 0; i < count; i++)
		if (counters[i])
			out->items[out->count++] = (struct count){first + i, counters[i]};
	return 0;
}

static int mend_list(struct list_pass *list)
{
	const struct llvm_module *module = list->pass.module;
	struct counts *out = &list->mended;
	uint64_t done = 0; /* counters below this have been handled */

	while (list->next != list->end) {
		size_t index = llvm_module_function_of(&module->base, list->next->index);

		if (index < module->function_count &&
		    module->functions[index].first_counter >= done) {
			if (mend_listed_function(list, index) < 0)
				return -ENOMEM;
			done = module->functions[index].first_counter +
			       module->functions[index].counter_count;
			continue;
		}
		/* Padding, or the tail of a function that overlaps the one before. */
		if (ARRAY_RESERVE(out->items, out->capacity, out->count + 1) < 0)
			return -ENOMEM;
		done = list->next->index + 1;
		out->items[out->count++] = *list->next++;
	}
	return 0;
}

static void replace_counts(struct counts *counts, struct list_pass *list)
{
	free(counts->items);
	*counts = TAKE(list->mended, (struct counts){0});
}

int llvm_mending_label(struct llvm_module *module, struct counts *counts)
{
	_cleanup_(list_pass_deinit) struct list_pass list = list_pass_make(module, counts);

	if (mend_list(&list) < 0)
		return -ENOMEM;
	replace_counts(counts, &list);
	return 0;
}

int llvm_mending_child(struct llvm_tally *tally, const struct sample *sample, struct counts *added)
{
	_cleanup_(list_pass_deinit) struct list_pass list = list_pass_make(tally->module, added);
	struct llvm_span span = tally->module->counters;
	struct word_range inherited = snapshot_range(sample->inherited, span.address, span.size);

	list.inherited = inherited;
	list.changed = tally->mended;
	if (!tally->surplus)
		tally->surplus = calloc(tally->module->base.counter_count, sizeof(*tally->surplus));
	if (!tally->surplus || mend_list(&list) < 0)
		return -ENOMEM;
	/* The surplus gains the inherited counts, and loses what mending added to this child. */
	for (; inherited.next != inherited.end; inherited.next++)
		tally->surplus[(inherited.next->address - span.address) / 8] +=
			inherited.next->value;
	for (size_t i = 0; i < added->count; i++)
		tally->surplus[added->items[i].index] += added->items[i].value;
	for (size_t i = 0; i < list.mended.count; i++)
		tally->surplus[list.mended.items[i].index] -= list.mended.items[i].value;
	tally->most_skipped = MAX(tally->most_skipped, list.pass.skipped);
	replace_counts(added, &list);
	return 0;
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
		bool forked = tally->surplus && !all_zero(tally->surplus + first, count);

		if (!forked && all_zero(counters + first, count))
			continue;
		if (ARRAY_RESERVE(pass.scratch, pass.scratch_capacity, count) < 0)
			return -ENOMEM;
		for (size_t i = 0; forked && i < count; i++)
			pass.scratch[i] = tally->counters[first + i] + tally->surplus[first + i];

		int r = mend_function(&pass, index, counters + first, forked ? pass.scratch : NULL,
				      LLVM_MEND_ZEROS_TOO);

		if (r < 0)
			return r;
		mended[index] |= r;
	}
	pass.skipped = MAX(pass.skipped, tally->most_skipped);
	if (pass.skipped)
		findings_add(
			findings, &not_mended, pass.module->base.path,
			"the coverage mappings of %zu functions are damaged, too intricate or of "
			"an unknown version",
			pass.skipped);
	return 0;
}
