#include "collect/collection.h"

#include "base/proc.h"
#include "toolchain/tally_files.h"

const struct cause cause_out_of_memory = {
	.id = "out-of-memory",
	.is_loss = true,
	.fix = "give the agent more memory",
};
static const struct cause unusable = {
	.id = "unusable-counters",
	.is_loss = true,
	.fix = "check that the program does not overwrite its counters, and that memory is not "
	       "short",
};

void collection_init(struct collection *collection, bool mend, const char *label_variable)
{
	collection->catalog.findings = &collection->findings;
	collection->catalog.mend = mend;
	collection->tree.labels = &collection->labels;
	collection->tree.label_variable = label_variable;
}

void collection_deinit(struct collection *collection)
{
	tree_deinit(&collection->tree);
	label_release(collection->mark);
	label_table_deinit(&collection->labels);
	handovers_deinit(&collection->handovers);
	death_places_deinit(&collection->death_places);
	catalog_deinit(&collection->catalog);
	named_deinit(&collection->named);
	findings_deinit(&collection->findings);
	findings_deinit(&collection->view_findings);
	counts_deinit(&collection->added);
}

void contribution_deinit(struct contribution *contribution)
{
	counts_deinit(&contribution->labelled);
}

struct findings *collection_blame(struct collection *collection, const struct process *process)
{
	return process_blame(&collection->findings, process);
}

/* The mounts of the program that counted a sample. NULL stands for the agent's own mounts. */
static struct mounts *mounts_of(const struct producer *producer)
{
	if (!producer->process)
		return producer->mounts;
	/* Snapshots come in order with the execs, so they are of the latest program. */
	return mount_history_at(&producer->process->mounts,
				producer->sent_ns ? producer->sent_ns : UINT64_MAX);
}

struct label *collection_label_of(const struct collection *collection,
				  const struct producer *producer)
{
	return producer->label ? producer->label : collection->mark;
}

/*
 * Adds a sample to the module's tally and the final part of its ledger, or else to its view and the
 * provisional part. Leaves the sample's counts in collection->added. False if they were not added.
 */
static bool add(struct collection *collection, struct tracked_module *tracked,
		enum ledger_part part, const struct producer *producer, struct sample sample)
{
	const struct toolchain *toolchain = tracked->module->toolchain;
	bool is_final = part == LEDGER_FINAL;
	struct tally *tally = is_final ? tracked->tally : tracked->view;
	struct findings *findings = is_final ? &collection->findings : &collection->view_findings;
	const char *values[SAMPLE_MAX_VARIABLES] = {0};
	struct error error;

	for (size_t i = 0; i < SAMPLE_MAX_VARIABLES && toolchain->variables[i]; i++)
		values[i] = proc_variable(producer->variables.data, producer->variables.size,
					  toolchain->variables[i]);
	sample.variables = values;
	sample.mounts = mounts_of(producer);
	sample.pid = producer->process ? producer->process->pid : 0;
	process_blame(findings, producer->process);
	if (toolchain->tally_add(tally, &sample, &collection->added, findings, &error) < 0) {
		findings_add(findings, &unusable, tracked->module->path, "%s", error.text);
		return false;
	}
	if (tracked->ledger && toolchain->delivery->ledger_record(tracked->ledger, part, tally,
								  &sample, findings, &error) < 0)
		findings_add(findings, &unusable, tracked->module->path, "%s", error.text);
	if (producer->process)
		process_note_counts(producer->process, tracked->module, &collection->added);
	return true;
}

static void trim_ledger(struct collection *collection, struct tracked_module *tracked,
			const struct process *current)
{
	if (!tracked->ledger)
		return;
	/* What goes wrong with older files is not the doing of the current process. */
	tracked->module->toolchain->delivery->ledger_trim(tracked->ledger,
							  collection_blame(collection, NULL));
	collection_blame(collection, current);
}

static void add_named(struct collection *collection, const struct producer *producer,
		      const struct sample *sample, bool is_live)
{
	struct error error;

	if (named_add(&collection->named, sample, is_live, &error) < 0)
		findings_add(
			process_blame(is_live ? &collection->view_findings : &collection->findings,
				      producer->process),
			&unusable, NULL, "%s", error.text);
}

void collection_commit(struct collection *collection, struct contribution *contribution,
		       const struct producer *producer, struct sample sample)
{
	struct tracked_module *tracked = contribution->tracked;

	if (!tracked)
		return add_named(collection, producer, &sample, false);
	/* The process has ended while the view was being gathered, and before its turn. */
	if (tracked->view && contribution->view != collection->view)
		add(collection, tracked, LEDGER_PROVISIONAL, producer, sample);
	tracked->is_stale = true;
	if (producer->process && !tracked->has_runtime)
		producer->process->unlinked_module = tracked->module->path;
	if (!add(collection, tracked, LEDGER_FINAL, producer, sample))
		return;
	trim_ledger(collection, tracked, producer->process);
	/* The label gets only what earlier views have not given to a label already. */
	if (sample.slicing)
		counts_subtract(&collection->added, &contribution->labelled);
	else
		counts_cancel(&collection->added, &contribution->labelled);
	label_add(collection_label_of(collection, producer), tracked->module, &collection->added);
}

/* Gives the label what a live process has counted since the last view. */
static int label_live_counts(struct collection *collection, struct contribution *contribution,
			     struct label *label)
{
	counts_subtract(&collection->added, &contribution->labelled);
	label_add(label, contribution->tracked->module, &collection->added);
	return counts_add(&contribution->labelled, &collection->added);
}

void collection_view(struct collection *collection, struct contribution *contribution,
		     const struct producer *producer, struct sample sample)
{
	struct findings *findings = &collection->view_findings;
	struct tracked_module *tracked = contribution->tracked;
	struct label *label = collection_label_of(collection, producer);
	struct error error;

	sample.cut_short = true;
	contribution->view = collection->view;
	if (!tracked)
		return add_named(collection, producer, &sample, true);
	if (!tracked->view && tally_copy(tracked->tally, &tracked->view, &error) < 0)
		return findings_add(process_blame(findings, producer->process), &unusable,
				    tracked->module->path, "%s", error.text);
	if (add(collection, tracked, LEDGER_PROVISIONAL, producer, sample) &&
	    (label || collection->view_ends_mark) &&
	    label_live_counts(collection, contribution, label) < 0)
		collection->labels.failed = true;
}

void collection_begin_view(struct collection *collection, bool ends_mark)
{
	collection->view++;
	collection->view_ends_mark = ends_mark;
	findings_deinit(&collection->view_findings);
}

void collection_end_view(struct collection *collection)
{
	for (struct tracked_module *tracked = collection->catalog.tracked; tracked;
	     tracked = tracked->hh.next) {
		const struct toolchain *toolchain = tracked->module->toolchain;

		if (!tracked->view)
			continue;
		tracked->is_stale = true;
		tally_destroy(TAKE_PTR(tracked->view));
		if (tracked->ledger)
			toolchain->delivery->ledger_end_view(tracked->ledger);
	}
	named_forget_live(&collection->named);
}
