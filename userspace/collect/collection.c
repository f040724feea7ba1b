#include "collect/collection.h"

#include "base/proc.h"
#include "collect/counts.h"

const struct cause cause_out_of_memory = {"out-of-memory", true, "give the agent more memory"};
static const struct cause unusable = {
	"unusable-counters", true,
	"check that the program does not overwrite its counters, and that memory is not short"};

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
	catalog_deinit(&collection->catalog);
	named_deinit(&collection->named);
	findings_deinit(&collection->findings);
	findings_deinit(&collection->view_findings);
	counts_deinit(&collection->scratch);
}

void share_deinit(struct share *share)
{
	counts_deinit(&share->labelled);
}

struct findings *collection_blame(struct collection *collection, const struct process *process)
{
	return process_blame(&collection->findings, process);
}

static struct mounts *mounts_of(const struct owner *owner)
{
	if (!owner->process)
		return NULL;
	/* Snapshots come in order with the execs, so they are of the latest program. */
	return mount_history_at(&owner->process->mounts, owner->sent_ns ?: UINT64_MAX);
}

/* Leaves the counts in collection->scratch. */
static bool add(struct collection *collection, struct tally *tally, const struct owner *owner,
		struct sample sample, struct findings *findings)
{
	const struct toolchain *toolchain = tally->module->toolchain;
	const char *values[SAMPLE_MAX_VARIABLES] = {0};
	struct error error;

	for (size_t i = 0; i < SAMPLE_MAX_VARIABLES && toolchain->variables[i]; i++)
		values[i] = proc_variable(owner->variables.data, owner->variables.size,
					  toolchain->variables[i]);
	sample.variables = values;
	sample.mounts = mounts_of(owner);
	process_blame(findings, owner->process);
	if (toolchain->tally_add(tally, &sample, &collection->scratch, findings, &error) < 0) {
		findings_add(findings, &unusable, tally->module->path, "%s", error.text);
		return false;
	}
	if (owner->process)
		process_note_counts(owner->process, tally->module, &collection->scratch);
	return true;
}

static void add_named(struct collection *collection, const struct owner *owner,
		      const struct sample *sample, bool is_live)
{
	struct error error;

	if (named_add(&collection->named, sample, is_live, &error) < 0)
		findings_add(
			process_blame(is_live ? &collection->view_findings : &collection->findings,
				      owner->process),
			&unusable, NULL, "%s", error.text);
}

void collection_commit(struct collection *collection, struct share *share,
		       const struct owner *owner, struct sample sample)
{
	struct account *account = share->account;

	if (!account)
		return add_named(collection, owner, &sample, false);
	/* It has ended while the view was being gathered, and before its turn. */
	if (account->view && share->view != collection->view)
		add(collection, account->view, owner, sample, &collection->view_findings);
	account->is_stale = true;
	if (owner->process && !account->has_runtime)
		owner->process->unlinked_module = account->module->path;
	if (!add(collection, account->tally, owner, sample, &collection->findings))
		return;
	counts_cancel(&collection->scratch, &share->labelled);
	label_add(owner->label ?: collection->mark, account->module, &collection->scratch);
}

/* Gives the label what the share has counted since the last view. */
static int label_live_counts(struct collection *collection, struct share *share,
			     struct label *label)
{
	_cleanup_(counts_deinit) struct counts given = {0};
	int r = counts_add(&given, &share->labelled);

	if (r < 0)
		return r;
	counts_cancel(&collection->scratch, &given);
	label_add(label, share->account->module, &collection->scratch);
	return counts_add(&share->labelled, &collection->scratch);
}

void collection_view(struct collection *collection, struct share *share, const struct owner *owner,
		     struct sample sample)
{
	struct findings *findings = &collection->view_findings;
	struct account *account = share->account;
	struct label *label = owner->label ?: collection->mark;
	struct error error;

	sample.cut_short = true;
	share->view = collection->view;
	if (!account)
		return add_named(collection, owner, &sample, true);
	if (!account->view &&
	    account->module->toolchain->tally_clone(account->tally, &account->view, &error) < 0)
		return findings_add(process_blame(findings, owner->process), &unusable,
				    account->module->path, "%s", error.text);
	if (add(collection, account->view, owner, sample, findings) &&
	    (label || collection->view_ends_mark) &&
	    label_live_counts(collection, share, label) < 0)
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
	for (struct account *account = collection->catalog.accounts; account;
	     account = account->hh.next) {
		account->is_stale |= account->view != NULL;
		if (account->view)
			account->module->toolchain->tally_destroy(TAKE_PTR(account->view));
	}
	named_forget_live(&collection->named);
}
