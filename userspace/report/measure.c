/*
 * Each LLVM module is exported by itself. In one merged profile, like-named functions of different
 * programs would share their counts.
 */
#include "report/measure.h"

#include <errno.h>
#include <fcntl.h>

#include "base/array.h"
#include "base/file.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "report/gcov_json.h"
#include "report/lcov.h"
#include "report/stock.h"
#include "toolchain/gcov/gcda.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/llvm/llvm.h"

#define OBJECTS_PER_JOB 32

/* One run of llvm-cov, or of gcov on the files STEM0.gcda, STEM1.gcda and so on. */
struct task {
	const struct subject *subject;
	const struct tool *tool;
	char *stem;	     /* for LLVM, the folder */
	size_t object_count; /* for LLVM, of the stock runtime's files */
};

struct plan {
	const struct measurement *measurement;
	struct coverage *coverage;
	struct task *tasks;
	size_t count;
	size_t capacity;
	size_t unmapped; /* modules and objects with counters but no lines */
	const char *first_unmapped;
	size_t stock_files; /* that some module has claimed */
};

static void plan_deinit(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		free(plan->tasks[i].stem);
	free(plan->tasks);
}

static int fill_tally(const struct measurement *measurement, const struct subject *subject,
		      struct tally *tally, struct error *error)
{
	if (measurement->by_label)
		return (subject->compiler.is_gcc ? gcov_tally_add_counts : llvm_tally_add_counts)(
			tally, &subject->counts, error);
	for (size_t i = 0; i < subject->appearance_count; i++) {
		const struct appearance *appearance = &subject->appearances[i];
		int r = subject->toolchain->tally_load(tally, appearance->dir->fd,
						       appearance->entry, error);

		if (r < 0)
			return error_set(error, r, "%s is half-written or damaged: %s",
					 appearance->dir->name, error->text);
	}
	return 0;
}

int measure_write_total(const struct measurement *measurement, struct subject *subject,
			char **folder, json_object *entry, struct error *error)
{
	const struct toolchain *toolchain = subject->toolchain;
	_cleanup_free_ char *path = text_format("%s/XXXXXX", measurement->scratch->path);
	_cleanup_(findings_deinit) struct findings findings = {0};
	struct tally *tally;

	if (!path || !entry)
		return error_no_memory(error);

	_cleanup_close_ int fd = mkdtemp(path) ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return error_system(error, -errno, "cannot create %s", path);

	/* A label can begin or end in the middle of a function. A run's files are mended already.
	 */
	int r = toolchain->tally_create(subject->module, measurement->by_label, &tally, error);
	struct destination destination = {.dir_fd = fd, .entry = entry, .findings = &findings};

	if (r < 0)
		return r;
	r = fill_tally(measurement, subject, tally, error)
		    ?: toolchain->tally_write(tally, &destination, error);
	toolchain->tally_destroy(tally);
	if (r == 0)
		*folder = TAKE_PTR(path);
	return r;
}

/* Takes over `stem`. */
static int add_task(struct plan *plan, const struct subject *subject, char *stem,
		    struct error *error)
{
	if (!stem || ARRAY_RESERVE(plan->tasks, plan->capacity, plan->count + 1) < 0) {
		free(stem);
		return error_no_memory(error);
	}

	struct task *task = &plan->tasks[plan->count++];

	*task = (struct task){.subject = subject, .stem = stem};

	int r = tools_find(plan->measurement->tools, subject->compiler, &task->tool, error);

	return r < 0 ? error_set(error, r, "%s: %s", subject_name(subject), error->text) : 0;
}

/* gcov would take a file that is cut short for one with fewer counts. */
static int check_gcda(const char *stem, const char *name, struct error *error)
{
	_cleanup_free_ char *path = text_format("%s.gcda", stem);
	_cleanup_(buffer_deinit) struct buffer image = {0};
	struct gcda_function function;
	struct gcda_reader reader;
	int r = path ? file_read(AT_FDCWD, path, GCDA_MAX_BYTES, &image) : -ENOMEM;

	if (r < 0)
		return error_system(error, r, "cannot read %s", name);
	r = gcda_reader_init(&reader, name, &image, error);
	while (r >= 0 && (r = gcda_read_function(&reader, &function, error)) > 0)
		;
	return r;
}

static int plan_object(struct plan *plan, const struct subject *subject, const char *folder,
		       json_object *entry, size_t index, struct error *error)
{
	json_object *object = json_get_item(entry, "objects", index);
	struct task *task = plan->count ? &plan->tasks[plan->count - 1] : NULL;
	int r = 0;

	if (!json_get_text(object, "notes")) {
		plan->first_unmapped =
			plan->unmapped++ ? plan->first_unmapped : subject_name(subject);
		return 0;
	}
	if (!task || task->subject != subject || task->object_count == OBJECTS_PER_JOB)
		r = add_task(plan, subject,
			     text_format("%s/%zu-", plan->measurement->scratch->path, plan->count),
			     error);
	if (r < 0)
		return r;
	task = &plan->tasks[plan->count - 1];

	_cleanup_free_ char *stem = text_format("%s%zu", task->stem, task->object_count++);

	if (!stem)
		return error_no_memory(error);
	r = gcov_link_object(folder, entry, index, stem, error)
		    ?: check_gcda(stem, json_get_text(object, "data"), error);
	return r == -EBADMSG ? error_set(error, r, "%s is half-written or damaged: %s", folder,
					 error->text)
			     : r;
}

static int plan_objects(struct plan *plan, const struct subject *subject, const char *folder,
			json_object *entry, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < json_get_length(entry, "objects"); i++)
		r = plan_object(plan, subject, folder, entry, i, error);
	return r;
}

/* A run keeps GCC's notes, so its report needs no binary. */
static int plan_stored_objects(struct plan *plan, struct subject *subject, struct error *error)
{
	int r = subject_load(plan->measurement->subjects, subject, error);

	if (r == -ESTALE)
		log_message("%s; the report is of the build that ran", error->text);
	else if (r < 0)
		return r;
	r = 0;
	for (size_t i = 0; r == 0 && i < subject->appearance_count; i++)
		r = plan_objects(plan, subject, subject->appearances[i].dir->path,
				 subject->appearances[i].entry, error);
	return r;
}

/* Takes over `folder`. */
static int plan_profile(struct plan *plan, const struct subject *subject, char *folder,
			struct error *error)
{
	const struct measurement *measurement = plan->measurement;
	int own = measurement->by_label
			  ? 0
			  : stock_link_files(measurement->dirs, subject, folder, error);

	if (own < 0 || !(own || subject->appearance_count || subject->is_required)) {
		free(folder);
		return own;
	}

	int r = add_task(plan, subject, folder, error);

	if (r == 0)
		plan->tasks[plan->count - 1].object_count = own;
	plan->stock_files += own;
	return r;
}

static int plan_subject(struct plan *plan, struct subject *subject, struct error *error)
{
	const struct measurement *measurement = plan->measurement;
	_cleanup_json_ json_object *entry = json_object_new_object();
	_cleanup_free_ char *folder = NULL;

	if (!subject->is_required &&
	    (measurement->by_label ? !subject->counts.count
				   : subject->compiler.is_gcc && !subject->appearance_count))
		return 0;
	if (!subject->has_coverage) {
		plan->first_unmapped =
			plan->unmapped++ ? plan->first_unmapped : subject_name(subject);
		return 0;
	}
	if (subject->compiler.is_gcc && subject->appearance_count && !measurement->by_label)
		return plan_stored_objects(plan, subject, error);

	int r = subject_require(measurement->subjects, subject, error);

	if (r < 0 || !subject->module)
		return r;
	r = measure_write_total(measurement, subject, &folder, entry, error);
	if (r < 0 || !subject->compiler.is_gcc)
		return r ?: plan_profile(plan, subject, TAKE_PTR(folder), error);
	subject->compiler.major = json_get_u64(entry, "gcc_major");
	return plan_objects(plan, subject, folder, entry, error);
}

static int plan_all(struct plan *plan, struct error *error)
{
	struct subject *subject = plan->measurement->subjects->all;
	_cleanup_(progress_end) struct progress progress = progress_continue();
	int r = 0;

	for (size_t done = 0; r == 0 && subject; subject = subject->hh.next) {
		progress_show_share(&progress, "reading modules", done++,
				    HASH_COUNT(plan->measurement->subjects->all));
		r = plan_subject(plan, subject, error);
		subject_unload(subject);
	}
	return r;
}

static int prepare_merge(void *context, size_t index, struct subprocess *job,
			 struct error *error _unused_)
{
	const struct plan *plan = context;
	const struct task *task = &plan->tasks[index];

	if (task->subject->compiler.is_gcc)
		return 0;
	subprocess_add(job, "%s", task->tool->profdata);
	subprocess_add(job, "merge");
	subprocess_add(job, "--output=%s/module.profdata", task->stem);
	subprocess_add(job, "%s/module.profraw", task->stem);
	for (size_t i = 0; i < task->object_count; i++)
		subprocess_add(job, "%s/%zu.profraw", task->stem, i);
	return 0;
}

static int prepare_export(void *context, size_t index, struct subprocess *job,
			  struct error *error _unused_)
{
	const struct task *task = &((struct plan *)context)->tasks[index];

	subprocess_add(job, "%s", task->tool->reader);
	if (!task->subject->compiler.is_gcc) {
		subprocess_add(job, "export");
		subprocess_add(job, "--format=lcov");
		subprocess_add(job, "--instr-profile=%s/module.profdata", task->stem);
		subprocess_add(job, "%s", task->subject->path);
		return 0;
	}
	subprocess_add(job, "--json-format");
	subprocess_add(job, "--stdout");
	subprocess_add(job, "--branch-probabilities");
	for (size_t i = 0; i < task->object_count; i++)
		subprocess_add(job, "%s%zu.gcda", task->stem, i);
	return 0;
}

static int finish_export(void *context, size_t index, struct subprocess *job, struct error *error)
{
	const struct plan *plan = context;
	const struct subject *subject = plan->tasks[index].subject;
	char *messages = (char *)job->messages.data;

	if (!subject->compiler.is_gcc)
		return lcov_read(plan->coverage, (char *)job->output.data, error);
	/* gcov exits with 0 after most of its complaints. */
	for (const char *line; (line = strsep(&messages, "\n"));)
		if (strstr(line, "corrupted") || strstr(line, "mismatch") ||
		    strstr(line, "cannot open") || strstr(line, "not a gcov"))
			return error_set(error, -EBADMSG, "the files of %s are damaged: %s",
					 subject_name(subject), line);
	return gcov_json_read(plan->coverage, (char *)job->output.data, error);
}

int measure_coverage(const struct measurement *measurement, struct coverage *coverage,
		     struct error *error)
{
	static const char advice[] =
		"build with -fprofile-instr-generate -fcoverage-mapping, "
		"-Cinstrument-coverage, or --coverage and keep the .gcno files";
	_cleanup_(plan_deinit) struct plan plan = {.measurement = measurement,
						   .coverage = coverage};
	int r = plan_all(&plan, error);
	struct subprocess_batch merge = {"merging profiles", plan.count, prepare_merge, NULL,
					 &plan};
	struct subprocess_batch export = {"reading coverage", plan.count, prepare_export,
					  finish_export, &plan};

	if (r < 0)
		return r;
	if (!measurement->by_label && plan.stock_files < stock_count(measurement->dirs))
		log_message("left out %zu of the stock-*.profraw files; name the builds that wrote "
			    "them with --object",
			    stock_count(measurement->dirs) - plan.stock_files);
	if (!plan.count && plan.unmapped)
		return error_set(error, -ENODATA,
				 "%s has counters but no source lines; %s. For PGO, use --profdata",
				 plan.first_unmapped, advice);
	if (!plan.count)
		return error_set(error, -ENODATA, "%s has no module to report on; %s",
				 measurement->dirs->items->name, advice);
	if (plan.unmapped)
		log_message(
			"left out %zu modules or objects that have no source lines, such as in %s",
			plan.unmapped, plan.first_unmapped);
	r = subprocess_run_batch(&merge, error) ?: subprocess_run_batch(&export, error);
	coverage_finish(coverage);
	return r;
}
