#include "report/labels.h"

#include <signal.h>

#include "base/file.h"
#include "diff/line_endings.h"
#include "output/journal.h"

#define RUST_PANIC_STATUS 101
#define MAX_PROCESSES_BYTES (16ULL << 30)

void labels_deinit(struct labels *labels)
{
	for (size_t i = 0; i < labels->log_count; i++)
		label_log_deinit(&labels->logs[i]);
	free(labels->logs);
	free(labels->records);
	HASH_DESTROY(labels->all, free);
}

/* Finds a label or adds it. NULL when out of memory. */
static struct known_label *get_label(struct labels *labels, const char *name)
{
	struct known_label *label;

	HASH_FIND_STR(labels->all, name, label);
	if (label)
		return label;
	label = calloc(1, sizeof(*label) + strlen(name) + 1);
	if (!label)
		return NULL;
	strcpy(label->name, name);
	HASH_ADD_STR(labels->all, name, label);
	if (HASH_ADD_FAILED(label))
		free(TAKE_PTR(label));
	return label;
}

static int take_record(void *context, struct report_module *module, struct label_record *record,
		       struct error *error)
{
	struct labels *labels = context;
	struct known_label *label = get_label(labels, record->name);

	if (!label ||
	    ARRAY_RESERVE(labels->records, labels->record_capacity, labels->record_count + 1) < 0)
		return error_no_memory(error);
	labels->records[labels->record_count++] = (struct located_record){module, label, *record};
	return 0;
}

static int compare_records(const void *left, const void *right)
{
	const struct located_record *a = left, *b = right;

	if (a->module != b->module)
		return COMPARE((uintptr_t)a->module, (uintptr_t)b->module);
	return COMPARE((uintptr_t)a->label, (uintptr_t)b->label);
}

int labels_init(struct labels *labels, const struct run_dirs *dirs,
		const struct module_set *modules, struct error *error)
{
	int r = label_log_check_any(dirs, error);

	labels->logs = calloc(dirs->count, sizeof(*labels->logs));
	if (!labels->logs)
		return error_no_memory(error);
	for (size_t i = 0; r == 0 && i < dirs->count; i++) {
		r = label_log_init(&labels->logs[labels->log_count++], &dirs->items[i], error);
		if (r == 0)
			r = label_log_walk(&labels->logs[i], modules, take_record, labels, error);
	}
	if (labels->record_count)
		qsort(labels->records, labels->record_count, sizeof(*labels->records),
		      compare_records);
	return r;
}

struct located_record *labels_of_module(const struct labels *labels,
					const struct report_module *module, size_t *count)
{
	size_t first = 0;

	for (size_t end = labels->record_count; first < end;) {
		size_t middle = first + (end - first) / 2;

		if ((uintptr_t)labels->records[middle].module < (uintptr_t)module)
			first = middle + 1;
		else
			end = middle;
	}
	*count = 0;
	while (first + *count < labels->record_count &&
	       labels->records[first + *count].module == module)
		++*count;
	return *count ? &labels->records[first] : NULL;
}

static bool has_unverified_lines(const struct run_dir *dir)
{
	JSON_FOR_EACH(note, dir->json, "notes") {
		const char *cause = json_get_text(note, "cause");

		if (cause && !strcmp(cause, "unverified-lines"))
			return true;
	}
	return false;
}

static enum label_trust trust_of(json_object *process, bool is_unverified)
{
	const char *end = json_get_text(process, "end");
	uint64_t number = json_get_u64(process, "signal");
	bool has_exited = end && !strcmp(end, "exit");
	/* A place of death comes from a stack, by which the counts were corrected too. */
	bool has_stack = json_get(process, "killed_at", json_type_object);

	if (!has_stack &&
	    (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL))
		return LABEL_CRASHED;
	if ((number && !has_stack) || json_get_u64(process, "exit_code") == RUST_PANIC_STATUS)
		return LABEL_ROUGH;
	if (is_unverified && (!has_exited || !json_get_u64(process, "execs")))
		return LABEL_ROUGH;
	return LABEL_EXACT;
}

static int read_trust(struct labels *labels, const struct run_dir *dir, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer text = {0};
	int r = file_read(dir->fd, PROCESSES_FILE, MAX_PROCESSES_BYTES, &text);
	bool is_unverified = has_unverified_lines(dir);
	struct patch_line line;

	if (r < 0)
		return r == -ENOENT ? 0
				    : error_system(error, r, "cannot read %s/" PROCESSES_FILE,
						   dir->name);
	for (struct text_lines lines = text_lines_make((char *)text.data, text.size);
	     text_lines_next(&lines, &line);) {
		/* Parsing every line would take longer than the rest of the query. */
		if (strstr(line.text, "\"exit_code\":0") &&
		    !(is_unverified && strstr(line.text, "\"execs\":0")))
			continue;

		_cleanup_json_ json_object *process = json_tokener_parse(line.text);
		const char *name = json_get_text(process, "label");
		struct known_label *label = name ? get_label(labels, name) : NULL;

		if (!process)
			return error_set(error, -EBADMSG,
					 "%s/" PROCESSES_FILE " is damaged: line %zu is not JSON",
					 dir->name, lines.number);
		if (name && !label)
			return error_no_memory(error);
		if (label)
			label->trust = MAX(label->trust, trust_of(process, is_unverified));
	}
	return 0;
}

int labels_read_trust(struct labels *labels, const struct run_dirs *dirs, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < dirs->count; i++)
		r = read_trust(labels, &dirs->items[i], error);
	return r;
}
