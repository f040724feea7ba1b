#include "toolchain/gcov/tally.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/reach.h"
#include "base/text.h"
#include "runtime/gcov/note.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/gcov/notes.h"

/* When every process has a place of its own, the debts past these bounds are paid at once. */
#define MAX_DEBTS 32
#define MAX_DEBT_BYTES (8 << 20)
#define MIN_DEBTS 2

static const struct cause values_missing = {
	"gcov-values-missing", false,
	"the profile is valid; for these lists too, let the process exit, or have it call "
	"__gcov_dump()"};
static const struct cause needs_correction = {"gcov-needs-correction", false,
					      "add -fprofile-correction beside -fprofile-use"};
static const struct cause still_running = {"gcov-still-running", false,
					   "its counts so far are in the output directory; libgcov "
					   "writes them in place when it exits"};
static const struct cause strayed = {"gcda-in-chroot", false,
				     "the counts are in place too, so delete that file; with "
				     "'profkeep flags --gcc' there is none"};

DEFINE_CLEANUP(struct tally *, gcov_tally_destroy)

/* What the runtime said; all empty for a module that is not linked with it. */
struct note {
	struct gcov_note_header header;
	struct cursor environment, sites;
};

int gcov_tally_create(struct module *module, bool mend, struct tally **out, struct error *error)
{
	struct gcov_tally *tally = calloc(1, sizeof(*tally));

	if (!tally || gcov_total_prepare(&tally->counted, GCOV_MODULE(module)) < 0) {
		free(tally);
		return error_no_memory(error);
	}
	tally->base.module = module;
	tally->mend = mend;
	*out = &tally->base;
	return 0;
}

static void drop_debt(struct gcov_tally *tally, struct gcov_debt *debt)
{
	DL_DELETE(tally->debts, debt);
	tally->debt_count--;
	gcov_debt_destroy(debt);
}

void gcov_tally_destroy(struct tally *base)
{
	struct gcov_tally *tally = GCOV_TALLY(base);

	GCOV_MODULE(base->module)->clone_count -= tally->is_clone;
	while (tally->debts)
		drop_debt(tally, tally->debts);
	gcov_total_deinit(&tally->counted);
	gcov_place_deinit(&tally->place);
	free(tally->changes.items);
	free(tally);
}

static struct gcov_debt *create_debt(struct gcov_tally *tally, const struct gcov_place *place)
{
	_cleanup_(gcov_debt_destroy_p) struct gcov_debt *debt = calloc(1, sizeof(*debt));

	if (!debt || gcov_place_copy(&debt->place, place) < 0)
		return NULL;
	DL_PREPEND(tally->debts, debt);
	tally->debt_count++;
	return TAKE_PTR(debt);
}

int gcov_tally_clone(const struct tally *base, struct tally **out, struct error *error)
{
	const struct gcov_tally *tally = GCOV_TALLY(base);
	struct gcov_module *module = GCOV_MODULE(base->module);
	_cleanup_(gcov_tally_destroy_p) struct tally *made = NULL;
	int r = gcov_tally_create(base->module, tally->mend, &made, error);

	if (r < 0)
		return r;

	struct gcov_tally *clone = GCOV_TALLY(made);

	clone->is_clone = true;
	module->clone_count++;
	clone->cut_short = tally->cut_short;
	clone->any_exit = tally->any_exit;
	clone->any_count = tally->any_count;
	if (gcov_total_copy(&clone->counted, &tally->counted, module) < 0)
		return error_no_memory(error);
	for (const struct gcov_debt *debt = tally->debts; debt; debt = debt->next) {
		struct gcov_debt *copy = create_debt(clone, &debt->place);

		if (!copy || gcov_total_copy(&copy->owed, &debt->owed, module) < 0 ||
		    gcov_total_copy(&copy->doubled, &debt->doubled, module) < 0)
			return error_no_memory(error);
		copy->cut_short = debt->cut_short;
	}
	*out = TAKE_PTR(made);
	return 0;
}

/*
 * Pays the debts that were used longest ago. That also takes out of the files what a clone
 * delivered for live processes, which is right: they are added again, to a new debt.
 *
 * A clone has copies of these debts, and would deliver them a second time once their receipts were
 * gone. So nothing is paid while there is one.
 */
static void make_room(struct gcov_tally *tally, struct findings *findings)
{
	struct gcov_module *module = GCOV_MODULE(tally->base.module);
	size_t fitting = MAX_DEBT_BYTES / (module->base.counter_count * 8);
	/* What goes wrong there is not the doing of the process at hand. */
	int pid = TAKE(findings->pid, 0);

	while (!module->clone_count && tally->debts &&
	       tally->debt_count >= MAX(MIN_DEBTS, MIN(MAX_DEBTS, fitting))) {
		struct gcov_delivery delivery = {module, tally->mend, findings,
						 GCOV_DELIVERY_PATIENCE_NS / 10};
		struct gcov_debt *oldest = tally->debts->prev;

		gcov_deliver(&delivery, oldest);
		gcov_forget_receipts(module, &oldest->place);
		drop_debt(tally, oldest);
	}
	findings->pid = pid;
}

/* The debt to tally->place. */
static struct gcov_debt *get_debt(struct gcov_tally *tally, struct findings *findings)
{
	for (struct gcov_debt *debt = tally->debts; debt; debt = debt->next) {
		if (gcov_place_equals(&debt->place, &tally->place)) {
			DL_DELETE(tally->debts, debt);
			DL_PREPEND(tally->debts, debt);
			return debt;
		}
	}
	make_room(tally, findings);
	return create_debt(tally, &tally->place);
}

/* Whether libgcov has written counts that were accounted for already, such as a child's parent's.
 */
static bool has_doubled(const struct sample *sample)
{
	return sample->fate == SAMPLE_STOCK_WRITES && sample->before && sample->before->count &&
	       !sample->is_delivered_elsewhere;
}

/* Moves the place to the file that libgcov opened: the process may have changed its variables. */
static int follow_stock_path(struct gcov_place *place, const struct sample *sample,
			     const char *directory)
{
	_cleanup_free_ char *expected = NULL;
	struct error ignored;

	if (*sample->stock_path != '/' && *directory != '/')
		return 0;

	_cleanup_free_ char *actual = *sample->stock_path == '/'
					      ? strdup(sample->stock_path)
					      : text_format("%s/%s", directory, sample->stock_path);
	int r = actual ? gcov_place_name(place, sample->part->path, &expected, &ignored) : -ENOMEM;

	if (r == -ENOMEM)
		return r;
	return r == 0 && !strcmp(expected, actual) ? 0 : gcov_place_set_beside(place, actual);
}

/* Whether the agent finds the folder that libgcov wrote in by the same path. */
static bool is_same_folder(const struct gcov_place *place, const struct sample *sample)
{
	_cleanup_free_ char *path = NULL;
	struct error ignored;
	struct stat status;

	return gcov_place_resolve(place, sample->part->path, &path, &ignored) == 0 &&
	       stat(dirname(path), &status) == 0 && status.st_ino == sample->stock_directory_inode;
}

/* A program that was built in a container has its .gcno files under that container's paths. */
static void seek_notes(struct gcov_module *module, const struct mounts *mounts)
{
	for (size_t i = 0; i < module->object_count; i++) {
		struct gcov_object *object = &module->objects[i];
		_cleanup_free_ char *path = NULL;

		if (*object->path == '/' && !gcov_module_notes(module, i) &&
		    reach_path(mounts, object->path, &path) == 0 && text_ends_with(path, ".gcda"))
			gcov_notes_find(path, object->stamp, &object->notes);
	}
}

/* The sample's working directory is from the top of its namespace; this is from its own root. */
static const char *own_directory(const struct sample *sample)
{
	if (!sample->directory || !*sample->directory || !sample->mounts ||
	    !sample->mounts->root_path)
		return sample->directory;

	const char *rest = mounts_path_below(sample->directory, sample->mounts->root_path);

	if (!rest)
		return "";
	return *rest ? rest : "/";
}

/*
 * Sets tally->place. Returns 1 when libgcov wrote under a root or a mount that the program did not
 * start with, so that the usual file lacks the counts all the same; otherwise 0, or -ENOMEM.
 */
static int find_place(struct gcov_tally *tally, const struct sample *sample,
		      const struct note *note, int pid)
{
	struct gcov_place *place = &tally->place;
	bool is_written = sample->stock_path && sample->part;
	const char *directory = own_directory(sample);
	_cleanup_free_ char *path = NULL;
	struct error ignored;
	int r = gcov_place_set(place, GCOV_MODULE(tally->base.module), note->environment,
			       sample->variables, directory, (int)note->header.pid ?: pid);

	if (sample->mounts && sample->mounts != place->mounts)
		seek_notes(GCOV_MODULE(tally->base.module), sample->mounts);
	if (!sample->mounts && sample->started_in_other_mounts)
		gcov_place_set_mounts(place, &mounts_unknown);
	else
		gcov_place_set_mounts(place, sample->mounts);
	if (r == 0 && is_written && (sample->has_changed_mounts || has_doubled(sample)))
		r = follow_stock_path(place, sample, directory);
	if (r < 0 || !is_written || !sample->has_changed_mounts || is_same_folder(place, sample))
		return r;
	/* Where the agent cannot reach the usual file, libgcov's own is the only one. */
	return gcov_place_resolve(place, sample->part->path, &path, &ignored) == 0;
}

/* The program can write over its note, so one that makes no sense is taken for none. */
static struct note read_note(const struct sample *sample)
{
	struct note note = {.sites = cursor_make("a note", sample->note, sample->note_size)};

	cursor_copy(&note.sites, &note.header, sizeof(note.header));
	note.environment = cursor_slice(&note.sites, note.header.environment_bytes);
	if (note.sites.failed || note.header.version != GCOV_NOTE_VERSION ||
	    note.header.environment_bytes > GCOV_MAX_ENVIRONMENT_BYTES)
		return (struct note){0};
	return note;
}

/* libgcov counts a run when a process first writes a file. */
static bool is_new_run(const struct sample *sample, const struct note *note, bool has_changes)
{
	if (note->header.version)
		return !(note->header.flags & GCOV_NOTE_RUN_COUNTED);
	if (sample->before && sample->before->count && sample->before != sample->inherited)
		return false;
	return has_changes || sample->fate == SAMPLE_STOCK_WRITES;
}

static int add_lists(struct gcov_total *total, const struct gcov_module *module,
		     const struct sample *sample, struct cursor sites)
{
	while (cursor_left(&sites)) {
		uint64_t address = cursor_u64(&sites) - sample->bias;
		const struct gcov_array *array = gcov_module_array_at(module, address);
		struct gcov_values values;

		gcov_values_read(&values, &sites);
		if (sites.failed || !array || array->rule != GCOV_VALUES ||
		    (address - array->address) % (8UL * GCOV_SITE_WORDS))
			continue;
		if (gcov_total_add_list(total,
					array->first_counter + (address - array->address) / 8,
					&values) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_to(struct gcov_total *total, const struct gcov_tally *tally,
		  const struct sample *sample, const struct note *note)
{
	const struct gcov_module *module = GCOV_MODULE(tally->base.module);

	gcov_total_add(total, &tally->changes);
	if (is_new_run(sample, note, tally->changes.count))
		gcov_total_add_run(total, module,
				   sample->part ? sample->part - module->base.parts
						: GCOV_ALL_OBJECTS,
				   tally->changes.highest_arc);
	return add_lists(total, module, sample, note->sites);
}

static int list_arcs(const struct gcov_changes *changes, struct counts *added)
{
	added->count = 0;
	if (ARRAY_RESERVE(added->items, added->capacity, changes->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].kind == GCOV_ARCS)
			added->items[added->count++] =
				(struct count){changes->items[i].counter, changes->items[i].value};
	return 0;
}

static bool lacks_values(const struct gcov_tally *tally, const struct sample *sample,
			 const struct note *note)
{
	unsigned kinds = GCOV_MODULE(tally->base.module)->kinds;

	if (note->header.version)
		return (kinds & (1U << GCOV_TOP_VALUES | 1U << GCOV_INDIRECT_CALLS)) &&
		       (sample->cut_short || !(note->header.flags & GCOV_NOTE_HAS_VALUES));
	for (size_t i = 0; i < tally->changes.count; i++)
		if (tally->changes.items[i].rule == GCOV_VALUES)
			return true;
	return false;
}

static void report(const struct gcov_tally *tally, const struct sample *sample,
		   const struct note *note, struct findings *findings)
{
	const struct gcov_module *module = GCOV_MODULE(tally->base.module);

	if (sample->fate == SAMPLE_STOCK_MAY_WRITE)
		findings_add(findings, &still_running, module->base.path,
			     "a process is still running, and libgcov has yet to write its counts");
	/* Only -fprofile-generate times functions; --coverage alone feeds no optimizer. */
	if (sample->fate != SAMPLE_OURS || !(module->kinds & 1U << GCOV_FIRST_RUN) ||
	    !tally->changes.count)
		return;

	bool lacking = lacks_values(tally, sample, note);

	if (sample->cut_short || lacking)
		findings_add(findings, &needs_correction, module->base.path,
			     "a process ended before its profile was consistent");
	if (lacking)
		findings_add(findings, &values_missing, module->base.path,
			     "the commonest values and indirect-call targets of a process are "
			     "missing, since libgcov keeps them in its own memory");
}

static int add_doubled(struct gcov_tally *tally, const struct sample *sample,
		       struct gcov_debt *debt)
{
	const struct gcov_module *module = GCOV_MODULE(tally->base.module);

	if (!has_doubled(sample))
		return 0;
	if (gcov_changes_find(&tally->changes, module, sample->before, NULL) < 0 ||
	    gcov_total_prepare(&debt->doubled, module) < 0)
		return -ENOMEM;
	gcov_total_add(&debt->doubled, &tally->changes);
	return 0;
}

int gcov_tally_add(struct tally *base, const struct sample *sample, struct counts *added,
		   struct findings *findings, struct error *error)
{
	struct gcov_tally *tally = GCOV_TALLY(base);
	const struct gcov_module *module = GCOV_MODULE(base->module);
	struct note note = read_note(sample);
	int placed = find_place(tally, sample, &note, findings->pid);
	struct gcov_debt *debt = placed < 0 ? NULL : get_debt(tally, findings);

	if (!debt || gcov_changes_find(&tally->changes, module, sample->now, sample->before) < 0 ||
	    list_arcs(&tally->changes, added) < 0)
		return error_no_memory(error);

	bool is_astray = placed > 0;
	bool is_owed = !sample->is_delivered_elsewhere &&
		       (is_astray || (sample->fate == SAMPLE_OURS &&
				      (tally->changes.count || note.header.version)));

	if (is_astray)
		findings_add(findings, &strayed, module->base.path,
			     "libgcov wrote %s under another root or mount", sample->stock_path);
	if (is_owed && gcov_total_prepare(&debt->owed, module) < 0)
		return error_no_memory(error);
	if (add_to(&tally->counted, tally, sample, &note) < 0 ||
	    (is_owed && add_to(&debt->owed, tally, sample, &note) < 0))
		return error_no_memory(error);
	tally->cut_short |= sample->cut_short;
	tally->any_exit |= !sample->cut_short && !sample->forked && !sample->before;
	tally->any_count |= added->count != 0;
	debt->cut_short |= sample->cut_short && is_owed;
	report(tally, sample, &note, findings);
	return !is_astray && add_doubled(tally, sample, debt) < 0 ? error_no_memory(error) : 0;
}

int gcov_tally_add_counts(struct tally *base, const struct counts *counts, struct error *error)
{
	struct gcov_tally *tally = GCOV_TALLY(base);
	const struct gcov_module *module = GCOV_MODULE(base->module);
	uint64_t highest = 0;

	for (size_t i = 0; i < counts->count; i++) {
		const struct gcov_array *array =
			gcov_module_array_of(module, counts->items[i].index);

		if (!array || array->kind != GCOV_ARCS)
			return error_set(error, -EBADMSG, "the counts are not those of %s",
					 module->base.path);
	}
	for (size_t i = 0; i < counts->count; i++) {
		tally->counted.counters[counts->items[i].index] += counts->items[i].value;
		highest = MAX(highest, counts->items[i].value);
	}
	gcov_total_add_run(&tally->counted, module, GCOV_ALL_OBJECTS, highest);
	return 0;
}
