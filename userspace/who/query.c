/*
 * Modules are taken one at a time, so that memory does not grow with their number. Within a module,
 * a label's records are added up first, because only their sum tells whether a line ran.
 */
#include "who/query.h"

#include "base/progress.h"
#include "toolchain/tally_files.h"
#include "who/target.h"

/* The work on one module. */
struct search {
	struct query *query;
	struct target *target;
	struct counts record;	/* the counts of the record at hand */
	struct counts counts;	/* of the label at hand */
	struct counts labelled; /* of all labels; only for a cautious question */
};

static void search_deinit(struct search *search)
{
	target_destroy_p(&search->target);
	counts_deinit(&search->record);
	counts_deinit(&search->counts);
	counts_deinit(&search->labelled);
}

/* Takes the `count` records that one label has of the module. */
static int test_label(struct search *search, struct located_record *records, size_t count,
		      struct error *error)
{
	struct known_label *label = records->label;
	int r;

	search->counts.count = 0;
	for (size_t i = 0; i < count; i++) {
		search->record.count = 0;
		r = target_read_counts(search->target, &records[i].record, &search->record, error);
		if (r < 0)
			return r;
		if (counts_add(&search->counts, &search->record) < 0)
			return error_no_memory(error);
	}
	if (search->query->question->is_cautious &&
	    counts_add(&search->labelled, &search->counts) < 0)
		return error_no_memory(error);
	label->is_named |= label->trust == LABEL_CRASHED;
	if (label->is_named)
		return 0;
	r = target_ran(search->target, &search->counts, label->trust == LABEL_ROUGH, error);
	label->is_named = r > 0;
	return MIN(r, 0);
}

static int test_labels(struct search *search, struct located_record *records, size_t count,
		       struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	int r = 0;

	for (size_t first = 0, end = 0; r == 0 && first < count; first = end) {
		progress_show_share(&progress, "reading labels", first, count);
		while (end < count && records[end].label == records[first].label)
			end++;
		r = test_label(search, records + first, end - first, error);
	}
	return r;
}

static int find_unlabelled(struct search *search, const struct report_module *module,
			   struct error *error)
{
	_cleanup_(tally_destroy_p) struct tally *total = NULL;
	int r = module->toolchain->tally_create(module->loaded, false, &total, error);

	if (r == 0)
		r = report_module_load_counts(module, total, error);
	if (r < 0)
		return r;
	return target_find_unlabelled(search->target, total, &search->labelled, error);
}

/*
 * A module in which no label counted matters in two ways: it tells a misspelt name from code that
 * no label reached, and it may have run a change without a label.
 */
static int search_module(struct query *query, struct report_module *module, struct error *error)
{
	_cleanup_(search_deinit) struct search search = {.query = query};
	bool is_cautious = query->question->is_cautious;
	size_t count;
	struct located_record *records = labels_of_module(query->labels, module, &count);

	if (!count && query->has_code && !is_cautious)
		return 0;

	int r = count || is_cautious ? module_set_load_or_skip(query->modules, module, true, error)
				     : module_set_load(query->modules, module, false, error);

	query->lacks_modules |= count && !module->loaded;
	if (r < 0 || !module->loaded)
		return count || is_cautious ? r : 0;
	r = target_create(module->loaded, query->question, query->names, &search.target, error);
	if (r < 0 || !search.target)
		return r;
	query->has_code = true;
	r = test_labels(&search, records, count, error);
	if (r < 0 || !is_cautious)
		return r;
	return find_unlabelled(&search, module, error);
}

static int compare_labels(const struct known_label *a, const struct known_label *b)
{
	return strcmp(a->name, b->name);
}

int query_run(struct query *query, struct error *error)
{
	const struct question *question = query->question;
	int r = 0;

	for (struct report_module *module = query->modules->all;
	     r == 0 && module && (question->function || question->file_count);
	     module = module->hh.next) {
		r = search_module(query, module, error);
		report_module_unload(module);
	}
	HASH_SORT(query->labels->all, compare_labels);
	return r;
}
