/*
 * A label can have many records, and only their sum tells whether a line ran. labels.h groups the
 * records of all runs, so that each module is loaded once, and evaluated once for each label.
 */
#include "report/html/line_labels.h"

#include <errno.h>

#include "base/array.h"
#include "base/progress.h"
#include "report/html/label_functions.h"
#include "report/labels.h"

struct labelled_file {
	const struct coverage_file *file;
	size_t next; /* the entry after the one that was last looked up */
	UT_hash_handle hh;
	uint32_t sets[];
};

struct search {
	struct coverage_sink sink;
	struct line_labels *labels;
	const struct report_input *input;
	const struct coverage *coverage;
	struct source_names *names;
	struct labels stored;
	struct progress progress;
	size_t records_done;
	/* Of the module and the label that are being evaluated. */
	const struct module *module;
	struct counts counts;
	uint32_t **reached;
	size_t reached_count, reached_capacity;
};

static void search_deinit(struct search *search)
{
	labels_deinit(&search->stored);
	free(search->reached);
	counts_deinit(&search->counts);
	progress_end(&search->progress);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Lists the names of the stored labels, or of those among them that are in `only`. 0 or -ENOMEM. */
static int list_names(struct line_labels *labels, const struct labels *stored,
		      const struct word_list *only)
{
	labels->names = calloc(HASH_COUNT(stored->all) + 1, sizeof(*labels->names));
	if (!labels->names)
		return -ENOMEM;
	for (const struct known_label *label = stored->all; label; label = label->hh.next) {
		bool is_wanted = !only->count;

		for (size_t i = 0; i < only->count; i++)
			is_wanted |= !strcmp(only->items[i], label->name);
		if (!is_wanted)
			continue;
		labels->names[labels->count] = strdup(label->name);
		if (!labels->names[labels->count++])
			return -ENOMEM;
	}
	qsort(labels->names, labels->count, sizeof(*labels->names), compare_names);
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
	if (source_names_get(search->names, search->module, name, &display) < 0)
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

static int search_module(struct search *search, struct report_module *module, struct error *error)
{
	_cleanup_(label_functions_deinit) struct label_functions functions = {0};
	const struct line_labels *labels = search->labels;
	size_t count;
	struct located_record *records = labels_of_module(&search->stored, module, &count);

	if (!count || !module->is_reported)
		return 0;

	int r = module_set_load(search->input->modules, module, true, error);

	if (r < 0)
		return r;
	search->module = module->loaded;
	r = source_names_add_module(search->names, module->loaded, error);
	if (r == 0)
		r = label_functions_init(&functions, module->loaded, &search->sink, error);
	for (size_t i = 0; r == 0 && i < count; i++) {
		char **name = bsearch(&records[i].record.name, labels->names, labels->count,
				      sizeof(*labels->names), compare_names);

		progress_show_share(&search->progress, "finding each test's lines",
				    search->records_done++, search->stored.record_count);
		if (!name)
			continue;
		r = label_log_read_counts(&records[i].record, &search->counts, error);
		if (r == 0 && (i + 1 == count || records[i + 1].label != records[i].label))
			r = evaluate_label(search, &functions, name - labels->names, error);
	}
	return r;
}

int line_labels_init(struct line_labels *labels, const struct report_input *input,
		     struct source_names *names, const struct word_list *only,
		     const struct coverage *coverage, struct error *error)
{
	if (label_log_check_any(input->dirs, error) < 0)
		return 0;

	_cleanup_(search_deinit) struct search search = {
		.sink = {.kinds = COVERAGE_BIT(COVERAGE_LINE),
			 .open_file = open_file,
			 .add_item = add_line,
			 .warn = ignore_warning},
		.labels = labels,
		.input = input,
		.names = names,
		.coverage = coverage,
		.progress = progress_continue(),
	};
	int r = labels_init(&search.stored, input->dirs, input->modules, error);

	if (r < 0)
		return r;
	if (list_names(labels, &search.stored, only) < 0)
		return error_no_memory(error);
	for (struct report_module *module = input->modules->all; r == 0 && module;
	     module = module->hh.next) {
		r = search_module(&search, module, error);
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
