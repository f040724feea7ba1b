/*
 * A label can have many records, and only their sum tells whether a line ran. So the records of all
 * runs are listed and sorted first. Then each module is loaded once, and evaluated for each label.
 */
#include "report/html/line_labels.h"

#include <errno.h>

#include "base/array.h"
#include "base/progress.h"
#include "report/html/label_functions.h"
#include "report/label_log.h"
#include "report/source_names.h"

struct labelled_file {
	const struct coverage_file *file;
	size_t next; /* the entry after the one that was last looked up */
	UT_hash_handle hh;
	uint32_t sets[];
};

struct listed_record {
	struct report_module *module;
	struct label_record record;
	size_t label;
};

struct search {
	struct coverage_sink sink;
	struct line_labels *labels;
	const struct report_input *input;
	const struct word_list *only;
	const struct coverage *coverage;
	struct source_names names;
	struct label_log *logs; /* one for each run; the records point into them */
	struct listed_record *records;
	size_t record_count, record_capacity;
	struct progress progress;
	/* Of the module and the label that are being evaluated. */
	const struct module *module;
	struct counts counts;
	uint32_t **reached;
	size_t reached_count, reached_capacity;
};

static void search_deinit(struct search *search)
{
	for (size_t i = 0; search->logs && i < search->input->dirs->count; i++)
		label_log_deinit(&search->logs[i]);
	free(search->logs);
	free(search->records);
	free(search->reached);
	counts_deinit(&search->counts);
	source_names_deinit(&search->names);
	progress_end(&search->progress);
}

static int list_record(void *context, struct report_module *module, struct label_record *record,
		       struct error *error)
{
	struct search *search = context;
	bool is_wanted = !search->only->count;

	for (size_t i = 0; i < search->only->count; i++)
		is_wanted |= !strcmp(search->only->items[i], record->name);
	if (!is_wanted || !module->is_reported)
		return 0;
	if (ARRAY_RESERVE(search->records, search->record_capacity, search->record_count + 1) < 0)
		return error_no_memory(error);
	search->records[search->record_count++] = (struct listed_record){module, *record, 0};
	return 0;
}

static int list_records(struct search *search, struct error *error)
{
	const struct run_dirs *dirs = search->input->dirs;
	int r = 0;

	search->logs = calloc(dirs->count, sizeof(*search->logs));
	if (!search->logs)
		return error_no_memory(error);
	for (size_t i = 0; r == 0 && i < dirs->count; i++) {
		r = label_log_init(&search->logs[i], &dirs->items[i], error);
		if (r == 0)
			r = label_log_walk(&search->logs[i], search->input->modules, list_record,
					   search, error);
	}
	return r;
}

static int compare_names(const void *left, const void *right)
{
	const struct listed_record *a = left, *b = right;

	return strcmp(a->record.name, b->record.name);
}

static int compare_modules(const void *left, const void *right)
{
	const struct listed_record *a = left, *b = right;
	int order = memcmp(a->module->id, b->module->id, sizeof(a->module->id));

	return order ? order : COMPARE(a->label, b->label);
}

/* Fills in the names, and leaves the records in the order of compare_modules(). 0 or -ENOMEM. */
static int number_labels(struct search *search)
{
	struct line_labels *labels = search->labels;
	struct listed_record *records = search->records;
	size_t capacity = 0;

	qsort(records, search->record_count, sizeof(*records), compare_names);
	for (size_t i = 0; i < search->record_count; i++) {
		if (!i || compare_names(&records[i - 1], &records[i]) != 0) {
			if (ARRAY_RESERVE(labels->names, capacity, labels->count + 1) < 0)
				return -ENOMEM;
			labels->names[labels->count] = strdup(records[i].record.name);
			if (!labels->names[labels->count++])
				return -ENOMEM;
		}
		records[i].label = labels->count - 1;
	}
	qsort(records, search->record_count, sizeof(*records), compare_modules);
	return label_sets_init(&labels->sets, labels->count);
}

static struct labelled_file *get_file(struct line_labels *labels, const struct coverage_file *file)
{
	struct labelled_file *found;

	HASH_FIND_PTR(labels->files, &file, found);
	if (found)
		return found;
	found = calloc(1, sizeof(*found) + file->lists[COVERAGE_LINE].count * sizeof(*found->sets));
	if (!found)
		return NULL;
	found->file = file;
	HASH_ADD_PTR(labels->files, file, found);
	if (HASH_ADD_FAILED(found))
		free(TAKE_PTR(found));
	return found;
}

static int open_file(struct coverage_sink *sink, const struct source_name *name, void **out)
{
	struct search *search = CONTAINER_OF(sink, struct search, sink);
	_cleanup_(source_display_deinit) struct source_display display = {0};
	const struct coverage_file *file;

	*out = NULL;
	if (source_names_get(&search->names, search->module, name, &display) < 0)
		return -ENOMEM;
	HASH_FIND_STR(search->coverage->files, display.path, file);
	if (!file)
		return 0;
	*out = get_file(search->labels, file);
	return *out ? 0 : -ENOMEM;
}

/* Lines come in rising order as a rule, so the entry after the last is tried before a search. */
static const struct coverage_entry *find_line(struct labelled_file *file, uint32_t line)
{
	const struct coverage_list *lines = &file->file->lists[COVERAGE_LINE];
	size_t at = file->next;

	if (at >= lines->count || lines->entries[at].item.line != line)
		at = coverage_list_find(lines, line);
	file->next = at + 1;
	return at < lines->count && lines->entries[at].item.line == line ? &lines->entries[at]
									 : NULL;
}

static int add_line(struct coverage_sink *sink, void *handle, enum coverage_kind kind,
		    const struct coverage_item *item)
{
	struct search *search = CONTAINER_OF(sink, struct search, sink);
	struct labelled_file *file = handle;

	if (kind != COVERAGE_LINE || !item->count)
		return 0;

	const struct coverage_entry *entry = find_line(file, item->line);

	/* A lambda that no program calls has no counters, so label_functions.h cannot choose it. */
	if (!entry || !entry->item.count)
		return 0;
	if (ARRAY_RESERVE(search->reached, search->reached_capacity, search->reached_count + 1) < 0)
		return -ENOMEM;
	search->reached[search->reached_count++] =
		&file->sets[entry - file->file->lists[COVERAGE_LINE].entries];
	return 0;
}

/* The report's own evaluation has given each warning already. */
static void ignore_warning(struct coverage_sink *sink _unused_, const char *text _unused_)
{
}

/* Evaluates the counts that have been read, which are all of one label in one module. */
static int evaluate_label(struct search *search, struct label_functions *functions, size_t label,
			  struct error *error)
{
	struct module *module = functions->module;
	struct label_counts counts = {&search->counts, &functions->chosen};

	counts_sort(&search->counts);

	int r = label_functions_choose(functions, &search->counts);

	if (r == -EBADMSG)
		return error_set(error, r, "a label's counts are not those of %s", module->path);
	if (r < 0)
		return error_no_memory(error);
	search->reached_count = 0;
	r = module->toolchain->reporting->evaluate_label(module, &counts, &search->sink, error);
	if (r < 0)
		return r;
	if (label_sets_add(&search->labels->sets, label, search->reached, search->reached_count) <
	    0)
		return error_no_memory(error);
	search->counts.count = 0;
	return 0;
}

/* The records from `first` up to `end` are those of one module. */
static int search_module(struct search *search, struct listed_record *first,
			 const struct listed_record *end, struct error *error)
{
	_cleanup_(label_functions_deinit) struct label_functions functions = {0};
	int r = module_set_load(search->input->modules, first->module, true, error);
	struct module *module = first->module->loaded;

	if (r < 0 || !module->counter_count)
		return r;
	search->module = module;
	r = source_names_add_module(&search->names, module, error);
	if (r == 0)
		r = label_functions_init(&functions, module, &search->sink, error);
	for (struct listed_record *at = first; r == 0 && at < end; at++) {
		progress_show_share(&search->progress, "finding each test's lines",
				    at - search->records, search->record_count);
		r = label_log_read_counts(&at->record, &search->counts, error);
		if (r == 0 && (at + 1 == end || at[1].label != at->label))
			r = evaluate_label(search, &functions, at->label, error);
	}
	return r;
}

int line_labels_init(struct line_labels *labels, const struct report_input *input,
		     const struct word_list *only, const struct coverage *coverage,
		     struct error *error)
{
	_cleanup_(search_deinit) struct search search = {
		.sink = {.kinds = COVERAGE_BIT(COVERAGE_LINE),
			 .open_file = open_file,
			 .add_item = add_line,
			 .warn = ignore_warning},
		.labels = labels,
		.input = input,
		.only = only,
		.coverage = coverage,
		.progress = progress_continue(),
	};
	int r = list_records(&search, error);

	if (r < 0 || !search.record_count)
		return r;
	if (number_labels(&search) < 0)
		return error_no_memory(error);
	r = source_names_init(&search.names, input->dirs, input->rules, error);
	for (size_t first = 0, end = 0; r == 0 && first < search.record_count; first = end) {
		struct report_module *module = search.records[first].module;

		while (end < search.record_count && search.records[end].module == module)
			end++;
		r = search_module(&search, &search.records[first], &search.records[end], error);
		report_module_unload(module);
	}
	return r;
}

void line_labels_deinit(struct line_labels *labels)
{
	for (size_t i = 0; i < labels->count; i++)
		free(labels->names[i]);
	free(labels->names);
	label_sets_deinit(&labels->sets);
	HASH_DESTROY(labels->files, free);
	*labels = (struct line_labels){0};
}

const uint32_t *line_labels_find(const struct line_labels *labels, const struct coverage_file *file)
{
	const struct labelled_file *found;

	HASH_FIND_PTR(labels->files, &file, found);
	return found ? found->sets : NULL;
}
