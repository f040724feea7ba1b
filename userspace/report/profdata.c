/* A tool reads one raw version but every older indexed one, so the newest merges the others' work.
 */
#include "report/profdata.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "report/outfile.h"
#include "report/stock.h"
#include "toolchain/llvm/records.h"

#define VERSIONS (LLVM_NEWEST_VERSION - LLVM_OLDEST_VERSION + 1)

/* The inputs of one raw version and one kind. */
struct group {
	struct subprocess job;
	struct compiler compiler; /* the oldest, as a later one reads what it writes */
};

/* IR and front-end profiles cannot be merged. */
struct groups {
	struct group kinds[2][VERSIONS];
};

static void groups_deinit(struct groups *groups)
{
	for (size_t i = 0; i < 2 * VERSIONS; i++)
		subprocess_deinit(&groups->kinds[i / VERSIONS][i % VERSIONS].job);
}

static int add_input(void *context, const struct stock_file *file, struct error *error)
{
	unsigned slot = file->compiler.raw_version - LLVM_OLDEST_VERSION;

	if (slot >= VERSIONS)
		return error_set(error, -ENOTSUP, "%s has the unknown raw profile version %u",
				 file->path, file->compiler.raw_version);

	struct group *group = &((struct groups *)context)->kinds[file->is_ir][slot];

	if (!group->job.word_count || file->compiler.major < group->compiler.major)
		group->compiler = file->compiler;
	subprocess_add(&group->job, "%s", file->path);
	return group->job.failed ? error_no_memory(error) : 0;
}

/* A raw profile needs no binary, but with one it can be checked, and its compiler is known. */
static int add_subject(const struct measurement *measurement, struct subject *subject,
		       struct groups *groups, struct error *error)
{
	_cleanup_json_ json_object *entry = json_object_new_object();
	_cleanup_free_ char *folder = NULL;
	int r = (measurement->by_label ? subject_require : subject_load)(measurement->subjects,
									 subject, error);

	if (r == -ESTALE && !measurement->by_label) {
		log_message("%s; the profile is of the build that ran", error->text);
		r = 0;
	} else if (r == 0 && subject->module) {
		r = measure_write_total(measurement, subject, &folder, entry, error);
	} else {
		return r;
	}
	subject_unload(subject);
	for (size_t i = 0; r == 0 && i < (folder ? 1 : subject->appearance_count); i++) {
		const struct appearance *appearance = &subject->appearances[i];
		json_object *name = json_get_item(folder ? entry : appearance->entry, "files", 0);
		_cleanup_free_ char *path = text_format("%s/%s", folder ?: appearance->dir->path,
							json_object_get_string(name));

		r = path ? add_input(groups,
				     &(struct stock_file){path, -1, subject->compiler,
							  subject->is_ir},
				     error)
			 : error_no_memory(error);
	}
	return r;
}

static bool any_input(const struct group *groups)
{
	for (size_t i = 0; i < VERSIONS; i++)
		if (groups[i].job.word_count)
			return true;
	return false;
}

/* Merges a group, and `earlier` if that is not NULL, into `output`. */
static int merge(const struct measurement *measurement, const struct group *group,
		 const char *earlier, const char *output, struct error *error)
{
	_cleanup_(subprocess_deinit) struct subprocess job = {0};
	const struct tool *tool;
	int r = tools_find(measurement->tools, group->compiler, &tool, error);

	if (r < 0)
		return r;
	subprocess_add(&job, "%s", tool->profdata);
	subprocess_add(&job, "merge");
	subprocess_add(&job, "--output=%s", output);
	if (earlier)
		subprocess_add(&job, "%s", earlier);
	for (size_t i = 0; i < group->job.word_count; i++)
		subprocess_add(&job, "%s", group->job.words[i]);
	return subprocess_run(&job, "merging profiles", error);
}

static int merge_all(const struct measurement *measurement, const struct group *groups,
		     const char *path, struct error *error)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	_cleanup_free_ char *merged = NULL;

	for (size_t i = 0; i < VERSIONS; i++) {
		if (!groups[i].job.word_count)
			continue;

		_cleanup_free_ char *earlier = TAKE_PTR(merged);

		merged = text_format("%s/%zu.profdata", measurement->scratch->path, i);

		int r = merged ? merge(measurement, &groups[i], earlier, merged, error)
			       : error_no_memory(error);

		if (r < 0)
			return r;
	}

	int r = file_read(AT_FDCWD, merged, SUBPROCESS_MAX_OUTPUT_BYTES, &bytes);

	if (r < 0)
		return error_system(error, r, "cannot read %s", merged);
	return outfile_store(path, bytes.data, bytes.size, error);
}

int profdata_write(const struct measurement *measurement, const char *path, struct error *error)
{
	_cleanup_(groups_deinit) struct groups groups = {0};
	int r = measurement->by_label ? 0
				      : stock_walk(measurement->dirs, add_input, &groups, error);

	for (struct subject *subject = measurement->subjects->all; r == 0 && subject;
	     subject = subject->hh.next)
		if (!subject->compiler.is_gcc &&
		    (measurement->by_label ? subject->counts.count : subject->appearance_count))
			r = add_subject(measurement, subject, &groups, error);
	if (r < 0)
		return r;

	bool ir = any_input(groups.kinds[true]), front_end = any_input(groups.kinds[false]);

	if (!ir && !front_end)
		return error_set(
			error, -ENODATA,
			"%s has no LLVM profile for --profdata; GCC's -fprofile-use reads the "
			".gcda files in the build tree",
			measurement->dirs->items->name);
	if (ir && front_end)
		log_message(
			"%s has only the modules built with -fprofile-generate, as their profiles "
			"cannot be merged with front-end ones",
			path);
	return merge_all(measurement, groups.kinds[ir], path, error);
}
