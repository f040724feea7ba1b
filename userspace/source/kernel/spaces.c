#include "source/kernel/spaces.h"

#include <errno.h>

#include "source/kernel/resets.h"

struct space_state {
	uint64_t id;
	struct instance *instances;
	struct open_merges open;
	struct fork_frames frames;
	struct fork_origin origin; /* of the fork that made this address space */
	/* The path of a file whose own counters are not copied, and that can reset the others'. */
	const char *resetter;
	const struct module *unlinked_neighbour; /* a module that `resetter` could reset */
	UT_hash_handle hh;
};

static void space_state_destroy(struct space_state *space)
{
	struct instance *instance, *next;

	LL_FOREACH_SAFE(space->instances, instance, next)
		instance_destroy(instance);
	open_merges_deinit(&space->open);
	free(space);
}

void spaces_init(struct spaces *spaces, struct collection *collection)
{
	*spaces = (struct spaces){.collection = collection,
				  .merges.collection = collection,
				  .sums.collection = collection};
}

void spaces_deinit(struct spaces *spaces)
{
	HASH_DESTROY(spaces->states, space_state_destroy);
	merges_deinit(&spaces->merges);
	sums_deinit(&spaces->sums);
}

static struct space_state *find_space(const struct spaces *spaces, uint64_t id)
{
	struct space_state *space;

	HASH_FIND(hh, spaces->states, &id, sizeof(id), space);
	return space;
}

static struct space_state *get_space(struct spaces *spaces, uint64_t id)
{
	struct space_state *space = find_space(spaces, id);

	if (space || !(space = calloc(1, sizeof(*space))))
		return space;
	space->id = id;
	HASH_ADD(hh, spaces->states, id, sizeof(id), space);
	if (HASH_ADD_FAILED(space))
		free(TAKE_PTR(space));
	return space;
}

static int apply_fork(struct spaces *spaces, struct space_state *parent,
		      const struct capture_set *set)
{
	struct space_state *child = get_space(spaces, set->record.child_space);

	if (!child)
		return -ENOMEM;
	child->origin = fork_origin_find(set, &parent->frames);
	child->frames = parent->frames;
	return 0;
}

/*
 * Reports unlinked modules that another file in the address space can reset. BPF does not track
 * files that are not instrumented, so once the run has seen such a file that can reset, every
 * process is taken to have that file loaded.
 */
static void check_neighbours(const struct spaces *spaces, struct space_state *space,
			     const struct capture_set *set, struct findings *findings)
{
	const struct binary *plain_resetter = spaces->collection->catalog.resetter;

	if (plain_resetter)
		space->resetter = plain_resetter->path;
	for (size_t i = 0; i < set->count; i++) {
		const struct module *module = set->captures[i].tracked->module;

		if (module_dumps_parts(module) && !set->captures[i].is_shared)
			space->unlinked_neighbour = module;
		else if (module_dumps_parts(module) && set->captures[i].placement->stock.can_reset)
			space->resetter = module->path;
	}
	if (space->resetter && space->unlinked_neighbour)
		findings_add(findings, &cause_unseen_reset, space->unlinked_neighbour->path,
			     "%s can reset its counters, which leaves no trace", space->resetter);
}

/* One unlinked module in one snapshot. */
struct step {
	struct collection *collection;
	struct findings *findings;
	struct sums *sums;
	struct space_state *space;
	struct instance *instance;
	const struct capture_set *set;
	struct capture *capture;
};

static int commit(const struct step *step)
{
	return instance_submit(
		step->instance, step->collection,
		(struct submission){step->set, step->capture, WHOLE_MODULE, SAMPLE_OURS, false});
}

static int settle(const struct step *step)
{
	return resets_settle(step->instance, step->set, step->capture, step->findings);
}

/* Commits the counts so far, before a reset can wipe them out, and makes them the baseline. */
static int commit_early(const struct step *step)
{
	int r = commit(step);
	int rebased =
		instance_rebase(step->instance, step->capture, WHOLE_MODULE, BASELINE_COMMITTED);

	return MIN(r, rebased);
}

static int apply_birth(const struct step *step)
{
	int r = instance_rebase(step->instance, step->capture, WHOLE_MODULE, BASELINE_INHERITED);

	step->instance->is_forked = true;
	if (r < 0)
		return r;
	return resets_at_birth(step->instance, step->capture,
			       fork_effect_on(&step->space->origin, step->set, step->capture),
			       step->findings);
}

/* Commits what the module has counted, or leaves that to a sum where BPF has made one. */
static int commit_last(const struct step *step)
{
	static const struct packed nothing;
	const struct baseline *baseline = &step->instance->whole;
	int r = settle(step);

	if (r == 0)
		r = commit(step);
	if (r < 0 || !step->capture->has_sums || !step->capture->is_packed)
		return r;
	return sums_add(step->sums, step->set, step->capture,
			baseline->is_in_memory ? &baseline->bulk : &nothing);
}

/* A child that died in the fork wrapper may be half reset, and then has nothing to commit. */
static int apply_end(const struct step *step)
{
	enum fork_progress progress = fork_progress_at(&step->space->origin, step->set->stack);
	int r = instance_match(step->instance, step->capture, progress != FORK_FINISHED);

	if (r == 0 && !resets_left_nothing(step->instance, step->capture, progress, step->findings))
		r = commit_last(step);
	LL_DELETE(step->space->instances, step->instance);
	instance_destroy(step->instance);
	return r;
}

static int apply_exec_call(const struct step *step)
{
	if (!module_dumps_parts(step->capture->tracked->module))
		return 0;

	int r = settle(step);

	if (r < 0 || !resets_expect_after_exec(step->instance, step->set, step->capture))
		return r;
	return commit_early(step);
}

static int apply_write(const struct step *step)
{
	const struct module *module = step->capture->tracked->module;

	if (module_dumps_parts(module) || !step->capture->placement->stock.can_reset ||
	    !capture_has_address(step->capture, step->set->record.caller))
		return 0;

	int r = settle(step);

	return r < 0 ? r : commit_early(step);
}

static int apply_elsewhere(const struct step *step)
{
	const struct module *module = step->capture->tracked->module;
	const struct stock_merge *merge = module_stock_runtime(module)->merge;

	if (merge)
		findings_add(step->findings, merge->counts_in_file, module->path,
			     "it counts in a file of its own, in continuous mode");
	return 0;
}

/*
 * Reports each inherited module whose snapshot at birth is missing, and marks its baseline as
 * unknown. Otherwise the parent's counts would pass for the child's own.
 */
static void check_births(struct space_state *space, const struct capture_set *set,
			 struct findings *findings)
{
	for (size_t i = 0; i < set->count && set->record.moment != MOMENT_BIRTH; i++) {
		const struct capture *capture = &set->captures[i];

		if (!capture->is_inherited || capture->is_shared)
			continue;

		struct instance *instance = instance_get(&space->instances, capture);

		if (!instance || instance->is_forked)
			continue;
		instance->is_forked = true;
		instance_rebase(instance, NULL, WHOLE_MODULE, BASELINE_INHERITED);
		findings_add(findings, &cause_not_copied, capture->tracked->module->path,
			     "what a forked child had from its parent was not copied");
	}
}

static void check_shared_regions(const struct capture_set *set, struct findings *findings)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->captures[i].is_shared && set->captures[i].has_raced_parent)
			findings_add(findings, &cause_shared_with_child,
				     set->captures[i].tracked->module->path,
				     "a child without a region of its own counted in its parent's, "
				     "where the two may have overwritten each other's counts");
}

static int apply_to_modules(struct spaces *spaces, struct space_state *space,
			    struct capture_set *set)
{
	static int (*const actions[MOMENT_COUNT])(const struct step *) = {
		[MOMENT_EXIT] = apply_end,
		[MOMENT_EXEC] = apply_end,
		[MOMENT_UNMAP] = apply_end,
		[MOMENT_BIRTH] = apply_birth,
		[MOMENT_EXEC_CALL] = apply_exec_call,
		[MOMENT_WRITE] = apply_write,
		[MOMENT_ELSEWHERE] = apply_elsewhere,
	};
	int (*action)(const struct step *) = actions[set->record.moment];
	int result = 0;

	for (size_t i = 0; action && i < set->count; i++) {
		struct capture *capture = &set->captures[i];

		if (capture->is_shared)
			continue;

		struct step step = {
			.sums = &spaces->sums,
			.collection = spaces->collection,
			.findings = collection_blame(spaces->collection, set->process),
			.space = space,
			.instance = instance_get(&space->instances, capture),
			.set = set,
			.capture = capture,
		};

		set->captures[i].lacks_baseline = !step.instance || step.instance->whole.is_unknown;

		int r = step.instance ? action(&step) : -ENOMEM;

		result = MIN(result, r);
	}
	return result;
}

/* Whether following the stock runtime through this moment takes the module's words. */
static bool needs_words(const struct capture *capture, enum moment moment)
{
	if (module_dumps_parts(capture->tracked->module))
		return moment >= MOMENT_EXEC_CALL && moment <= MOMENT_DUMP_END;
	return moment == MOMENT_MERGE_BEGIN || moment == MOMENT_MERGE_END ||
	       (moment == MOMENT_WRITE && capture->placement->stock.can_reset);
}

/* Gives each capture the same form as its baselines: packed or not. */
static int match_forms(struct space_state *space, struct capture_set *set)
{
	int result = 0;

	for (size_t i = 0; i < set->count; i++) {
		struct capture *capture = &set->captures[i];

		if (capture->is_shared)
			continue;

		struct instance *instance = instance_get(&space->instances, capture);
		int r = -ENOMEM;

		if (instance)
			r = instance_match(instance, capture,
					   needs_words(capture, set->record.moment));
		result = MIN(result, r);
	}
	return result;
}

static void read_deferred_facts(const struct spaces *spaces, const struct capture_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (!set->captures[i].is_shared)
			catalog_read_deferred_facts(&spaces->collection->catalog,
						    set->captures[i].binary);
}

static int apply(struct spaces *spaces, struct space_state *space, struct capture_set *set)
{
	if (set->record.moment == MOMENT_FORK)
		return apply_fork(spaces, space, set);

	struct findings *findings = collection_blame(spaces->collection, set->process);

	read_deferred_facts(spaces, set);
	check_births(space, set, findings);
	if (set->record.moment <= MOMENT_UNMAP) {
		check_neighbours(spaces, space, set, findings);
		check_shared_regions(set, findings);
	}

	int matched = match_forms(space, set);
	int r = merges_follow(&spaces->merges, &space->open, &space->instances, set);
	int applied = apply_to_modules(spaces, space, set);

	return MIN(MIN(matched, r), applied);
}

static void report_no_memory(struct findings *findings, const struct process *process)
{
	findings_add(process_blame(findings, process), &cause_out_of_memory, NULL,
		     "cannot keep a snapshot: out of memory");
}

void spaces_apply(struct spaces *spaces, struct capture_set *set)
{
	struct space_state *space = find_space(spaces, set->record.space);
	const struct process *process = set->process;
	uint32_t moment = set->record.moment;

	spaces->changes += set->record.space == spaces->watched && moment != MOMENT_FORK;
	/* Most processes have no instrumented module. */
	if (!space && !set->count)
		return;
	space = get_space(spaces, set->record.space);
	if (!space || apply(spaces, space, set) < 0)
		report_no_memory(&spaces->collection->findings, process);
	if (space && moment <= MOMENT_EXEC) {
		HASH_DEL(spaces->states, space);
		space_state_destroy(space);
	}
}

void spaces_add_written(struct spaces *spaces, const struct written_record *record)
{
	struct space_state *space = find_space(spaces, record->space);

	if (space && space->open.dump.count > 1)
		buffer_bytes(&space->open.dump.written, record->bytes, record->size);
}

void spaces_note_signal(struct spaces *spaces, const struct signal_record *record)
{
	struct collection *collection = spaces->collection;
	struct space_state *space = find_space(spaces, record->space);

	if (!space || fork_progress_at(&space->origin, &record->stack) != FORK_UNFINISHED)
		return;

	struct process *process = tree_find(&collection->tree, record->head.process);

	for (struct instance *instance = space->instances; instance; instance = instance->next)
		resets_at_early_signal(instance, collection_blame(collection, process));
}

static int view_module(struct spaces *spaces, struct space_state *space,
		       const struct capture_set *set, const struct capture *capture)
{
	struct collection *collection = spaces->collection;
	struct instance *instance = instance_get(&space->instances, capture);
	struct submission submission = {set, capture, WHOLE_MODULE, SAMPLE_STOCK_MAY_WRITE, false};
	int part, r = 0;
	const struct capture *held = merges_substitute(&space->open, set, capture, &part);

	if (!instance)
		return -ENOMEM;
	if (held && part == WHOLE_MODULE)
		submission.capture = held;
	submission.is_reset = resets_judge(instance, set, submission.capture,
					   process_blame(&collection->view_findings, set->process));
	if (part == WHOLE_MODULE)
		return instance_submit(instance, collection, submission);
	for (size_t i = 0; r == 0 && i < capture->tracked->module->part_count; i++) {
		submission.part = i;
		submission.capture = submission.part == part ? held : capture;
		r = instance_submit(instance, collection, submission);
	}
	return r;
}

void spaces_view(struct spaces *spaces, struct capture_set *set)
{
	struct findings *findings = &spaces->collection->view_findings;
	struct space_state *space = get_space(spaces, set->record.space);

	read_deferred_facts(spaces, set);
	if (!space || match_forms(space, set) < 0)
		return report_no_memory(findings, set->process);
	check_neighbours(spaces, space, set, process_blame(findings, set->process));
	for (size_t i = 0; i < set->count; i++)
		if (!set->captures[i].is_shared &&
		    view_module(spaces, space, set, &set->captures[i]) < 0)
			report_no_memory(findings, set->process);
}
