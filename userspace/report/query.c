#include "report/query.h"

#include <errno.h>

#include "base/text.h"
#include "report/label_log.h"
#include "report/target.h"

#define UNUSED_HINT " (compilers leave out what nothing calls)"

struct answer {
	UT_hash_handle hh;
	char label[];
};

struct query {
	const struct subjects *subjects;
	struct place place;
	struct answer *answers;
	struct counts counts; /* of the record in hand */
	bool exists;
};

static void query_deinit(struct query *query)
{
	for (struct subject *subject = query->subjects->all; subject; subject = subject->hh.next)
		if (subject->context)
			target_destroy(TAKE_PTR(subject->context));
	HASH_DESTROY(query->answers, free);
	place_deinit(&query->place);
	free(query->counts.items);
}

/* Looks for the place in a module, if that is loaded, and keeps it loaded only if it is there. */
static int aim(struct query *query, struct subject *subject, struct error *error)
{
	struct target *target = NULL;
	int r = target_create(subject->module, &query->place, &target, error);

	subject->context = target;
	if (r == 0 && target_exists(target))
		query->exists = true;
	else
		subject_unload(subject);
	return r;
}

static int examine(void *context, struct subject *subject, struct label_record *record,
		   struct error *error)
{
	struct query *query = context;
	struct answer *answer;
	int r = 0;

	if (!subject->context)
		r = subject_require(query->subjects, subject, error) ?: aim(query, subject, error);
	if (r < 0 || !target_exists(subject->context))
		return r;
	HASH_FIND_STR(query->answers, record->name, answer);
	if (answer)
		return 0;
	query->counts.count = 0;
	r = label_log_read_counts(record, &query->counts, error)
		    ?: target_ran(subject->context, &query->counts, error);
	if (r <= 0)
		return r;
	answer = calloc(1, sizeof(*answer) + strlen(record->name) + 1);
	if (!answer)
		return error_no_memory(error);
	strcpy(answer->label, record->name);
	HASH_ADD_STR(query->answers, label, answer);
	if (!HASH_ADD_FAILED(answer))
		return 0;
	free(answer);
	return error_no_memory(error);
}

/* Tells a place that no label reached from a misspelt one, by the modules that no label ran. */
static int check_exists(struct query *query, struct error *error)
{
	int r = 0;

	for (struct subject *subject = query->subjects->all; r == 0 && subject && !query->exists;
	     subject = subject->hh.next)
		if (!subject->context && subject_load(query->subjects, subject, error) == 0)
			r = aim(query, subject, error);
	if (r < 0 || query->exists)
		return r;
	if (query->place.line)
		return error_set(error, -ENOENT, "no module that ran has code at %s:%u" UNUSED_HINT,
				 query->place.file, query->place.line);
	return error_set(error, -ENOENT, "no module that ran has a function named '%s'" UNUSED_HINT,
			 query->place.function);
}

static int compare_answers(const struct answer *a, const struct answer *b)
{
	return strcmp(a->label, b->label);
}

int query_print_labels(const struct run_dirs *dirs, const struct subjects *subjects,
		       const char *place, FILE *out, struct error *error)
{
	_cleanup_(query_deinit) struct query query = {.subjects = subjects};
	int r = place_init(&query.place, place, error) ?: label_log_check_any(dirs, error);

	for (size_t i = 0; r == 0 && i < dirs->count; i++) {
		_cleanup_(label_log_deinit) struct label_log log = {0};

		r = label_log_init(&log, &dirs->items[i], error)
			    ?: label_log_walk(&log, subjects, examine, &query, error);
	}
	r = r ?: check_exists(&query, error);
	if (r < 0)
		return r;
	HASH_SORT(query.answers, compare_answers);
	for (struct answer *answer = query.answers; answer; answer = answer->hh.next) {
		text_make_printable(answer->label);
		fprintf(out, "%s\n", answer->label);
	}
	return HASH_COUNT(query.answers);
}
