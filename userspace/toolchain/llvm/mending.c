#include "toolchain/llvm/mending.h"

#include <errno.h>

#include "base/array.h"

/* One pass may take this many steps, and a few more for each byte of the mappings. */
#define BASE_WORK (1ULL << 28)
#define WORK_PER_BYTE 16

static const struct cause not_mended = {
	.id = "not-mended",
	.fix = "the counters are exact, but lines around a fork may show a wrong count",
};

struct pass {
	struct llvm_module *module;
	struct llvm_mender mender;
	uint64_t *room; /* for one function's counters and history */
	size_t room_capacity;
	size_t skipped; /* functions */
};

static void pass_deinit(struct pass *pass)
{
	llvm_mender_deinit(&pass->mender);
	free(pass->room);
}

/* 1 when it raised `counters`, 0 when it did not or could not, or -ENOMEM. */
static int mend_function(struct pass *pass, size_t function, uint64_t *counters,
			 const uint64_t *history, enum llvm_mend_goal goal)
{
	struct llvm_mender *mender = &pass->mender;
	int r = -EBADMSG;

	if (mender->work < BASE_WORK + WORK_PER_BYTE * pass->module->covfun.size)
		r = llvm_mapping_load(&mender->mapping, pass->module, function);
	mender->work += mender->mapping.encoded_bytes;
	if (r == 0)
		r = llvm_mender_run(mender, counters, history, goal);
	pass->skipped += r == -EBADMSG;
	return r == -EBADMSG || r == -ENOENT ? 0 : r;
}

/* The state of llvm_mending_child(). */
struct child {
	struct llvm_tally *tally;
	struct pass pass;
	struct word_range inherited;
	const struct count *next; /* of the child's own counts */
	const struct count *end;
	struct counts mended;
};

/* Takes the counts of one function from child->next, and appends them, mended. */
static int mend_child_function(struct child *child, size_t index)
{
	struct llvm_tally *tally = child->tally;
	const struct llvm_function *function = &tally->module->functions[index];
	size_t first = function->first_counter, count = function->counter_count;
	struct counts *out = &child->mended;

	if (ARRAY_RESERVE(child->pass.room, child->pass.room_capacity, 2 * count) < 0 ||
	    ARRAY_RESERVE(out->items, out->capacity, out->count + count) < 0)
		return -ENOMEM;

	uint64_t *counters = child->pass.room, *history = counters + count;

	for (size_t i = 0; i < count; i++) {
		bool counted = child->next != child->end && child->next->index == first + i;
		uint64_t address = tally->module->counters.address + 8 * (first + i);

		counters[i] = counted ? child->next++->value : 0;
		history[i] = counters[i] + word_range_advance(&child->inherited, address);
	}

	int r = mend_function(&child->pass, index, counters, history, LLVM_MEND_NEGATIVES);

	if (r < 0)
		return r;
	tally->mended[index] |= r;
	for (size_t i = 0; i < count; i++)
		if (counters[i])
			out->items[out->count++] = (struct count){first + i, counters[i]};
	return 0;
}

static int mend_child_functions(struct child *child)
{
	const struct llvm_module *module = child->tally->module;
	struct counts *out = &child->mended;
	uint64_t done = 0; /* counters below this have been handled */

	while (child->next != child->end) {
		size_t index = llvm_module_function_of(&module->base, child->next->index);

		if (index < module->function_count &&
		    module->functions[index].first_counter >= done) {
			if (mend_child_function(child, index) < 0)
				return -ENOMEM;
			done = module->functions[index].first_counter +
			       module->functions[index].counter_count;
			continue;
		}
		if (ARRAY_RESERVE(out->items, out->capacity, out->count + 1) < 0)
			return -ENOMEM;
		done = child->next->index + 1;
		out->items[out->count++] = *child->next++;
	}
	return 0;
}

int llvm_mending_child(struct llvm_tally *tally, const struct sample *sample, struct counts *added)
{
	struct llvm_span span = tally->module->counters;
	struct word_range inherited = snapshot_range(sample->inherited, span.address, span.size);
	struct child child = {
		.tally = tally,
		.pass.module = tally->module,
		.inherited = inherited,
		.next = added->items,
		.end = added->count ? added->items + added->count : added->items,
	};

	if (!tally->surplus)
		tally->surplus = calloc(tally->module->base.counter_count, sizeof(*tally->surplus));

	int r = tally->surplus ? mend_child_functions(&child) : -ENOMEM;

	pass_deinit(&child.pass);
	if (r < 0) {
		free(child.mended.items);
		return r;
	}
	for (; inherited.next != inherited.end; inherited.next++)
		tally->surplus[(inherited.next->address - span.address) / 8] +=
			inherited.next->value;
	for (size_t i = 0; i < added->count; i++)
		tally->surplus[added->items[i].index] += added->items[i].value;
	for (size_t i = 0; i < child.mended.count; i++)
		tally->surplus[child.mended.items[i].index] -= child.mended.items[i].value;
	free(added->items);
	*added = child.mended;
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
	_cleanup_(pass_deinit) struct pass pass = {.module = tally->module};

	for (size_t index = 0; index < pass.module->function_count; index++) {
		size_t first = pass.module->functions[index].first_counter;
		size_t count = pass.module->functions[index].counter_count;
		bool forked = tally->surplus && !all_zero(tally->surplus + first, count);

		if (!forked && all_zero(counters + first, count))
			continue;
		if (ARRAY_RESERVE(pass.room, pass.room_capacity, count) < 0)
			return -ENOMEM;
		for (size_t i = 0; forked && i < count; i++)
			pass.room[i] = tally->counters[first + i] + tally->surplus[first + i];

		int r = mend_function(&pass, index, counters + first, forked ? pass.room : NULL,
				      LLVM_MEND_ZEROS_TOO);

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
