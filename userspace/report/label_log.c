#include "report/label_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/progress.h"
#include "base/text.h"

int label_log_check_any(const struct run_dirs *dirs, struct error *error)
{
	for (size_t i = 0; i < dirs->count; i++)
		if (json_get_u64(dirs->items[i].json, "labels_bytes"))
			return 0;
	return error_set(error, -ENOENT,
			 "%s has no labels; run each test under 'profkeep label NAME --', or use "
			 "'profkeep run --label-env VARIABLE'",
			 dirs->items->name);
}

int label_log_init(struct label_log *log, const struct run_dir *dir, struct error *error)
{
	uint64_t size = json_get_u64(dir->json, "labels_bytes");

	*log = (struct label_log){.name = text_format("%s/" LABELS_FILE, dir->name)};
	if (!log->name)
		return error_no_memory(error);
	if (!size)
		return 0;

	_cleanup_close_ int fd = openat(dir->fd, LABELS_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_system(error, -errno, "cannot read %s", log->name);
	if ((uint64_t)status.st_size < size)
		return error_set(
			error, -EBADMSG,
			"%s is half-written or half-copied: it is shorter than run.json says",
			log->name);

	/* The file can have gigabytes. It only ever grows, so the mapping stays valid. */
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return error_system(error, -errno, "cannot read %s", log->name);
	log->records = cursor_make(log->name, bytes, size);
	return labels_take_header(&log->records, error);
}

void label_log_deinit(struct label_log *log)
{
	free(log->name);
	if (log->records.data)
		munmap((void *)log->records.data, log->records.end);
}

int label_log_walk(const struct label_log *log, const struct module_set *modules,
		   label_visitor *visit, void *context, struct error *error)
{
	_cleanup_(progress_end) struct progress progress = progress_continue();
	struct cursor records = log->records;
	int r = 0;

	while (r == 0 && cursor_left(&records)) {
		struct label_record record;

		progress_show_share(&progress, "reading labels", records.offset, log->records.end);
		r = labels_take_record(&records, &record, error);
		if (r < 0)
			return r;

		struct report_module *module = module_set_find(modules, record.module_id);

		if (module)
			r = visit(context, module, &record, error);
	}
	return r;
}

int label_log_walk_runs(const struct run_dirs *dirs, const struct module_set *modules,
			label_visitor *visit, void *context, struct error *error)
{
	int r = label_log_check_any(dirs, error);

	for (size_t i = 0; r == 0 && i < dirs->count; i++) {
		_cleanup_(label_log_deinit) struct label_log log = {0};

		r = label_log_init(&log, &dirs->items[i], error);
		if (r == 0)
			r = label_log_walk(&log, modules, visit, context, error);
	}
	return r;
}

int label_log_read_counts(struct label_record *record, struct counts *counts, struct error *error)
{
	/* A count takes at least two bytes in the file, which bounds how many the record holds. */
	if (ARRAY_RESERVE(counts->items, counts->capacity,
			  counts->count + cursor_left(&record->counts) / 2 + 1) < 0)
		return error_no_memory(error);
	while (labels_next_count(record, &counts->items[counts->count]))
		counts->count++;
	return cursor_check(&record->counts, error);
}

struct label_selection {
	const struct word_list *labels;
	/* For each of `labels`, whether a record had that label. */
	bool *seen;
};

static int take_if_selected(void *context, struct report_module *module,
			    struct label_record *record, struct error *error)
{
	const struct label_selection *selection = context;
	bool wanted = false;

	for (size_t i = 0; i < selection->labels->count; i++)
		if (!strcmp(selection->labels->items[i], record->name))
			wanted = selection->seen[i] = true;
	return wanted ? label_log_read_counts(record, &module->counts, error) : 0;
}

int label_log_select(const struct run_dirs *dirs, const struct word_list *labels,
		     const struct module_set *modules, struct error *error)
{
	_cleanup_free_ bool *seen = calloc(labels->count, sizeof(*seen));
	struct label_selection selection = {labels, seen};

	if (!seen)
		return error_no_memory(error);

	int r = label_log_walk_runs(dirs, modules, take_if_selected, &selection, error);

	for (size_t i = 0; r == 0 && i < labels->count; i++)
		if (!seen[i])
			return error_set(
				error, -ENOENT,
				"no counts have the label '%s'; 'profkeep tree --all %s' shows "
				"each process's label",
				labels->items[i], dirs->items->name);
	return r;
}
