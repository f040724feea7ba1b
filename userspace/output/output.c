#include "output/output.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/thread.h"
#include "collect/label_file.h"
#include "output/directory.h"
#include "output/source_list.h"
#include "toolchain/reporting.h"
#include "toolchain/tally_files.h"

#define MANY_PARTS 32 /* enough to be worth a thread */
#define LABEL_BATCH_BYTES (256 << 10)

static const struct cause not_written = {
	.id = "not-written",
	.is_loss = true,
	.fix = "make room on the disk, and check its permissions",
};

static int index_earlier_modules(struct catalog *catalog, json_object *earlier)
{
	json_object *modules = json_get(earlier, "modules", json_type_array);

	catalog->earlier = json_object_new_object();
	for (size_t i = 0; catalog->earlier && i < json_object_array_length(modules); i++) {
		json_object *entry = json_object_array_get_idx(modules, i);
		const char *id = json_get_text(entry, "id");

		if (!id)
			return -EBADMSG;
		if (!json_set(catalog->earlier, id, json_object_get(entry)))
			return -ENOMEM;
	}
	return catalog->earlier ? 0 : -ENOMEM;
}

int output_init(struct output *output, struct collection *collection, const char *path, bool append,
		struct error *error)
{
	_cleanup_json_ json_object *earlier = NULL;
	struct run_facts *facts = &output->facts;

	*output = (struct output){.collection = collection,
				  .path = path,
				  .dir_fd = directory_open(path, &earlier, error),
				  .labels_fd = -1,
				  .journal.fd = -1};
	output->append = append && earlier;
	if (output->dir_fd < 0)
		return output->dir_fd;
	facts->earlier = output->append ? TAKE_PTR(earlier) : NULL;
	facts->status = -1;
	facts->run = json_get_u64(facts->earlier, "runs") + 1;
	facts->started_ns = clock_read_ns(CLOCK_REALTIME);
	facts->labels_bytes = json_get_u64(facts->earlier, "labels_bytes");
	facts->stock_files =
		json_object_get(json_get(facts->earlier, "stock_files", json_type_array));
	if (!facts->stock_files)
		facts->stock_files = json_object_new_array();
	collection->catalog.dir_fd = output->dir_fd;
	if (!facts->stock_files)
		return error_no_memory(error);
	if (!output->append)
		return 0;

	int r = index_earlier_modules(&collection->catalog, facts->earlier);

	if (r < 0)
		return error_system(error, r, "cannot append to %s", path);
	return named_load(&collection->named, output->dir_fd, error);
}

void output_deinit(struct output *output)
{
	if (!output->collection)
		return;
	journal_deinit(&output->journal);
	json_object_put(TAKE_PTR(output->collection->catalog.earlier));
	json_object_put(output->facts.earlier);
	json_object_put(output->facts.stock_files);
	json_object_put(output->manifest);
	cleanup_close(&output->labels_fd);
	cleanup_close(&output->dir_fd);
	*output = (struct output){0};
}

static int write_manifest(struct output *output, const struct findings *findings,
			  struct error *error)
{
	json_object_put(output->manifest);
	output->manifest = manifest_create(&output->facts, output->collection, findings);

	int r = -ENOMEM;

	if (output->manifest)
		r = json_replace_file(output->dir_fd, RUN_FILE, output->manifest);
	return r < 0 ? error_system(error, r, "cannot write %s/" RUN_FILE, output->path) : 0;
}

int output_start(struct output *output, struct error *error)
{
	struct journal *journal = &output->journal;

	/* Write before clearing, so that on a full disk the earlier run stays as it is. */
	int r = write_manifest(output, &output->collection->findings, error);

	if (r < 0)
		return r;
	r = directory_clear(output->dir_fd, output->append, error);
	if (r < 0)
		return r;
	journal->dir_fd = output->dir_fd;
	journal->run = output->facts.run;
	journal->epoch_offset_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
	journal->event_names = output->facts.event_names;
	journal->event_count = output->facts.event_count;
	r = journal_open(journal, output->append);
	return r < 0 ? error_system(error, r, "cannot write to %s", output->path) : 0;
}

/*
 * Appends `log` to labels.bin. The file is first cut to `labels_bytes`, because a write that failed
 * or was killed may have left half a record after that.
 */
static int append_labels(struct output *output, const struct buffer *log)
{
	_cleanup_(buffer_deinit) struct buffer header = {0};
	uint64_t *size = &output->facts.labels_bytes;

	/* The header is written each time, since --append can meet a file of an earlier version. */
	labels_put_header(&header);
	if (log->failed || header.failed)
		return -ENOMEM;
	if (output->labels_fd < 0)
		output->labels_fd =
			openat(output->dir_fd, LABELS_FILE,
			       O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
	if (output->labels_fd < 0 || ftruncate(output->labels_fd, *size) < 0 ||
	    lseek(output->labels_fd, 0, SEEK_SET) < 0)
		return -errno;

	int r = file_write(output->labels_fd, header.data, header.size);

	if (r < 0)
		return r;
	if (lseek(output->labels_fd, 0, SEEK_END) < 0)
		return -errno;
	r = file_write(output->labels_fd, log->data, log->size);
	if (r == 0)
		*size = MAX(*size, header.size) + log->size;
	return r;
}

void output_flush_labels(struct output *output, bool even_if_few)
{
	struct buffer *log = &output->collection->labels.log;

	if (!log->failed && log->size < (even_if_few ? 1 : LABEL_BATCH_BYTES))
		return;

	int r = append_labels(output, log);

	if (r < 0)
		findings_add(collection_blame(output->collection, NULL), &not_written, NULL,
			     "cannot write " LABELS_FILE ": %s", strerror(-r));
	buffer_deinit(log);
}

/* Makes a module's entry for run.json, with an empty list "files" for the toolchain to fill. */
static json_object *start_entry(const struct tracked_module *tracked)
{
	_cleanup_json_ json_object *entry = json_object_new_object();
	bool ok = entry;

	json_object_object_foreach(tracked->description, key, value)
		ok = ok && json_set(entry, key, json_object_get(value));

	json_object *routes = ok ? json_set_array(entry, "routes") : NULL;

	ok = routes &&
	     (!(tracked->routes & ROUTE_REGION) || json_append(routes, json_text("region"))) &&
	     (!(tracked->routes & ROUTE_KERNEL) || json_append(routes, json_text("kernel"))) &&
	     (access(tracked->module->path, F_OK) == 0 || json_set_bool(entry, "removed", true)) &&
	     json_set_array(entry, "files");
	return ok ? TAKE_PTR(entry) : NULL;
}

static int write_module(struct output *output, struct tracked_module *tracked,
			struct findings *findings, struct error *error)
{
	_cleanup_json_ json_object *entry = start_entry(tracked);
	struct destination destination = {
		.dir_fd = output->dir_fd, .entry = entry, .findings = findings};
	const struct toolchain *toolchain = tracked->module->toolchain;

	if (!entry)
		return error_no_memory(error);

	int r = tally_store(tracked->view ? tracked->view : tracked->tally, &destination, error);

	if (r == 0 && toolchain->reporting->module_store)
		r = toolchain->reporting->module_store(tracked->module, &destination, error);
	if (r < 0)
		return r;
	json_object_put(tracked->entry);
	tracked->entry = TAKE_PTR(entry);
	tracked->is_stale = false;
	return 0;
}

/* What has gone wrong in one output_write(). */
struct write_attempt {
	struct findings findings;
	int first_failure;
	struct error first_error;
};

static void note_result(struct write_attempt *attempt, int r, const char *module,
			const struct error *error)
{
	if (r == 0)
		return;
	findings_add(&attempt->findings, &not_written, module, "%s", error->text);
	if (!attempt->first_failure) {
		attempt->first_failure = r;
		attempt->first_error = *error;
	}
}

struct module_job {
	struct output *output;
	struct tracked_module *tracked;
	struct write_attempt *attempt;
};

static void *run_module_job(void *context)
{
	const struct module_job *job = context;
	struct error error;
	int r = write_module(job->output, job->tracked, &job->attempt->findings, &error);

	note_result(job->attempt, r, job->tracked->module->path, &error);
	return NULL;
}

/* Each of the two makes a file for each part, so for many parts they run side by side. */
static void write_and_deliver(struct output *output, struct tracked_module *tracked,
			      struct write_attempt *attempt)
{
	const struct toolchain_delivery *delivery = tracked->module->toolchain->delivery;
	const struct tally *tally = tracked->view ? tracked->view : tracked->tally;
	struct module_job job = {output, tracked, attempt};
	static struct findings findings;
	pthread_t thread;
	bool is_parallel = tracked->module->part_count >= MANY_PARTS &&
			   delivery->ledger_prepare(tracked->ledger) &&
			   thread_start(&thread, run_module_job, &job) == 0;

	if (!is_parallel)
		run_module_job(&job);
	/* Deliver even after a failure, since the files elsewhere may have room. */
	delivery->ledger_deliver(tracked->ledger, &tally->adjustments, &findings);
	if (is_parallel)
		pthread_join(thread, NULL);
	findings_merge(&attempt->findings, &findings);
	findings_deinit(&findings);
}

int output_write(struct output *output, enum occasion occasion, void (*between)(void *context),
		 void *context, struct error *error)
{
	struct collection *collection = output->collection;
	_cleanup_(progress_end) struct progress progress = progress_begin();
	static struct write_attempt attempt;
	size_t done = 0;

	for (struct tracked_module *tracked = collection->catalog.tracked; tracked;
	     tracked = tracked->hh.next) {
		if (occasion == OCCASION_LAST)
			progress_show(&progress, "writing module %zu of %u", ++done,
				      HASH_COUNT(collection->catalog.tracked));
		if (occasion != OCCASION_PERIODIC && tracked->ledger)
			write_and_deliver(output, tracked, &attempt);
		else if (occasion != OCCASION_PERIODIC || tracked->is_stale || tracked->view)
			note_result(&attempt,
				    write_module(output, tracked, &attempt.findings, error),
				    tracked->module->path, error);
		between(context);
	}
	note_result(&attempt, named_write(&collection->named, output->dir_fd, error), NULL, error);
	if (occasion != OCCASION_PERIODIC)
		note_result(&attempt,
			    source_list_store(&collection->catalog, output->dir_fd, output->path,
					      error),
			    NULL, error);
	label_table_flush(&collection->labels);
	output_flush_labels(output, true);
	if (occasion != OCCASION_PERIODIC || journal_is_cheap(&output->journal)) {
		int r = journal_publish(&output->journal, &collection->tree,
					occasion == OCCASION_LAST);

		note_result(&attempt,
			    r < 0 ? error_system(error, r, "cannot write " PROCESSES_FILE) : 0,
			    NULL, error);
	}
	if (collection->tree.failed || collection->labels.failed)
		findings_add(&attempt.findings, &cause_out_of_memory, NULL,
			     "some processes or labels went unrecorded");
	findings_merge(&attempt.findings, &collection->findings);
	findings_merge(&attempt.findings, &collection->view_findings);
	output->facts.is_finished = occasion == OCCASION_LAST;
	note_result(&attempt, write_manifest(output, &attempt.findings, error), NULL, error);
	findings_deinit(&attempt.findings);
	*error = attempt.first_error;
	return TAKE(attempt.first_failure, 0);
}
