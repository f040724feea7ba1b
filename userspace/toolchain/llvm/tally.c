#include "toolchain/llvm/tally.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/stock_runtime.h"

#define PREFETCH_COUNTS 64

static const struct cause path_unused = {
	.id = "built-in-path-unused",
	.fix = "give llvm-profdata the files of the output directory",
};

static const struct cause values_on_heap = {
	.id = "values-on-heap",
	.is_loss = true,
	.fix = "build without -mllvm -vp-static-alloc=false",
};

static const struct cause values_broken = {
	.id = "values-damaged",
	.is_loss = true,
	.fix = "look for a stray write in the program; its counters were kept",
};

DEFINE_CLEANUP(struct tally *, llvm_tally_destroy)

int llvm_tally_create(struct module *base, bool mend, struct tally **out, struct error *error)
{
	struct llvm_module *module = llvm_module_of(base);
	struct llvm_tally *tally = calloc(1, sizeof(*tally));

	if (!tally)
		return error_no_memory(error);

	_cleanup_(llvm_tally_destroy_p) struct tally *owner = &tally->base;

	tally->base.module = base;
	tally->module = module;
	tally->mends = mend && llvm_module_can_be_mended(module);
	tally->counters = calloc(base->counter_count, sizeof(*tally->counters));
	tally->bitmaps = calloc(module->bitmaps.size + 1, 1);
	if (!tally->counters || !tally->bitmaps || llvm_values_init(&tally->values, module) < 0)
		return error_no_memory(error);
	array_prefer_huge_pages(tally->counters);
	*out = TAKE_PTR(owner);
	return 0;
}

int llvm_tally_clone(const struct tally *base, struct tally **out, struct error *error)
{
	const struct llvm_tally *tally = llvm_tally_of(base);
	size_t bytes = base->module->counter_count * sizeof(*tally->counters);
	_cleanup_(llvm_tally_destroy_p) struct tally *owner = NULL;
	int r = llvm_tally_create(base->module, tally->mends, &owner, error);

	if (r < 0)
		return r;

	struct llvm_tally *clone = llvm_tally_of(owner);

	clone->any_exit = tally->any_exit;
	clone->any_count = tally->any_count;
	clone->counts_elsewhere = tally->counts_elsewhere;
	memcpy(clone->counters, tally->counters, bytes);
	memcpy(clone->bitmaps, tally->bitmaps, tally->module->bitmaps.size);
	if (llvm_values_merge(&clone->values, &tally->values) < 0)
		return error_no_memory(error);
	*out = TAKE_PTR(owner);
	return 0;
}

void llvm_tally_destroy(struct tally *base)
{
	struct llvm_tally *tally = llvm_tally_of(base);

	llvm_values_deinit(&tally->values);
	free(tally->counters);
	free(tally->bitmaps);
	free(tally);
}

/* Lists each counter that is higher now than before, with the difference. */
static int subtract_counters(const struct llvm_module *module, const struct sample *sample,
			     struct counts *added)
{
	struct word_range now =
		snapshot_range(sample->now, module->counters.address, module->counters.size);
	struct word_range before =
		snapshot_range(sample->before, module->counters.address, module->counters.size);
	uint64_t start = module->counters.address;

	if (now.next == now.end)
		return 0;
	if (ARRAY_RESERVE(added->items, added->capacity, (size_t)(now.end - now.next)) < 0)
		return -ENOMEM;

	struct count *out = added->items;

	for (; now.next != now.end; now.next++) {
		uint64_t earlier = word_range_advance(&before, now.next->address);

		*out = (struct count){(now.next->address - start) / 8, now.next->value - earlier};
		out += now.next->value > earlier;
	}
	added->count = out - added->items;
	return 0;
}

/*
 * Like subtract_counters(), for single-byte counters. Each begins as 0xff and is cleared when its
 * code runs. A snapshot stores them inverted, so a byte that is not zero there means "ran".
 */
static int subtract_single_bytes(const struct llvm_module *module, const struct sample *sample,
				 struct counts *added)
{
	struct llvm_span span = module->counters;
	struct word_range now = snapshot_range(sample->now, span.address, span.size);
	struct word_range before = snapshot_range(sample->before, span.address, span.size);

	for (; now.next != now.end; now.next++) {
		uint64_t fresh = now.next->value & ~word_range_advance(&before, now.next->address);

		if (ARRAY_RESERVE(added->items, added->capacity, added->count + 8) < 0)
			return -ENOMEM;
		for (uint64_t at = now.next->address - span.address; fresh; fresh >>= 8, at++)
			if (fresh & 0xff && at < span.size && module->initial_counters[at])
				added->items[added->count++] = (struct count){at, 1};
	}
	return 0;
}

/* Adds the MC/DC bits that are set now and were not set before. */
static void add_bitmaps(struct llvm_tally *tally, const struct sample *sample)
{
	const struct llvm_module *module = tally->module;
	struct llvm_span span = module->bitmaps, counters = module->counters;
	struct word_range now = snapshot_range(sample->now, span.address, span.size);
	struct word_range before = snapshot_range(sample->before, span.address, span.size);

	for (; now.next != now.end; now.next++) {
		uint64_t address = now.next->address;
		uint64_t earlier = word_range_advance(&before, address);
		/* A word shared with single-byte counters is stored inverted, as they are. */
		bool inverted = llvm_module_is_single_byte(module) &&
				address + 8 > counters.address &&
				address < counters.address + counters.size;
		uint64_t fresh = now.next->value & ~earlier;

		/* A word that `before` lacks is taken to have had no bit set. */
		if (inverted)
			fresh = ~now.next->value & (earlier ? earlier : UINT64_MAX);

		for (uint64_t at = address - span.address; fresh; fresh >>= 8, at++)
			if (at < span.size)
				tally->bitmaps[at] |= fresh;
	}
}

static int add_values(struct llvm_tally *tally, const struct sample *sample,
		      struct findings *findings)
{
	const char *path = tally->module->base.path;
	bool broken = false;
	int r = tally->module->site_count ? llvm_values_add(&tally->values, sample, &broken) : 0;

	if (broken)
		findings_add(findings, &values_broken, path,
			     "a list of profiled values loops, or points out of its pool");
	if (tally->module->values_on_heap)
		findings_add(findings, &values_on_heap, path,
			     "its value profiles are kept on the heap, and were not collected");
	return r;
}

static void add_counters(struct llvm_tally *tally, const struct counts *counts)
{
	bool single_byte = llvm_module_is_single_byte(tally->module);
	uint64_t *counters = tally->counters;

	for (size_t i = 0, count = counts->count; i < count; i++) {
		struct count item = counts->items[i];

		/*
		 * Sparse counts miss the cache, in a pattern that the processor does not foresee.
		 */
		if (i + PREFETCH_COUNTS < count)
			__builtin_prefetch(&counters[counts->items[i + PREFETCH_COUNTS].index], 1);
		counters[item.index] = single_byte ? 1 : counters[item.index] + item.value;
	}
}

int llvm_tally_add_counts(struct tally *base, const struct counts *counts, struct error *error)
{
	for (size_t i = 0; i < counts->count; i++)
		if (counts->items[i].index >= base->module->counter_count)
			return error_set(error, -EBADMSG, "the counts are not those of %s",
					 base->module->path);
	add_counters(llvm_tally_of(base), counts);
	return 0;
}

void llvm_tally_add_raw(struct llvm_tally *tally, struct cursor counters, const uint8_t *bitmaps)
{
	const struct llvm_module *module = tally->module;

	for (size_t i = 0; i < module->base.counter_count; i++) {
		if (llvm_module_is_single_byte(module))
			tally->counters[i] |= !cursor_u8(&counters);
		else
			tally->counters[i] += cursor_u64(&counters);
	}
	for (size_t i = 0; i < module->bitmaps.size; i++)
		tally->bitmaps[i] |= bitmaps[i];
}

/* Tells a user who has built a profile path into the program why no file appears there. */
static void check_built_in_path(const struct llvm_module *module, const struct sample *sample,
				struct findings *findings)
{
	const char *variable = sample->variables ? sample->variables[LLVM_PROFILE_FILE] : NULL;
	const char *reason;

	if (!module->built_in_path)
		return;
	if (module->is_linked && sample->fate == SAMPLE_OURS && !sample->before)
		reason = "profkeep's runtime takes the place of the stock writer";
	else if (variable && !strcmp(variable, "/dev/null"))
		reason = "LLVM_PROFILE_FILE is /dev/null, as profkeep sets it unless you do";
	else
		return;
	findings_add(
		findings, &path_unused, module->base.path,
		"its built-in path %s got no file, because %s; the profile is %s.profraw in the "
		"output directory",
		module->built_in_path, reason, module->base.name);
}

/* Sets `added` to the sample's own counts. 0 or -ENOMEM. */
static int find_added(struct llvm_tally *tally, const struct sample *sample, struct counts *added)
{
	if (llvm_module_is_single_byte(tally->module))
		return subtract_single_bytes(tally->module, sample, added);
	return subtract_counters(tally->module, sample, added);
}

int llvm_tally_add(struct tally *base, const struct sample *sample, struct counts *added,
		   struct findings *findings, struct error *error)
{
	struct llvm_tally *tally = llvm_tally_of(base);
	const struct llvm_module *module = tally->module;

	added->count = 0;
	if (module->bias_address &&
	    snapshot_read(sample->now, module->bias_address, module->records.pointer_size)) {
		tally->counts_elsewhere = true;
		findings_add(findings, &cause_continuous_mode, base->module->path,
			     "it runs in continuous mode, and counts in a file of its own");
	}
	check_built_in_path(module, sample, findings);
	if (find_added(tally, sample, added) < 0) {
		added->count = 0;
		return error_no_memory(error);
	}
	add_counters(tally, added);
	tally->any_exit |= !sample->cut_short && !sample->forked && !sample->before;
	tally->any_count |= added->count != 0;
	add_bitmaps(tally, sample);
	return add_values(tally, sample, findings) < 0 ? error_no_memory(error) : 0;
}

void llvm_tally_check_silence(const struct llvm_tally *tally, struct findings *findings)
{
	const struct llvm_module *module = tally->module;

	if (module->main_function && tally->any_exit && !tally->any_count &&
	    !tally->counts_elsewhere)
		findings_add(
			findings, &cause_counted_nothing, module->base.path,
			"it ran to its end and counted nothing, though its main() is instrumented");
}
