#include "cover/aftermath.h"

#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "cover/deleted.h"
#include "cover/selection.h"
#include "cover/state.h"
#include "cover/wording.h"
#include "objects/store.h"
#include "output/directory.h"
#include "output/source_list.h"

static int store(const char *directory, const struct buffer *paths, struct error *error)
{
	struct word_list list = {0};
	int r = paths->failed ? -ENOMEM : 0;

	BUFFER_FOR_EACH_STRING(path, paths)
		if (r == 0)
			r = word_list_add(&list, path);
	r = r < 0 ? error_no_memory(error)
		  : object_store_add(directory, list.items, list.count, error);
	free(list.items);
	return r;
}

/*
 * A program that a script wrote, ran and deleted has counts in the run. Reports leave its source
 * out, as they do other code that only serves the tests.
 */
static int hide_deleted_sources(const struct survey *survey, int dir_fd, const char *directory,
				struct error *error)
{
	_cleanup_(source_list_deinit) struct source_list list = {0};
	const struct source_facts hidden = {.is_auxiliary = true};
	const struct source *source = survey->sources;

	while (source && source->modified_ns)
		source = source->hh.next;
	if (!source)
		return 0;

	int r = source_list_load(&list, dir_fd, directory, error);

	for (; r == 0 && source; source = source->hh.next)
		if (!source->modified_ns &&
		    source_facts_add_as(&list.facts, &hidden, source->path) < 0)
			r = error_no_memory(error);
	return r < 0 ? r : source_list_write(&list, dir_fd, error);
}

/* So that a later report of the directory says so too, and --strict refuses it. */
static int record_gap(int dir_fd, const char *directory, const struct gap *gap, struct error *error)
{
	_cleanup_json_ json_object *run = NULL;
	int r = directory_read_run(dir_fd, directory, &run, error);

	if (r < 0)
		return r;

	json_object *loss = json_object_new_object();

	if (!json_append(json_get(run, "losses", json_type_array), loss) ||
	    !json_set_text(loss, "cause", "built-without-cover") ||
	    !json_set_text(loss, "detail", gap->what.text) ||
	    !json_set_text(loss, "fix", gap->fix.text) ||
	    !json_set_u64(loss, "count", gap->count) || !json_set_array(loss, "processes") ||
	    !json_set_bool(run, "complete", false))
		return error_no_memory(error);
	r = json_replace_file(dir_fd, RUN_FILE, run);
	return r < 0 ? error_system(error, r, "cannot write %s/" RUN_FILE, directory) : 0;
}

/* After a clean-up, a program is gone although its link succeeded. */
static bool has_its_inputs(const struct build_record *record)
{
	BUFFER_FOR_EACH_STRING(input, &record->inputs)
		if (!survey_modified_ns(input))
			return false;
	return true;
}

/* A failed link leaves no file. The usual cause is a C function that is `inline` and no more. */
static void hint_at_failed_link(const struct survey *survey)
{
	const struct build_record *last = NULL;

	for (struct build_record *record = survey->log.records; record; record = record->hh.next)
		if (record->kind == BUILD_PROGRAM && survey_is_new(survey, record) &&
		    !survey_modified_ns(record->file) && has_its_inputs(record))
			last = record;
	if (last)
		log_message(
			"if %s links only without profkeep, it may need optimization: clean, and "
			"add --keep-optimization",
			wording_short_path(last->file));
}

static int settle(struct aftermath *aftermath, const struct aftermath_options *options, int dir_fd,
		  const struct buffer *programs, struct error *error)
{
	_cleanup_(survey_deinit) struct survey survey = {0};
	_cleanup_(path_rules_deinit) struct path_rules rules = {0};
	_cleanup_(buffer_deinit) struct buffer paths = {0};
	_cleanup_free_ char *state = NULL;
	int r = state_find(&state, error);

	if (r < 0)
		return r;
	r = survey_init(&survey, options->place, state, options->start_ns, programs);
	if (r < 0)
		return error_system(error, r, "cannot list what was built, with the help of %s",
				    state);
	if (programs->failed || path_rules_init(&rules, options->paths) < 0)
		return error_no_memory(error);
	selection_make(&survey, &paths);

	int deleted = deleted_store(&survey, options->directory, error);

	if (deleted < 0)
		return deleted;
	gaps_warn_of_left_alone(&survey, &rules);
	gap_find(&aftermath->gap, &survey, &rules);
	if (options->has_command_failed)
		hint_at_failed_link(&survey);
	aftermath->is_empty = !programs->size && !paths.size && !deleted;
	r = store(options->directory, &paths, error);
	return r < 0 ? r : hide_deleted_sources(&survey, dir_fd, options->directory, error);
}

int aftermath_settle(struct aftermath *aftermath, const struct aftermath_options *options,
		     struct error *error)
{
	_cleanup_close_ int dir_fd = open(options->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(buffer_deinit) struct buffer programs = {0};
	_cleanup_json_ json_object *run = NULL;

	*aftermath = (struct aftermath){0};
	if (dir_fd < 0 || directory_read_run(dir_fd, options->directory, &run, error) < 0 ||
	    json_get_u64(run, "updated_ns") < options->start_ns || !json_get_bool(run, "finished"))
		return error_set(error, -ESTALE, "the run did not finish, so there is no report");
	JSON_FOR_EACH(module, run, "modules")
		if (json_get_text(module, "path"))
			buffer_string(&programs, json_get_text(module, "path"));

	int r = settle(aftermath, options, dir_fd, &programs, error);

	directory_remove_kept(dir_fd);
	if (r < 0 || !aftermath->gap.count || options->allows_gap)
		return r;
	return record_gap(dir_fd, options->directory, &aftermath->gap, error);
}
