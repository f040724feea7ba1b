#include "toolchain/gcov/delivery.h"

#include <errno.h>

#include "base/hash.h"
#include "toolchain/gcov/locked_file.h"
#include "toolchain/gcov/mend.h"

/* How often one file may have to be written anew because a libgcov was at it too. */
#define MAX_ROUNDS 100

static const struct cause stale = {"gcda-stale", false,
				   "delete the old .gcda files after a rebuild"};
static const struct cause outdated = {
	"gcda-newer", false, "do not rebuild during a run; the older counts are in the output"};
static const struct cause damaged = {
	"gcda-damaged", true, "delete the file; this run's counts are in the output directory"};
static const struct cause unwritten = {"gcda-unwritten", true,
				       "let the run's user write there, or set GCOV_PREFIX; the "
				       "counts are in the output directory"};
static const struct cause unplaced = {
	"gcda-place-unknown", true,
	"use an absolute GCOV_PREFIX, or link with `profkeep flags --gcc`; the counts are in the "
	"output directory"};

/* A change to one file, as two images. */
struct change {
	struct buffer added, removed;
};

struct gcov_receipt {
	struct gcov_place place;
	struct gcov_receipt *next;
	struct change files[]; /* by object */
};

/* The delivery of one file. */
struct job {
	struct gcov_delivery *delivery;
	size_t object;
	const char *path;
	bool cut_short;
	struct error error;
};

static void change_deinit(struct change *change)
{
	buffer_deinit(&change->added);
	buffer_deinit(&change->removed);
}

void gcov_debt_destroy(struct gcov_debt *debt)
{
	gcov_place_deinit(&debt->place);
	gcov_total_deinit(&debt->owed);
	gcov_total_deinit(&debt->doubled);
	free(debt);
}

void gcov_forget_receipts(struct gcov_module *module, const struct gcov_place *place)
{
	for (struct gcov_receipt **link = &module->receipts, *receipt; (receipt = *link);) {
		if (place && !gcov_place_equals(&receipt->place, place)) {
			link = &receipt->next;
			continue;
		}
		*link = receipt->next;
		for (size_t i = 0; i < module->object_count; i++)
			change_deinit(&receipt->files[i]);
		gcov_place_deinit(&receipt->place);
		free(receipt);
	}
}

static struct gcov_receipt *receipt_of(struct gcov_module *module, const struct gcov_place *place)
{
	struct gcov_receipt *receipt;

	LL_FOREACH(module->receipts, receipt)
		if (gcov_place_equals(&receipt->place, place))
			return receipt;
	receipt = calloc(1, sizeof(*receipt) + module->object_count * sizeof(struct change));
	if (!receipt || gcov_place_copy(&receipt->place, place) < 0) {
		free(receipt);
		return NULL;
	}
	LL_PREPEND(module->receipts, receipt);
	return receipt;
}

static int merge(struct job *job, struct buffer *image, const struct buffer *other,
		 enum gcda_sign sign)
{
	return gcda_merge(image, other, sign, job->path, &job->error);
}

static bool same(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (!a->size || !memcmp(a->data, b->data, a->size));
}

/* Whether the object has been rebuilt since, into the build that has this stamp. */
static bool is_superseded_by(const struct gcov_object *object, uint32_t stamp)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;

	return stamp != object->stamp && gcov_notes_find(object->path, stamp, &notes) == 0;
}

/* Adds `added` to what was in the file. 1 when the file is a newer build's, and must be left. */
static int add_to_content(struct job *job, struct buffer *content, const struct buffer *added)
{
	const struct gcov_object *object = &job->delivery->module->objects[job->object];
	struct gcda_reader reader;
	int r = 0;

	if (content->size >= 4 && !memcmp(content->data, "\0\0\0", 4))
		content->size = 0;
	if (content->size)
		r = gcda_reader_init(&reader, job->path, content, &job->error);

	bool superseded = r == 0 && content->size && is_superseded_by(object, reader.header.stamp);

	r = r ?: merge(job, content, added, GCDA_ADD);
	if (superseded && (r == -ESTALE || r == -EPROTO)) {
		findings_add(job->delivery->findings, &outdated, job->path,
			     "%s is of a newer build than %s, and was left alone", job->path,
			     job->delivery->module->base.path);
		return 1;
	}
	if (r == -ESTALE) {
		findings_add(job->delivery->findings, &stale, job->path,
			     "%s was of another build, and was replaced", job->path);
		content->size = 0;
		r = merge(job, content, added, GCDA_ADD);
	}
	/* gcov wants the stamp of the .gcno, which a rebuild changes even when nothing else does.
	 */
	if (r == 0 && content->size && !superseded)
		gcda_set_stamp(content, object->stamp);
	return r;
}

/* Notes in `change` what the mending did, so that the next delivery takes that out too. */
static int mend(struct job *job, struct buffer *content, struct change *change)
{
	const struct gcov_notes *notes =
		job->delivery->mend ? gcov_module_notes(job->delivery->module, job->object) : NULL;
	_cleanup_(buffer_deinit) struct buffer before = {0};

	if (!notes || !content->size)
		return 0;

	int r = merge(job, &before, content, GCDA_ADD)
			?: gcov_mend(content, notes, job->cut_short, NULL, &job->error);

	if (r <= 0)
		return r;
	return merge(job, &change->added, content, GCDA_ADD)
		       ?: merge(job, &change->removed, &before, GCDA_ADD);
}

static int copy_change(struct job *job, struct change *copy, const struct change *change)
{
	return merge(job, &copy->added, &change->added, GCDA_ADD)
		       ?: merge(job, &copy->removed, &change->removed, GCDA_ADD);
}

/* One attempt to put `wanted` into the file in place of `done`, which then says what is in it. */
static int rewrite(struct job *job, const struct change *wanted, struct change *done, bool mends,
		   struct buffer *late)
{
	_cleanup_(locked_file_deinit) struct locked_file file;
	_cleanup_(buffer_deinit) struct buffer content = {0};
	_cleanup_(change_deinit) struct change made = {0};
	int r = locked_file_init(&file, job->path, &job->delivery->patience_ns, &content,
				 &job->error)
			?: add_to_content(job, &content, &wanted->added);

	if (r)
		return MIN(r, 0);
	/* Additions come first, because a subtraction stops at 0. */
	r = merge(job, &content, &done->removed, GCDA_ADD)
		    ?: merge(job, &content, &done->added, GCDA_SUBTRACT);
	r = r ?: merge(job, &content, &wanted->removed, GCDA_SUBTRACT);
	r = r ?: copy_change(job, &made, wanted);
	r = r ?: mends ? mend(job, &content, &made) : 0;
	r = r ?: locked_file_replace(&file, &content, &job->error);
	if (r < 0)
		return r;
	change_deinit(done);
	*done = TAKE(made, (struct change){0});
	return locked_file_gather(&file, late, &job->error);
}

static int rewrite_until_settled(struct job *job, const struct change *wanted, struct change *done)
{
	_cleanup_(change_deinit) struct change stranded = {0};

	for (int round = 0; round < MAX_ROUNDS; round++) {
		_cleanup_(buffer_deinit) struct buffer late = {0};
		_cleanup_(change_deinit) struct change none = {0};
		int r = stranded.added.size ? rewrite(job, &stranded, &none, false, &late)
					    : rewrite(job, wanted, done, true, &late);

		if (r == -EEXIST)
			continue;
		if (r < 0 || !late.size)
			return r;
		buffer_deinit(&stranded.added);
		stranded.added = TAKE(late, (struct buffer){0});
	}
	return error_set(&job->error, -EBUSY, "other processes keep writing %s", job->path);
}

/* libgcov leaves a damaged file as it is and drops its own counts, so the run must say so. */
static int inspect(struct job *job, const struct gcov_total *nothing)
{
	_cleanup_(locked_file_deinit) struct locked_file file;
	_cleanup_(buffer_deinit) struct buffer content = {0}, zeros = {0};
	int r = locked_file_init(&file, job->path, &job->delivery->patience_ns, &content,
				 &job->error);

	if (r < 0 || !content.size)
		return r == -ENOMEM ? r : 0;
	if (gcov_total_encode(nothing, job->delivery->module, job->object, &zeros) < 0)
		return error_no_memory(&job->error);
	r = merge(job, &content, &zeros, GCDA_ADD);
	return r == -ESTALE ? 0 : r;
}

static int deliver_file(struct job *job, const struct gcov_debt *debt, struct change *done)
{
	const struct gcov_module *module = job->delivery->module;
	_cleanup_(change_deinit) struct change wanted = {0};
	bool doubled = !gcov_total_lacks(&debt->doubled, module, job->object);

	if (gcov_total_encode(&debt->owed, module, job->object, &wanted.added) < 0 ||
	    (doubled &&
	     gcov_total_encode(&debt->doubled, module, job->object, &wanted.removed) < 0))
		return error_no_memory(&job->error);
	if (same(&wanted.added, &done->added) && same(&wanted.removed, &done->removed))
		return 0;
	return rewrite_until_settled(job, &wanted, done);
}

static void deliver_object(struct gcov_delivery *delivery, const struct gcov_debt *debt,
			   size_t object, struct change *done)
{
	const struct gcov_module *module = delivery->module;
	struct job job = {.delivery = delivery, .object = object, .cut_short = debt->cut_short};
	bool is_due = done->added.size || !gcov_total_lacks(&debt->owed, module, object) ||
		      !gcov_total_lacks(&debt->doubled, module, object);
	_cleanup_free_ char *path = NULL;
	int r = gcov_place_resolve(&debt->place, module->objects[object].path, &path, &job.error);

	if (r < 0) {
		if (is_due)
			findings_add(delivery->findings, r == -ENOENT ? &unplaced : &unwritten,
				     module->base.path, "%s", job.error.text);
		return;
	}
	job.path = path;
	r = is_due ? deliver_file(&job, debt, done) : inspect(&job, &(struct gcov_total){0});
	if (r < 0)
		findings_add(delivery->findings,
			     r == -EBADMSG || r == -EPROTO ? &damaged : &unwritten, path, "%s",
			     job.error.text);
}

void gcov_deliver(struct gcov_delivery *delivery, const struct gcov_debt *debt)
{
	struct gcov_module *module = delivery->module;
	struct gcov_receipt *receipt = receipt_of(module, &debt->place);

	if (!receipt) {
		findings_add(delivery->findings, &unwritten, module->base.path, "out of memory");
		return;
	}
	for (size_t i = 0; i < module->object_count; i++)
		deliver_object(delivery, debt, i, &receipt->files[i]);
}

void gcov_withdraw_others(struct gcov_delivery *delivery, const struct gcov_debt *debts)
{
	struct gcov_receipt *receipt;

	LL_FOREACH(delivery->module->receipts, receipt) {
		const struct gcov_debt nothing = {.place = receipt->place}, *debt = debts;

		while (debt && !gcov_place_equals(&debt->place, &receipt->place))
			debt = debt->next;
		if (!debt)
			gcov_deliver(delivery, &nothing);
	}
}
