#include "toolchain/gcov/tally.h"

#include <errno.h>

#include "base/array.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/sample.h"

static const struct cause values_missing = {
	.id = "gcov-values-missing",
	.is_loss = false,
	.fix = "the profile is valid; for these lists too, let the process exit, or have it call "
	       "__gcov_dump()",
};
static const struct cause needs_correction = {
	.id = "gcov-needs-correction",
	.is_loss = false,
	.fix = "add -fprofile-correction beside -fprofile-use",
};
static const struct cause still_running = {
	.id = "gcov-still-running",
	.is_loss = false,
	.fix = "its counts so far are in the output directory; its own runtime "
	       "writes them in place when it exits",
};

DEFINE_CLEANUP(struct tally *, gcov_tally_destroy)

int gcov_tally_create(struct module *module, bool mend, struct tally **out, struct error *error)
{
	struct gcov_tally *tally = calloc(1, sizeof(*tally));

	if (!tally || gcov_total_prepare(&tally->counted, GCOV_MODULE(module)) < 0) {
		free(tally);
		return error_no_memory(error);
	}
	tally->base.module = module;
	tally->mend = mend;
	*out = &tally->base;
	return 0;
}

void gcov_tally_destroy(struct tally *base)
{
	struct gcov_tally *tally = GCOV_TALLY(base);

	gcov_total_deinit(&tally->counted);
	free(tally->changes.items);
	free(tally);
}

int gcov_tally_clone(const struct tally *base, struct tally **out, struct error *error)
{
	const struct gcov_tally *tally = GCOV_TALLY(base);
	_cleanup_(gcov_tally_destroy_p) struct tally *made = NULL;
	int r = gcov_tally_create(base->module, tally->mend, &made, error);

	if (r < 0)
		return r;

	struct gcov_tally *clone = GCOV_TALLY(made);

	clone->any_exit = tally->any_exit;
	clone->any_count = tally->any_count;
	if (gcov_total_copy(&clone->counted, &tally->counted, GCOV_MODULE(base->module)) < 0)
		return error_no_memory(error);
	*out = TAKE_PTR(made);
	return 0;
}

static int list_arcs(const struct gcov_changes *changes, struct counts *added)
{
	added->count = 0;
	if (ARRAY_RESERVE(added->items, added->capacity, changes->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].kind == GCOV_ARCS)
			added->items[added->count++] =
				(struct count){changes->items[i].counter, changes->items[i].value};
	return 0;
}

/* Whether the sample is without the lists of commonest values that its process had gathered. */
static bool lacks_values(const struct gcov_tally *tally, const struct sample *sample)
{
	struct gcov_sample_note note = gcov_sample_read_note(sample);
	unsigned kinds = GCOV_MODULE(tally->base.module)->kinds;

	if (note.header.version)
		return (kinds & (1U << GCOV_TOP_VALUES | 1U << GCOV_INDIRECT_CALLS)) &&
		       (sample->cut_short || !(note.header.flags & GCOV_NOTE_HAS_VALUES));
	for (size_t i = 0; i < tally->changes.count; i++)
		if (tally->changes.items[i].rule == GCOV_VALUES)
			return true;
	return false;
}

static void add_findings(const struct gcov_tally *tally, const struct sample *sample,
			 struct findings *findings)
{
	const struct gcov_module *module = GCOV_MODULE(tally->base.module);

	if (sample->fate == SAMPLE_STOCK_MAY_WRITE)
		findings_add(findings, &still_running, module->base.path,
			     "a process is still running, and %s has yet to write its counts",
			     module->base.toolchain->stock_runtime->name);
	/* Only -fprofile-generate times functions; --coverage alone feeds no optimizer. */
	if (sample->fate != SAMPLE_OURS || !(module->kinds & 1U << GCOV_FIRST_RUN) ||
	    !gcov_sample_so_far(sample, &tally->changes).has_counts)
		return;

	bool lacking = lacks_values(tally, sample);

	if (sample->cut_short || lacking)
		findings_add(findings, &needs_correction, module->base.path,
			     "a process ended before its profile was consistent");
	if (lacking)
		findings_add(findings, &values_missing, module->base.path,
			     "the commonest values and indirect-call targets of a process are "
			     "missing, since libgcov keeps them in its own memory");
}

int gcov_tally_add(struct tally *base, const struct sample *sample, struct counts *added,
		   struct findings *findings, struct error *error)
{
	struct gcov_tally *tally = GCOV_TALLY(base);
	const struct gcov_module *module = GCOV_MODULE(base->module);

	if (gcov_changes_find(&tally->changes, module, sample->part, sample->now, sample->before) <
		    0 ||
	    list_arcs(&tally->changes, added) < 0 ||
	    gcov_sample_add_to(&tally->counted, module, sample, &tally->changes) < 0)
		return error_no_memory(error);
	if (sample->slicing)
		*sample->slicing = gcov_sample_so_far(sample, &tally->changes);
	tally->any_exit |= !sample->cut_short && !sample->forked && !sample->before;
	tally->any_count |= added->count != 0;
	add_findings(tally, sample, findings);
	return 0;
}

int gcov_tally_add_counts(struct tally *base, const struct counts *counts, struct error *error)
{
	struct gcov_tally *tally = GCOV_TALLY(base);
	const struct gcov_module *module = GCOV_MODULE(base->module);

	for (size_t i = 0; i < counts->count; i++) {
		const struct gcov_array *array =
			gcov_module_array_of(module, counts->items[i].index);

		if (!array || array->kind != GCOV_ARCS)
			return error_set(error, -EBADMSG, "the counts are not those of %s",
					 module->base.path);
	}
	for (size_t i = 0; i < counts->count; i++)
		tally->counted.counters[counts->items[i].index] += counts->items[i].value;
	return 0;
}
