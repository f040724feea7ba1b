#include "source/kernel/merges.h"

#include <errno.h>

#include "source/kernel/dump_match.h"
#include "source/kernel/resets.h"

static const struct cause counted_during_merge = {
	.id = "counted-during-merge",
	.is_loss = true,
	.fix = "stop threads and timers before the process exits, or link it with 'profkeep flags'",
};

/* What an object's file held after the latest dump, as a checksum from capture_sum_part(). */
struct written_part {
	uint64_t identity; /* a hash of the file's base name and header */
	uint64_t directory_inode;
	uint64_t checksum;
	UT_hash_handle hh;
};

void merges_deinit(struct merges *merges)
{
	HASH_DESTROY(merges->written, free);
}

void open_merges_deinit(struct open_merges *open)
{
	capture_set_deinit(&open->dump);
	capture_set_deinit(&open->merge);
}

static struct written_part *get_written(struct merges *merges, const struct dump *dump)
{
	uint64_t identity = dump->name_hash ^ dump->header[2] ^ (uint64_t)dump->header[3] << 32;
	struct written_part *written;

	HASH_FIND(hh, merges->written, &identity, sizeof(identity), written);
	if (written || !(written = calloc(1, sizeof(*written))))
		return written;
	written->identity = identity;
	HASH_ADD(hh, merges->written, identity, sizeof(identity), written);
	if (HASH_ADD_FAILED(written))
		free(TAKE_PTR(written));
	return written;
}

static void report_race(struct findings *findings, const struct module *module)
{
	findings_add(findings, &counted_during_merge, module->path,
		     "other threads, a signal handler or its own malloc() ran while its runtime "
		     "added a file into its counters, so what they counted then is missing");
}

static void report_unclear(struct findings *findings, const struct module *module, const char *path)
{
	findings_add(findings, module_stock_runtime(module)->dump->unclear_part, module->path,
		     "cannot tell which of its objects %s was opened for", path);
}

/*
 * Reports what the dump of one part leaves in doubt, and remembers what the file now holds. `after`
 * is the module's capture at the end of the dump, or NULL if BPF did not copy the part.
 */
static void check_dump(struct merges *merges, const struct capture_set *set, const char *path,
		       struct dump_match match, const struct capture *after)
{
	struct findings *findings = collection_blame(merges->collection, set->process);
	const struct module *module = match.capture->tracked->module;
	const struct dump *dump = &set->record.dump;
	uint64_t total = after ? capture_sum_part(after, match.part) : 0;
	uint64_t gain = total - capture_sum_part(match.capture, match.part);
	struct written_part *last = dump_has_header(dump) ? get_written(merges, dump) : NULL;
	bool is_files_gain =
		last && last->directory_inode == dump->directory_inode && last->checksum == gain;
	bool may_have_counted = set->record.flags & SNAPSHOT_RACED ||
				match.capture->placement->stock.has_own_allocator;

	if (!after || set->record.moment == MOMENT_DUMP_BEGIN ||
	    (gain && may_have_counted && !is_files_gain))
		report_race(findings, module);
	if (!match.is_certain && (gain || dump_has_header(dump)))
		report_unclear(findings, module, path);
	if (last) {
		last->directory_inode = dump->directory_inode;
		last->checksum = total;
	}
}

/* Whether the stock runtime has written the counts. Reports a write that was cut short. */
static enum sample_fate judge_write(struct findings *findings, const struct capture_set *set,
				    const struct module *module, const char *path)
{
	const struct dump *dump = &set->record.dump;
	const struct stock_runtime *runtime = module_stock_runtime(module);
	bool is_mapped = dump->flags & DUMP_MAPPED;

	if (dump->flags & DUMP_UNMAPPED)
		return SAMPLE_STOCK_WRITES;
	/* A write that fails at the very start of the file changes nothing. */
	if (!is_mapped && (!(dump->flags & DUMP_WRITTEN) || !dump->position))
		return SAMPLE_OURS;
	if (set->record.moment != MOMENT_DUMP_END)
		findings_add(findings, runtime->dump->killed_while_writing, module->path,
			     "the process ended while it was writing %s", path);
	else if (is_mapped || dump->flags & DUMP_WRITE_FAILED)
		findings_add(findings, runtime->dump->write_failed, module->path,
			     "%s could write only a part of %s", runtime->name, path);
	return SAMPLE_STOCK_WRITES;
}

/* Returns `capture`, which may be NULL, if BPF copied all of the part into it; otherwise NULL. */
static const struct capture *covering(const struct capture *capture, int part)
{
	if (!capture)
		return NULL;

	const struct part *span = &capture->tracked->module->parts[part];

	if (span->size && !capture_covers(capture, span->address, span->size))
		return NULL;
	return capture;
}

/* Commits the part as it was when the dump began, and makes its present counters the baseline. */
static int finish_dump(struct merges *merges, struct capture_set *begun,
		       struct instance **instances, struct capture_set *set)
{
	struct findings *findings = collection_blame(merges->collection, set->process);
	struct dump_match match = dump_match_find(begun, set);

	if (!match.capture) {
		const struct capture *suspect = dump_match_suspect(begun, set);

		if (suspect)
			report_unclear(findings, suspect->tracked->module, begun->path);
		return 0;
	}

	const struct module *module = match.capture->tracked->module;
	const struct capture *after = covering(capture_set_find(set, match.capture), match.part);
	struct instance *instance = instance_get(instances, match.capture);

	if (!instance)
		return -ENOMEM;
	if (!covering(match.capture, match.part)) {
		findings_add(findings, &cause_not_copied, module->path,
			     "its counters lie outside what was copied before it had been read");
		return instance_rebase(instance, NULL, match.part, BASELINE_MERGED);
	}
	check_dump(merges, set, begun->path, match, after);
	begun->process = set->process;
	begun->record.dump = set->record.dump;

	struct submission submission = {begun, match.capture, match.part,
					judge_write(findings, set, module, begun->path), false};
	int r = resets_settle_part(instance, match.capture, match.part, findings);

	if (r == 0)
		r = instance_submit(instance, merges->collection, submission);

	/*
	 * A twin is another module's part with the very same counts. If the dump was the twin's,
	 * this part's own dump is still to come, and evens that out.
	 */
	enum baseline_origin origin = match.has_twin ? BASELINE_COMMITTED : BASELINE_MERGED;
	int rebased;

	/* Nothing else needs a snapshot at a closing. */
	if (after && set->record.moment == MOMENT_DUMP_END)
		rebased = instance_take_part(instance, &set->captures[after - set->captures],
					     match.part, origin);
	else
		rebased = instance_rebase(instance, after, match.part, origin);
	return MIN(r, rebased);
}

/*
 * Settles resets as a dump begins. The dump sets libgcov's flag "dumped" again, even if it cannot
 * open its file, and so hides the sign of an earlier reset.
 */
static int begin_dump(struct merges *merges, struct instance **instances,
		      const struct capture_set *set)
{
	struct findings *findings = collection_blame(merges->collection, set->process);
	int r = 0;

	for (size_t i = 0; r == 0 && i < set->count; i++) {
		const struct capture *capture = &set->captures[i];

		if (capture->is_shared || !module_dumps_parts(capture->tracked->module))
			continue;

		struct instance *instance = instance_get(instances, capture);

		r = instance ? resets_settle_dump(instance, set, capture, findings) : -ENOMEM;
	}
	return r;
}

/* The merged file belongs to the module whose counters have changed. */
static int finish_merge(struct merges *merges, struct capture_set *begun,
			struct instance **instances, const struct capture_set *set)
{
	int r = 0;

	begun->process = set->process;
	for (size_t i = 0; r == 0 && i < begun->count; i++) {
		const struct capture *before = &begun->captures[i];
		const struct capture *after = capture_set_find(set, before);
		const struct module *module = before->tracked->module;

		if (module_dumps_parts(module) || !after ||
		    same_words(&before->words, &after->words))
			continue;

		struct findings *findings = collection_blame(merges->collection, set->process);
		struct submission submission = {begun, before, WHOLE_MODULE, SAMPLE_STOCK_WRITES,
						false};
		struct instance *instance = instance_get(instances, before);

		if (!instance)
			return -ENOMEM;
		if (set->record.flags & SNAPSHOT_RACED)
			report_race(findings, module);
		r = resets_settle(instance, begun, before, findings);
		if (r == 0)
			r = instance_submit(instance, merges->collection, submission);

		int rebased = instance_rebase(instance, after, WHOLE_MODULE, BASELINE_MERGED);

		r = MIN(r, rebased);
	}
	return r;
}

static void hold(struct capture_set *held, struct capture_set *set)
{
	capture_set_deinit(held);
	*held = TAKE(*set, (struct capture_set){0});
	held->process = NULL;
}

/*
 * Whether a snapshot ends the dump or the merge that is open. The beginning of another, in another
 * thread, does so too, since BPF follows only one dump and one merge at a time.
 */
static bool ends(const struct snapshot_record *record, enum moment begin, enum moment end)
{
	return record->moment <= MOMENT_EXEC || record->moment == begin || record->moment == end;
}

int merges_follow(struct merges *merges, struct open_merges *open, struct instance **instances,
		  struct capture_set *set)
{
	const struct snapshot_record *record = &set->record;
	int r = 0;

	if (ends(record, MOMENT_DUMP_BEGIN, MOMENT_DUMP_END)) {
		if (record->flags & SNAPSHOT_IN_DUMP && record->dump.id == open->dump.record.serial)
			r = finish_dump(merges, &open->dump, instances, set);
		capture_set_deinit(&open->dump);
	}
	if (ends(record, MOMENT_MERGE_BEGIN, MOMENT_MERGE_END)) {
		if (r == 0 && record->flags & SNAPSHOT_IN_MERGE &&
		    record->merge.id == open->merge.record.serial)
			r = finish_merge(merges, &open->merge, instances, set);
		capture_set_deinit(&open->merge);
	}
	if (r == 0 && record->moment == MOMENT_DUMP_BEGIN)
		r = begin_dump(merges, instances, set);
	if (record->moment == MOMENT_DUMP_BEGIN)
		hold(&open->dump, set);
	else if (record->moment == MOMENT_MERGE_BEGIN)
		hold(&open->merge, set);
	return r;
}

const struct capture *merges_substitute(const struct open_merges *open,
					const struct capture_set *set,
					const struct capture *capture, int *part)
{
	*part = WHOLE_MODULE;
	if (!module_dumps_parts(capture->tracked->module)) {
		if (!(set->record.flags & SNAPSHOT_IN_MERGE))
			return NULL;
		return capture_set_find(&open->merge, capture);
	}
	if (!(set->record.flags & SNAPSHOT_IN_DUMP))
		return NULL;

	struct dump_match match = dump_match_find(&open->dump, set);

	if (!match.capture || match.capture != capture_set_find(&open->dump, capture))
		return NULL;
	*part = match.part;
	return match.capture;
}
