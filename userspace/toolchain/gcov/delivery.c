#include "toolchain/gcov/delivery.h"

#include <errno.h>

#include "toolchain/gcov/locked_file.h"
#include "toolchain/gcov/mend.h"
#include "toolchain/gcov/notes.h"

/* How often one file may have to be written anew because a libgcov was writing it too. */
#define MAX_ROUNDS 100

static const struct cause stale = {
	.id = "gcda-stale",
	.is_loss = false,
	.fix = "delete the old .gcda files after a rebuild",
};
static const struct cause outdated = {
	.id = "gcda-newer",
	.is_loss = false,
	.fix = "do not rebuild during a run; the older counts are in the output",
};
static const struct cause damaged = {
	.id = "gcda-damaged",
	.is_loss = true,
	.fix = "delete the file; this run's counts are in the output directory",
};
static const struct cause unwritten = {
	.id = "gcda-unwritten",
	.is_loss = true,
	.fix = "let the run's user write there, or set GCOV_PREFIX; the "
	       "counts are in the output directory",
};
static const struct cause unplaced = {
	.id = "gcda-place-unknown",
	.is_loss = true,
	.fix = "use an absolute GCOV_PREFIX, or link with 'profkeep flags' (--gcc or "
	       "--clang-gcov); the counts are in the output directory",
};

/* A change to one file, as two .gcda images. */
struct gcov_file_change {
	struct buffer added, removed;
};

/* The work on one file. */
struct file_update {
	struct gcov_delivery_options *options;
	size_t object;
	const char *path;
	bool is_partial; /* as in struct gcov_mending */
	struct error error;
};

static void change_deinit(struct gcov_file_change *change)
{
	buffer_deinit(&change->added);
	buffer_deinit(&change->removed);
}

void gcov_correction_deinit(struct gcov_correction *correction)
{
	gcov_total_deinit(&correction->missing);
	gcov_total_deinit(&correction->doubled);
	correction->is_partial = false;
}

int gcov_correction_copy(struct gcov_correction *copy, const struct gcov_correction *correction,
			 const struct gcov_module *module)
{
	if (gcov_total_copy(&copy->missing, &correction->missing, module) < 0 ||
	    gcov_total_copy(&copy->doubled, &correction->doubled, module) < 0) {
		gcov_correction_deinit(copy);
		return -ENOMEM;
	}
	copy->is_partial = correction->is_partial;
	return 0;
}

void gcov_target_deinit(struct gcov_target *target)
{
	for (size_t i = 0; i < target->applied_count; i++)
		change_deinit(&target->applied[i]);
	free(target->applied);
	gcov_place_deinit(&target->place);
}

static int merge(struct file_update *update, struct buffer *image, const struct buffer *other,
		 enum gcda_sign sign)
{
	return gcda_merge(image, other, sign, update->path, &update->error);
}

static bool is_same_image(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (!a->size || !memcmp(a->data, b->data, a->size));
}

/* Whether the object has been rebuilt since the module was linked, and now has this stamp. */
static bool is_superseded_by(const struct gcov_object *object, uint32_t stamp)
{
	_cleanup_(gcov_notes_destroy_p) struct gcov_notes *notes = NULL;

	return stamp != object->stamp && gcov_notes_find(object->path, stamp, &notes) == 0;
}

/* Adds `added` to the file's content. Returns 1 if the file is a newer build's and must be left. */
static int add_to_content(struct file_update *update, struct buffer *content,
			  const struct buffer *added)
{
	const struct gcov_object *object = &update->options->module->objects[update->object];
	struct gcda_reader reader;
	int r = 0;

	if (content->size >= 4 && !memcmp(content->data, "\0\0\0", 4))
		content->size = 0;
	if (content->size)
		r = gcda_reader_init(&reader, update->path, content, &update->error);

	bool superseded = r == 0 && content->size && is_superseded_by(object, reader.header.stamp);

	if (r == 0)
		r = merge(update, content, added, GCDA_ADD);
	if (superseded && (r == -ESTALE || r == -EPROTO)) {
		findings_add(update->options->findings, &outdated, update->path,
			     "%s is of a newer build than %s, and was left alone", update->path,
			     update->options->module->base.path);
		return 1;
	}
	if (r == -ESTALE) {
		findings_add(update->options->findings, &stale, update->path,
			     "%s was of another build, and was replaced", update->path);
		content->size = 0;
		r = merge(update, content, added, GCDA_ADD);
	}
	/* gcov wants the .gcno's stamp, which changes with every rebuild. */
	if (r == 0 && content->size && !superseded)
		gcda_set_stamp(content, object->stamp);
	return r;
}

static struct gcov_mending mending_of(const struct file_update *update)
{
	return (struct gcov_mending){.module = update->options->module,
				     .object = update->object,
				     .adjustments = update->options->adjustments,
				     .is_partial = update->is_partial};
}

/*
 * Mends `content`. The mending is noted in `change`, as the new content added and the old content
 * removed, so that the next delivery undoes the mending too.
 */
static int mend(struct file_update *update, struct buffer *content, struct gcov_file_change *change)
{
	_cleanup_(buffer_deinit) struct buffer before = {0};
	struct gcov_mending mending = mending_of(update);

	if (!update->options->mend || !content->size ||
	    !gcov_module_notes(mending.module, mending.object))
		return 0;

	int r = merge(update, &before, content, GCDA_ADD);

	if (r < 0)
		return r;
	r = gcov_mend(&mending, content, &update->error);
	if (r <= 0)
		return r;
	r = merge(update, &change->added, content, GCDA_ADD);
	if (r < 0)
		return r;
	return merge(update, &change->removed, &before, GCDA_ADD);
}

static int copy_change(struct file_update *update, struct gcov_file_change *copy,
		       const struct gcov_file_change *change)
{
	int r = merge(update, &copy->added, &change->added, GCDA_ADD);

	if (r < 0)
		return r;
	return merge(update, &copy->removed, &change->removed, GCDA_ADD);
}

static int undo_change(struct file_update *update, struct buffer *content,
		       const struct gcov_file_change *change)
{
	int r = merge(update, content, &change->removed, GCDA_ADD);

	if (r < 0)
		return r;
	return merge(update, content, &change->added, GCDA_SUBTRACT);
}

/*
 * Makes one attempt to put the change `wanted` into the file in place of `applied`, and updates
 * `applied` to match. Sets `late` to what a libgcov wrote to the old file during the replacement.
 */
static int rewrite(struct file_update *update, const struct gcov_file_change *wanted,
		   struct gcov_file_change *applied, bool mends, struct buffer *late)
{
	_cleanup_(locked_file_deinit) struct locked_file file;
	_cleanup_(buffer_deinit) struct buffer content = {0};
	_cleanup_(change_deinit) struct gcov_file_change made = {0};
	int r = locked_file_init(&file, update->path, &update->options->patience_ns, &content,
				 &update->error);

	if (r < 0)
		return r;
	/* Additions come first, because a subtraction stops at 0. */
	r = add_to_content(update, &content, &wanted->added);
	if (r != 0)
		return MIN(r, 0);
	r = undo_change(update, &content, applied);
	if (r < 0)
		return r;
	r = merge(update, &content, &wanted->removed, GCDA_SUBTRACT);
	if (r < 0)
		return r;
	r = copy_change(update, &made, wanted);
	if (r == 0 && mends)
		r = mend(update, &content, &made);
	if (r < 0)
		return r;
	r = locked_file_replace(&file, &content, &update->error);
	if (r < 0)
		return r;
	change_deinit(applied);
	*applied = TAKE(made, (struct gcov_file_change){0});
	return locked_file_gather(&file, late, &update->error);
}

/* Rewrites the file, and then again for as long as a libgcov has written to the replaced file. */
static int rewrite_until_settled(struct file_update *update, const struct gcov_file_change *wanted,
				 struct gcov_file_change *applied)
{
	_cleanup_(change_deinit) struct gcov_file_change stranded = {0};

	for (int round = 0; round < MAX_ROUNDS; round++) {
		_cleanup_(buffer_deinit) struct buffer late = {0};
		_cleanup_(change_deinit) struct gcov_file_change none = {0};
		int r;

		if (stranded.added.size)
			r = rewrite(update, &stranded, &none, false, &late);
		else
			r = rewrite(update, wanted, applied, true, &late);

		if (r == -EEXIST)
			continue;
		if (r < 0 || !late.size)
			return r;
		buffer_deinit(&stranded.added);
		stranded.added = TAKE(late, (struct buffer){0});
	}
	return error_set(&update->error, -EBUSY, "other processes keep writing %s", update->path);
}

static bool has_adjustments(const struct file_update *update)
{
	const struct gcov_object *object = &update->options->module->objects[update->object];
	struct count_range range = counts_range(
		update->options->adjustments, adjustment_index(object->first_function, 0),
		adjustment_index(object->first_function, 0) +
			((uint64_t)object->function_count << ADJUSTMENT_DETAIL_BITS));

	return range.next != range.end;
}

/*
 * Checks a file that lacks no counts, by a trial merge with zeros. libgcov leaves a damaged file as
 * it is and drops its own counts, so the run must report the damage. Returns 1 for a sound file
 * that needs mending.
 */
static int check_file(struct file_update *update, const struct gcov_total *nothing)
{
	_cleanup_(locked_file_deinit) struct locked_file file;
	_cleanup_(buffer_deinit) struct buffer content = {0}, zeros = {0};
	struct gcov_mending mending = mending_of(update);
	int r = locked_file_init(&file, update->path, &update->options->patience_ns, &content,
				 &update->error);

	if (r < 0 || !content.size)
		return r == -ENOMEM ? r : 0;
	if (gcov_total_encode(nothing, update->options->module, update->object, &zeros) < 0)
		return error_no_memory(&update->error);
	r = merge(update, &content, &zeros, GCDA_ADD);
	if (r < 0)
		return r == -ESTALE ? 0 : r;
	if (!update->options->mend || !has_adjustments(update))
		return 0;
	r = gcov_mend(&mending, &content, &update->error);
	return MIN(r, 1);
}

static int deliver_file(struct file_update *update, const struct gcov_correction *correction,
			struct gcov_file_change *applied)
{
	const struct gcov_module *module = update->options->module;
	_cleanup_(change_deinit) struct gcov_file_change wanted = {0};
	bool doubled = !gcov_total_lacks(&correction->doubled, module, update->object);

	if (gcov_total_encode(&correction->missing, module, update->object, &wanted.added) < 0 ||
	    (doubled &&
	     gcov_total_encode(&correction->doubled, module, update->object, &wanted.removed) < 0))
		return error_no_memory(&update->error);
	if (is_same_image(&wanted.added, &applied->added) &&
	    is_same_image(&wanted.removed, &applied->removed) && !has_adjustments(update))
		return 0;
	return rewrite_until_settled(update, &wanted, applied);
}

/* Returns false after adding a finding for a file that could not be brought up to date. */
static bool deliver_object(struct gcov_delivery_options *options, struct gcov_target *target,
			   const struct gcov_correction *correction, size_t object)
{
	const struct gcov_module *module = options->module;
	struct gcov_file_change *applied = &target->applied[object];
	struct file_update update = {.options = options,
				     .object = object,
				     .is_partial =
					     correction->is_partial || options->has_other_places};
	bool needs_writing = applied->added.size ||
			     !gcov_total_lacks(&correction->missing, module, object) ||
			     !gcov_total_lacks(&correction->doubled, module, object);
	_cleanup_free_ char *path = NULL;
	int r = gcov_place_resolve(&target->place, module->objects[object].path, &path,
				   &update.error);

	if (r < 0) {
		if (needs_writing)
			findings_add(options->findings, r == -ENOENT ? &unplaced : &unwritten,
				     module->base.path, "%s", update.error.text);
		return !needs_writing;
	}
	update.path = path;
	r = needs_writing ? 1 : check_file(&update, &(struct gcov_total){0});
	if (r > 0)
		r = deliver_file(&update, correction, applied);
	if (r < 0)
		findings_add(options->findings,
			     r == -EBADMSG || r == -EPROTO ? &damaged : &unwritten, path, "%s",
			     update.error.text);
	return r >= 0;
}

bool gcov_deliver(struct gcov_delivery_options *options, struct gcov_target *target,
		  const struct gcov_correction *correction)
{
	const struct gcov_module *module = options->module;
	bool is_up_to_date = true;

	if (!target->applied)
		target->applied = calloc(module->object_count, sizeof(*target->applied));
	if (!target->applied) {
		findings_add(options->findings, &unwritten, module->base.path, "out of memory");
		return false;
	}
	target->applied_count = module->object_count;
	for (size_t i = 0; i < module->object_count; i++)
		is_up_to_date &= deliver_object(options, target, correction, i);
	return is_up_to_date;
}
