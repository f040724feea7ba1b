#include "collect/open_calls.h"

#include <errno.h>

#include "base/array.h"
#include "collect/unverified.h"
#include "toolchain/tally_files.h"

/* Where a list of calls is added. Any of the three can be left out. */
struct targets {
	bool to_tally;
	bool to_view;
	struct label *label;
	const struct tracked_module *only; /* or NULL */
};

void open_calls_deinit(struct open_calls *calls)
{
	free(calls->items);
	*calls = (struct open_calls){0};
}

void call_account_deinit(struct call_account *account)
{
	open_calls_deinit(&account->labelled);
}

int open_calls_add(struct open_calls *calls, struct open_call call)
{
	/* From the end, since a recursion repeats the latest places. */
	for (size_t i = calls->count; i--;) {
		struct open_call *known = &calls->items[i];

		if (known->address != call.address || known->binary != call.binary ||
		    known->is_in_call != call.is_in_call ||
		    known->has_selector != call.has_selector || known->selector != call.selector)
			continue;
		known->count += call.count;
		if (!known->count)
			*known = calls->items[--calls->count];
		return 0;
	}
	if (ARRAY_RESERVE(calls->items, calls->capacity, calls->count + 1) < 0)
		return -ENOMEM;
	if (call.count)
		calls->items[calls->count++] = call;
	return 0;
}

int open_calls_add_all(struct open_calls *calls, const struct open_calls *more, int sign)
{
	for (size_t i = 0; i < more->count; i++) {
		struct open_call call = more->items[i];

		call.count *= sign;
		if (open_calls_add(calls, call) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The module's index among those of the file, or -1. */
static int index_of(const struct binary *binary, const struct tracked_module *tracked)
{
	for (int i = 0; i < MAX_MODULES_PER_FILE; i++)
		if (binary->tracked[i] == tracked)
			return i;
	return -1;
}

void open_calls_drop_module(struct open_calls *calls, const struct tracked_module *tracked)
{
	size_t kept = 0;

	for (size_t i = 0; i < calls->count; i++)
		if (index_of(calls->items[i].binary, tracked) < 0)
			calls->items[kept++] = calls->items[i];
	calls->count = kept;
}

static struct call_spot spot_of(const struct open_call *call)
{
	return (struct call_spot){call->address, call->is_in_call, call->has_selector,
				  call->selector};
}

int open_calls_list_functions(const struct module *module, const struct counts *counts,
			      struct counts *functions)
{
	_cleanup_(counts_deinit) struct counts more = {0};

	for (size_t i = 0; i < counts->count; i++) {
		size_t function = module->toolchain->function_of(module, counts->items[i].index);

		if (more.count && more.items[more.count - 1].index == function)
			continue;
		if (counts_append(&more, function, 1) < 0)
			return -ENOMEM;
	}
	counts_sort(&more);
	return counts_add(functions, &more);
}

static bool adjusts_any(const struct counts *adjustments, const struct counts *functions)
{
	for (size_t i = 0; i < adjustments->count; i++) {
		uint64_t function = adjustment_function(adjustments->items[i].index);
		struct count_range found = counts_range(functions, function, function + 1);

		if (found.next != found.end)
			return true;
	}
	return false;
}

int open_calls_add_resumed(struct collection *collection, const struct tracked_module *tracked,
			   const struct counts *functions, const struct open_calls *starts,
			   struct open_calls *calls)
{
	bool is_innermost = true;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < starts->count; i++) {
		const struct open_call *call = &starts->items[i];
		int index = index_of(call->binary, tracked);
		const struct counts *adjustments;

		if (index < 0 || !toolchains[index]->explain_call)
			continue;
		r = code_cache_explain(&collection->catalog.code, call->binary, index,
				       spot_of(call), &adjustments);
		if (r >= 0 && (is_innermost || adjusts_any(adjustments, functions)))
			r = open_calls_add(calls, *call);
		/* The runtime's own frames come first. */
		is_innermost = is_innermost && !code_cache_is_counting(&collection->catalog.code,
								       call->binary, call->address);
	}
	code_cache_rest(&collection->catalog.code);
	return MIN(r, 0);
}

static int add_adjustments(struct tracked_module *tracked, const struct counts *adjustments,
			   const struct targets *targets)
{
	struct error ignored;

	/* A commit makes no view: a later clone of the tally will have what it added. */
	if (targets->to_view && !targets->to_tally && !tracked->view &&
	    tally_copy(tracked->tally, &tracked->view, &ignored) < 0)
		return -ENOMEM;
	if (targets->to_view && tracked->view &&
	    counts_add(&tracked->view->adjustments, adjustments) < 0)
		return -ENOMEM;
	if (targets->to_tally && counts_add(&tracked->tally->adjustments, adjustments) < 0)
		return -ENOMEM;
	tracked->is_stale |= targets->to_tally;
	label_add(targets->label, tracked->module, adjustments);
	return 0;
}

/* Adds one call to one module. Returns an `enum call_verdict`, or -ENOMEM. */
static int add_call(struct collection *collection, const struct open_call *call, size_t index,
		    const struct targets *targets)
{
	_cleanup_(counts_deinit) struct counts adjustments = {0};
	const struct counts *each;
	int verdict = code_cache_explain(&collection->catalog.code, call->binary, index,
					 spot_of(call), &each);

	if (verdict < 0 || !each->count)
		return verdict;
	if (counts_add(&adjustments, each) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < adjustments.count; i++)
		adjustments.items[i].value *= call->count;
	return add_adjustments(call->binary->tracked[index], &adjustments, targets) < 0 ? -ENOMEM
											: verdict;
}

/* Returns the worst `enum call_verdict`, or -ENOMEM. */
static int add_calls(struct collection *collection, const struct open_calls *calls,
		     const struct targets *targets)
{
	int worst = CALL_EXACT;

	for (size_t i = 0; i < calls->count; i++) {
		const struct open_call *call = &calls->items[i];

		for (size_t index = 0; toolchains[index]; index++) {
			if (!call->binary->tracked[index] || !toolchains[index]->explain_call ||
			    (targets->only && call->binary->tracked[index] != targets->only))
				continue;

			int r = add_call(collection, call, index, targets);

			if (r < 0)
				return r;
			worst = MAX(worst, r);
		}
	}
	return worst;
}

/* Gives the label what earlier views have not given to a label already. */
static int label_calls(struct collection *collection, struct call_account *account,
		       struct label *label, const struct open_calls *calls)
{
	_cleanup_(open_calls_deinit) struct open_calls news = {0};
	struct targets targets = {.label = label, .only = account->only};

	if (open_calls_add_all(&news, calls, 1) < 0 ||
	    open_calls_add_all(&news, &account->labelled, -1) < 0)
		return -ENOMEM;
	if (label && add_calls(collection, &news, &targets) < 0)
		return -ENOMEM;
	return open_calls_add_all(&account->labelled, &news, 1);
}

static enum unverified_reason reason_of(enum call_verdict verdict)
{
	if (verdict == CALL_MERGED)
		return UNVERIFIED_MERGED_CODE;
	if (verdict == CALL_UNPLACED)
		return UNVERIFIED_UNPLACED;
	return verdict == CALL_ROUGH ? UNVERIFIED_NO_DEBUG_INFO : UNVERIFIED_UNKNOWN_CODE;
}

static void report_no_memory(struct findings *findings, const struct process *process)
{
	findings_add(process_blame(findings, process), &cause_out_of_memory, NULL,
		     "the lines where a process ended or forked could not be corrected");
}

void open_calls_commit(struct collection *collection, struct call_account *account,
		       const struct producer *producer, const struct open_calls *calls)
{
	struct label *label = collection_label_of(collection, producer);
	struct targets targets = {
		.to_tally = true,
		/* The process has ended while a view was being gathered, and before its turn. */
		.to_view = account->view != collection->view,
		.only = account->only,
	};
	int verdict = add_calls(collection, calls, &targets);

	if (verdict < 0 || (label && label_calls(collection, account, label, calls) < 0))
		report_no_memory(&collection->findings, producer->process);
	else if (verdict != CALL_EXACT)
		unverified_note(collection, producer->process, reason_of(verdict));
	code_cache_rest(&collection->catalog.code);
}

void open_calls_view(struct collection *collection, struct call_account *account,
		     const struct producer *producer, const struct open_calls *calls)
{
	struct label *label = collection_label_of(collection, producer);
	int verdict = add_calls(collection, calls,
				&(struct targets){.to_view = true, .only = account->only});

	account->view = collection->view;
	if (verdict < 0 || ((label || collection->view_ends_mark) &&
			    label_calls(collection, account, label, calls) < 0))
		report_no_memory(&collection->view_findings, producer->process);
	else if (verdict != CALL_EXACT)
		unverified_note_live(collection, producer->process, reason_of(verdict));
	code_cache_rest(&collection->catalog.code);
}
