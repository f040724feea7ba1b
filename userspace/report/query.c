/*
 * A query has two steps, because a label can have many records and only their sum tells whether a
 * line ran. First, one pass over the records keeps the counts that bear on the place, for each
 * label and module. Then each label's kept counts are evaluated together.
 */
#include "report/query.h"

#include "base/text.h"
#include "report/label_log.h"
#include "report/target.h"

#define UNUSED_HINT " (compilers leave out what nothing calls)"

/* What one label counted at the place in one module. */
struct label_share {
	struct target *target;
	struct counts counts;
	struct label_share *next;
};

/* A label with counts that bear on the place. It may still turn out not to have reached it. */
struct label_candidate {
	struct label_share *shares;
	UT_hash_handle hh;
	char label[];
};

struct query {
	struct module_set *modules;
	struct source_names names;
	struct place place;
	struct label_candidate *candidates;
	struct counts counts; /* of the record being read */
	bool exists;	      /* some module has the place */
};

static void candidate_destroy(struct label_candidate *candidate)
{
	struct label_share *share, *next;

	LL_FOREACH_SAFE(candidate->shares, share, next) {
		free(share->counts.items);
		free(share);
	}
	free(candidate);
}

static void query_deinit(struct query *query)
{
	for (struct report_module *module = query->modules->all; module; module = module->hh.next)
		if (module->target)
			target_destroy(TAKE_PTR(module->target));
	HASH_DESTROY(query->candidates, candidate_destroy);
	source_names_deinit(&query->names);
	place_deinit(&query->place);
	free(query->counts.items);
}

/* Looks for the place in a module, and keeps the module loaded only if the place is there. */
static int search_module(struct query *query, struct report_module *module, struct error *error)
{
	int r = 0;

	module->is_searched = true;
	if (module->loaded)
		r = target_create(module->loaded, &query->place, &query->names, &module->target,
				  error);
	if (module->target)
		query->exists = true;
	else
		report_module_unload(module);
	return r;
}

/* get_candidate() and get_share() find an item or add it. They return NULL when out of memory. */
static struct label_candidate *get_candidate(struct query *query, const char *label)
{
	struct label_candidate *candidate;

	HASH_FIND_STR(query->candidates, label, candidate);
	if (candidate)
		return candidate;
	candidate = calloc(1, sizeof(*candidate) + strlen(label) + 1);
	if (!candidate)
		return NULL;
	strcpy(candidate->label, label);
	HASH_ADD_STR(query->candidates, label, candidate);
	if (HASH_ADD_FAILED(candidate))
		free(TAKE_PTR(candidate));
	return candidate;
}

static struct label_share *get_share(struct label_candidate *candidate, struct target *target)
{
	struct label_share *share;

	LL_SEARCH_SCALAR(candidate->shares, share, target, target);
	if (share)
		return share;
	share = calloc(1, sizeof(*share));
	if (!share)
		return NULL;
	share->target = target;
	LL_PREPEND(candidate->shares, share);
	return share;
}

static int keep_counts(struct query *query, const char *label, struct target *target)
{
	struct label_candidate *candidate = get_candidate(query, label);
	struct label_share *share = candidate ? get_share(candidate, target) : NULL;

	if (!share)
		return -ENOMEM;

	struct counts *kept = &share->counts;

	if (ARRAY_RESERVE(kept->items, kept->capacity, kept->count + query->counts.count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < query->counts.count; i++)
		kept->items[kept->count++] = query->counts.items[i];
	return 0;
}

static int take_record(void *context, struct report_module *module, struct label_record *record,
		       struct error *error)
{
	struct query *query = context;
	int r = 0;

	if (!module->is_searched) {
		r = module_set_load_or_skip(query->modules, module, true, error);
		if (r == 0)
			r = search_module(query, module, error);
	}
	if (r < 0 || !module->target)
		return r;
	query->counts.count = 0;
	r = label_log_read_counts(record, &query->counts, error);
	if (r < 0)
		return r;
	target_filter(module->target, &query->counts);
	if (query->counts.count && keep_counts(query, record->name, module->target) < 0)
		return error_no_memory(error);
	return 0;
}

/*
 * Fails if no module has the place, so that a misspelt place is not taken for one that no label
 * reached. Modules in which no label counted have not been searched yet, so they are searched here.
 */
static int check_exists(struct query *query, struct error *error)
{
	for (struct report_module *module = query->modules->all; module && !query->exists;
	     module = module->hh.next) {
		if (module->is_searched ||
		    module_set_load(query->modules, module, false, error) < 0)
			continue;

		int r = search_module(query, module, error);

		if (r < 0)
			return r;
	}
	if (query->exists)
		return 0;
	if (query->place.function)
		return error_set(error, -ENOENT,
				 "no module that ran has a function named '%s'" UNUSED_HINT,
				 query->place.function);
	return error_set(error, -ENOENT, "no module that ran has code at %s:%u" UNUSED_HINT,
			 query->place.file, query->place.line);
}

/* Leaves only the candidates that reached the place. */
static int drop_unreached(struct query *query, struct error *error)
{
	struct label_candidate *candidate, *next;

	HASH_ITER(hh, query->candidates, candidate, next) {
		int r = 0;

		for (struct label_share *share = candidate->shares; r == 0 && share;
		     share = share->next)
			r = target_ran(share->target, &share->counts, error);
		if (r < 0)
			return r;
		if (r == 0) {
			HASH_DEL(query->candidates, candidate);
			candidate_destroy(candidate);
		}
	}
	return 0;
}

static int compare_labels(const struct label_candidate *a, const struct label_candidate *b)
{
	return strcmp(a->label, b->label);
}

static int find_labels(struct query *query, const struct run_dirs *dirs, struct error *error)
{
	int r = source_names_init(&query->names, dirs, query->modules->search.rules, error);

	if (r < 0)
		return r;
	source_names_warn(&query->names);
	r = label_log_walk_runs(dirs, query->modules, take_record, query, error);
	if (r < 0)
		return r;
	r = check_exists(query, error);
	if (r < 0)
		return r;
	return drop_unreached(query, error);
}

int query_print_labels(const struct run_dirs *dirs, struct module_set *modules, const char *place,
		       FILE *out, struct error *error)
{
	_cleanup_(query_deinit) struct query query = {.modules = modules};
	int r = place_init(&query.place, place, error);

	if (r < 0)
		return r;
	r = find_labels(&query, dirs, error);
	if (r < 0)
		return r;
	HASH_SORT(query.candidates, compare_labels);
	for (struct label_candidate *found = query.candidates; found; found = found->hh.next) {
		text_make_printable(found->label);
		fprintf(out, "%s\n", found->label);
	}
	return HASH_COUNT(query.candidates);
}
