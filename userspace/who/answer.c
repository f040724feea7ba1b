#include "who/answer.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "report/change/diff_input.h"
#include "who/built_code.h"
#include "who/change_question.h"
#include "who/panics.h"
#include "who/query.h"

#define JSON_FORMAT 1
#define MAX_DOUBTS_SHOWN 50
#define UNUSED_HINT " (compilers leave out what nothing calls)"

struct answer {
	const struct who_request *request;
	const struct run_dirs *dirs;
	struct path_rules rules;
	struct module_set modules;
	struct source_names names;
	struct run_sources sources;
	struct diff_input diff;
	struct patch patch;
	struct question question;
	struct labels labels;
	struct query query;
	struct doubts doubts;
};

static void answer_deinit(struct answer *answer)
{
	doubts_deinit(&answer->doubts);
	labels_deinit(&answer->labels);
	question_deinit(&answer->question);
	patch_deinit(&answer->patch);
	diff_input_deinit(&answer->diff);
	run_sources_deinit(&answer->sources);
	source_names_deinit(&answer->names);
	module_set_deinit(&answer->modules);
	path_rules_deinit(&answer->rules);
}

static int open_runs(struct answer *answer, const struct run_dirs *dirs, struct error *error)
{
	const struct report_options *options = answer->request->options;

	if (path_rules_init(&answer->rules, &options->paths) < 0)
		return error_no_memory(error);
	module_set_init(&answer->modules, &answer->rules, &options->binary_folders,
			options->ignore_missing);
	answer->query = (struct query){&answer->labels, &answer->modules, &answer->names,
				       .question = &answer->question};

	int r = module_set_add_runs(&answer->modules, dirs, error);

	if (r == 0)
		r = source_names_init(&answer->names, dirs, &answer->rules, error);
	if (r < 0)
		return r;
	source_names_warn(&answer->names);
	return labels_init(&answer->labels, dirs, &answer->modules, error);
}

static int answer_change(struct answer *answer, struct error *error)
{
	const struct report_options *options = answer->request->options;
	int r = diff_input_read(&answer->diff, options->diff, options->root, &answer->patch, error);

	if (r == 0)
		r = run_sources_add_runs(&answer->sources, &answer->names, &answer->modules, error);
	if (r == 0)
		r = diff_input_place(&answer->diff, &answer->sources, &answer->patch, error);
	if (r < 0)
		return r;

	struct change_question change = {
		.patch = &answer->patch,
		.tree = answer->diff.tree,
		.sources = &answer->sources,
		.rules = &answer->rules,
		.told_sides = answer->request->told_sides,
		.question = &answer->question,
		.doubts = &answer->doubts,
	};

	r = change_question_ask(&change, error);
	if (r == 0)
		r = labels_read_trust(&answer->labels, answer->dirs, error);
	if (r == 0 && panics_mark_labels(&answer->labels, &answer->sources, &answer->patch,
					 answer->diff.tree) < 0)
		return error_no_memory(error);
	if (r == 0)
		r = query_run(&answer->query, error);
	if (r == 0)
		r = built_code_find(&answer->question, answer->dirs, &options->paths.maps, error);
	if (r >= 0 && change_question_conclude(&answer->question, &answer->doubts) < 0)
		return error_no_memory(error);
	return MIN(r, 0);
}

/* Fails if nothing has the place, so that a misspelt one is not taken for one that no label ran. */
static int answer_place(struct answer *answer, struct error *error)
{
	const char *place = answer->request->place;
	const struct question *question = &answer->question;
	int r = question_parse(&answer->question, place, error);

	if (r == 0)
		r = query_run(&answer->query, error);
	if (r < 0 || answer->query.has_code)
		return r;
	r = built_code_find(&answer->question, answer->dirs, &answer->request->options->paths.maps,
			    error);
	if (r != 0)
		return MIN(r, 0);
	if (!question->function)
		return error_set(error, -ENOENT, "no module that ran has code at %s" UNUSED_HINT,
				 place);
	return error_set(error, -ENOENT,
			 "no module that ran has a function%s named '%s'" UNUSED_HINT,
			 question->file_count ? " or a source" : "", place);
}

static int add_doubts_of_runs(struct answer *answer, const struct run_dirs *dirs)
{
	for (size_t i = 0; i < dirs->count; i++) {
		const struct run_dirs one = {&dirs->items[i], 1};
		bool is_complete = run_dirs_warn(&one);

		if ((!run_dirs_warn_of_labels(&one) || !is_complete ||
		     answer->query.lacks_modules) &&
		    doubts_add(&answer->doubts, DOUBT_INCOMPLETE, one.items->name, 0) < 0)
			return -ENOMEM;
	}
	doubts_sort(&answer->doubts);
	return 0;
}

static void tell_doubts(const struct doubts *doubts)
{
	for (size_t i = 0; i < MIN(doubts->count, MAX_DOUBTS_SHOWN); i++) {
		const struct doubt *doubt = &doubts->items[i];
		const char *text = DOUBT_WORDS[doubt->kind].text;

		/* What makes a run incomplete has been told in full. */
		if (doubt->line)
			log_message("cannot judge %s:%" PRIu32 ": %s", doubt->path, doubt->line,
				    text);
		else if (doubt->kind != DOUBT_INCOMPLETE)
			log_message("cannot judge %s: %s", doubt->path, text);
	}
	if (doubts->count > MAX_DOUBTS_SHOWN)
		log_message("cannot judge %zu more changes; --json lists them",
			    doubts->count - MAX_DOUBTS_SHOWN);
}

static void print_text(const struct answer *answer)
{
	const char *place = answer->request->place;
	bool is_empty = true;

	for (struct known_label *label = answer->labels.all; label; label = label->hh.next) {
		if (!label->is_named)
			continue;
		text_make_printable(label->name);
		puts(label->name);
		is_empty = false;
	}
	fflush(stdout);
	if (is_empty)
		log_message("no label reached %s", place ? place : "the change");
}

static bool add_doubt(json_object *array, const struct doubt *doubt)
{
	json_object *object = json_object_new_object();

	return json_append(array, object) && json_set_text(object, "path", doubt->path) &&
	       (!doubt->line || json_set_u64(object, "line", doubt->line)) &&
	       json_set_text(object, "cause", DOUBT_WORDS[doubt->kind].id) &&
	       json_set_text(object, "detail", DOUBT_WORDS[doubt->kind].text);
}

static bool print_json(const struct answer *answer)
{
	_cleanup_json_ json_object *top = json_object_new_object();
	bool ok = json_set_u64(top, "format", JSON_FORMAT) &&
		  json_set_bool(top, "whole", !answer->doubts.count);
	json_object *labels = json_set_array(top, "labels");
	json_object *unjudged = json_set_array(top, "unjudged");

	for (const struct known_label *label = answer->labels.all; ok && label;
	     label = label->hh.next)
		ok = !label->is_named || json_append(labels, json_text(label->name));
	for (size_t i = 0; ok && i < answer->doubts.count; i++)
		ok = add_doubt(unjudged, &answer->doubts.items[i]);

	const char *text = ok && labels && unjudged ? json_to_text(top, true) : NULL;

	if (text)
		puts(text);
	return text;
}

int answer_print(const struct who_request *request, const struct run_dirs *dirs,
		 struct error *error)
{
	_cleanup_(answer_deinit) struct answer answer = {.request = request, .dirs = dirs};
	int r = open_runs(&answer, dirs, error);

	if (r == 0)
		r = request->place ? answer_place(&answer, error) : answer_change(&answer, error);
	/* A loss can be the reason for a failure, so it is told in any case. */
	if (add_doubts_of_runs(&answer, dirs) < 0)
		return error_no_memory(error);
	if (r < 0)
		return r;
	if (!request->options->json)
		print_text(&answer);
	else if (!print_json(&answer))
		return error_no_memory(error);
	tell_doubts(&answer.doubts);
	return !answer.doubts.count;
}
