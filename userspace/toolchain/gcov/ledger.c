#include "toolchain/gcov/ledger.h"

#include <errno.h>

#include "base/hash.h"
#include "toolchain/gcov/locate.h"
#include "toolchain/gcov/notes_search.h"
#include "toolchain/gcov/sample.h"
#include "toolchain/gcov/tally.h"

/* When every process has a place of its own, the entries past these bounds are delivered early. */
#define MAX_ENTRIES 32
#define MAX_ENTRIES_BYTES (8 << 20)
#define MIN_ENTRIES 2

/*
 * How long to wait for other processes' locks, in all. A trim waits less, because it happens during
 * the run, and samples pile up meanwhile.
 */
#define DELIVERY_PATIENCE_NS 3000000000ULL
#define TRIM_PATIENCE_NS (DELIVERY_PATIENCE_NS / 10)

static const struct cause strayed = {
	.id = "gcda-in-chroot",
	.is_loss = false,
	.fix = "the counts are in place too, so delete that file; with "
	       "'profkeep flags' (--gcc or --clang-gcov) there is none",
};
static const struct cause inner_run_loss = {
	.id = "inner-gcda",
	.is_loss = true,
	.fix = "let the programs end before the inner profkeep run does, and see that "
	       "run's own losses; this run's report has the counts",
};

static struct gcov_module *module_of(const struct gcov_ledger *ledger)
{
	return GCOV_MODULE(ledger->base.module);
}

static int ledger_create(struct module *module, bool mend, struct ledger **out, struct error *error)
{
	struct gcov_ledger *ledger = calloc(1, sizeof(*ledger));

	if (!ledger)
		return error_no_memory(error);
	ledger->base.module = module;
	ledger->mend = mend;
	*out = &ledger->base;
	return 0;
}

static void remove_entry(struct gcov_ledger *ledger, struct gcov_ledger_entry *entry)
{
	DL_DELETE(ledger->entries, entry);
	ledger->final_count -= entry->has_final;
	gcov_target_deinit(&entry->target);
	gcov_correction_deinit(&entry->final);
	gcov_correction_deinit(&entry->provisional);
	free(entry);
}

static void ledger_destroy(struct ledger *base)
{
	struct gcov_ledger *ledger = GCOV_LEDGER(base);

	while (ledger->entries)
		remove_entry(ledger, ledger->entries);
	gcov_place_deinit(&ledger->place);
	free(ledger->baseline.items);
	free(ledger);
}

/* Finds or adds the entry for ledger->place, and puts it first. NULL when out of memory. */
static struct gcov_ledger_entry *get_entry(struct gcov_ledger *ledger)
{
	struct gcov_ledger_entry *entry;

	DL_FOREACH(ledger->entries, entry) {
		if (gcov_place_equals(&entry->target.place, &ledger->place)) {
			DL_DELETE(ledger->entries, entry);
			DL_PREPEND(ledger->entries, entry);
			return entry;
		}
	}
	entry = calloc(1, sizeof(*entry));
	if (!entry)
		return NULL;
	DL_PREPEND(ledger->entries, entry);
	if (gcov_place_copy(&entry->target.place, &ledger->place) < 0) {
		remove_entry(ledger, entry);
		return NULL;
	}
	gcov_notes_seek_at_place(module_of(ledger), &ledger->place);
	return entry;
}

/* The correction that a sample for ledger->place goes into. NULL when out of memory. */
static struct gcov_correction *get_correction(struct gcov_ledger *ledger, enum ledger_part part)
{
	struct gcov_ledger_entry *entry = get_entry(ledger);

	if (!entry)
		return NULL;
	ledger->has_open_view |= part == LEDGER_PROVISIONAL;
	/*
	 * Copy before adding a final sample too, since the open view may have counted that process
	 * already, while it was live.
	 */
	if (ledger->has_open_view && !entry->has_provisional) {
		if (gcov_correction_copy(&entry->provisional, &entry->final, module_of(ledger)) < 0)
			return NULL;
		entry->has_provisional = true;
	}
	if (part == LEDGER_PROVISIONAL)
		return &entry->provisional;
	ledger->final_count += !entry->has_final;
	entry->has_final = true;
	return &entry->final;
}

/*
 * Whether the agent must add the sample to the files. A linked process, which is known by its note,
 * adds a run to its files even if it has counted nothing, as libgcov would.
 */
static bool is_left_to_us(const struct sample *sample, const struct gcov_changes *changes)
{
	return sample->fate == SAMPLE_OURS && (gcov_sample_so_far(sample, changes).has_counts ||
					       gcov_sample_read_note(sample).header.version);
}

static int add_missing(struct gcov_correction *correction, const struct gcov_module *module,
		       const struct sample *sample, const struct gcov_changes *changes)
{
	if (gcov_total_prepare(&correction->missing, module) < 0)
		return -ENOMEM;
	return gcov_sample_add_to(&correction->missing, module, sample, changes);
}

static int add_doubled(struct gcov_ledger *ledger, struct gcov_correction *correction,
		       const struct sample *sample)
{
	if (gcov_changes_find(&ledger->baseline, module_of(ledger), sample->part, sample->before,
			      NULL) < 0 ||
	    gcov_total_prepare(&correction->doubled, module_of(ledger)) < 0)
		return -ENOMEM;
	gcov_total_add(&correction->doubled, &ledger->baseline);
	return 0;
}

static int ledger_record(struct ledger *base, enum ledger_part part, const struct tally *tally,
			 const struct sample *sample, struct findings *findings,
			 struct error *error)
{
	struct gcov_ledger *ledger = GCOV_LEDGER(base);
	const struct gcov_changes *changes = &GCOV_TALLY(tally)->changes;
	int r = gcov_locate_sample(&ledger->place, module_of(ledger), sample);
	bool has_strayed = r > 0;

	if (r < 0)
		return error_no_memory(error);

	/* Even a sample that adds nothing gets an entry, so its files are checked for damage. */
	struct gcov_correction *correction = get_correction(ledger, part);

	if (!correction)
		return error_no_memory(error);
	if (has_strayed)
		findings_add(findings, &strayed, base->module->path,
			     "%s wrote %s under another root or mount",
			     base->module->toolchain->stock_runtime->name, sample->stock_path);
	correction->is_partial |=
		sample->is_delivered_elsewhere || sample->fate == SAMPLE_STOCK_MAY_WRITE;
	if (sample->is_delivered_elsewhere)
		return 0;
	if (has_strayed || is_left_to_us(sample, changes))
		r = add_missing(correction, module_of(ledger), sample, changes);
	else if (gcov_sample_is_doubled(sample))
		r = add_doubled(ledger, correction, sample);
	return r < 0 ? error_no_memory(error) : 0;
}

static void ledger_end_view(struct ledger *base)
{
	struct gcov_ledger *ledger = GCOV_LEDGER(base);
	struct gcov_ledger_entry *entry, *next;

	ledger->has_open_view = false;
	DL_FOREACH_SAFE(ledger->entries, entry, next) {
		gcov_correction_deinit(&entry->provisional);
		entry->has_provisional = false;
		/* What a view has put into the files stays on record until it has been replaced. */
		if (!entry->has_final && !entry->target.applied)
			remove_entry(ledger, entry);
	}
}

static bool ledger_prepare(struct ledger *base)
{
	struct gcov_module *module = GCOV_MODULE(base->module);

	for (size_t i = 0; i < module->object_count; i++)
		if (!gcov_module_notes(module, i) && !module->objects[i].notes_sought)
			return false;
	return true;
}

static void ledger_deliver(struct ledger *base, const struct counts *adjustments,
			   struct findings *findings)
{
	struct gcov_ledger *ledger = GCOV_LEDGER(base);
	struct gcov_delivery_options options = {
		.module = module_of(ledger),
		.mend = ledger->mend,
		.findings = findings,
		.patience_ns = DELIVERY_PATIENCE_NS,
		.adjustments = adjustments,
		.has_other_places =
			ledger->has_trimmed || (ledger->entries && ledger->entries->next),
	};
	struct gcov_ledger_entry *entry, *next;

	DL_FOREACH(ledger->entries, entry) {
		if (entry->has_provisional)
			gcov_deliver(&options, &entry->target, &entry->provisional);
		else if (entry->has_final)
			gcov_deliver(&options, &entry->target, &entry->final);
	}
	/*
	 * The remaining entries had only live processes, whose counts have since gone elsewhere. An
	 * empty correction takes back what an earlier view delivered there.
	 */
	DL_FOREACH_SAFE(ledger->entries, entry, next) {
		if (entry->has_provisional || entry->has_final)
			continue;
		if (gcov_deliver(&options, &entry->target, &(struct gcov_correction){0}))
			remove_entry(ledger, entry);
	}
}

/*
 * Delivers and forgets the least recently used entries, to bound the ledger's memory.
 *
 * Delivering the final correction also takes out of the files what a view has delivered for live
 * processes. That is right, since their next samples add those counts again, to a new entry.
 */
static void ledger_trim(struct ledger *base, struct findings *findings)
{
	struct gcov_ledger *ledger = GCOV_LEDGER(base);
	size_t fitting = MAX_ENTRIES_BYTES / (base->module->counter_count * sizeof(uint64_t));
	size_t limit = MAX(MIN_ENTRIES, MIN(MAX_ENTRIES, fitting));

	while (!ledger->has_open_view && ledger->entries && ledger->final_count > limit) {
		struct gcov_delivery_options options = {.module = module_of(ledger),
							.mend = ledger->mend,
							.findings = findings,
							.patience_ns = TRIM_PATIENCE_NS};
		struct gcov_ledger_entry *oldest = ledger->entries->prev;

		while (!oldest->has_final)
			oldest = oldest->prev;
		gcov_deliver(&options, &oldest->target, &oldest->final);
		remove_entry(ledger, oldest);
		ledger->has_trimmed = true;
	}
}

const struct toolchain_delivery gcov_delivery = {
	.files_name = ".gcda files",
	.loss_prefix = "gcda-",
	.inner_run_loss = &inner_run_loss,
	.ledger_create = ledger_create,
	.ledger_destroy = ledger_destroy,
	.ledger_record = ledger_record,
	.ledger_end_view = ledger_end_view,
	.ledger_prepare = ledger_prepare,
	.ledger_deliver = ledger_deliver,
	.ledger_trim = ledger_trim,
};
