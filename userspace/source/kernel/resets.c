#include "source/kernel/resets.h"

const struct cause cause_unseen_reset = {
	.id = "unseen-reset",
	.is_loss = true,
	.fix = "link it with 'profkeep flags' (its --help has each compiler's option), which "
	       "keeps the counts at a reset",
};

static const struct cause dumped_earlier = {
	.id = "adopted-dump",
	.is_loss = true,
	.fix = "start the agent before the program",
};

static const struct module *module_of(const struct instance *instance)
{
	return instance->contribution.tracked->module;
}

static const char *runtime_name(const struct instance *instance)
{
	return module_stock_runtime(module_of(instance))->name;
}

#define report(instance, findings, ...)                                                            \
	findings_add(findings, &cause_unseen_reset, module_of(instance)->path, __VA_ARGS__)

static bool is_dumped(const struct capture *capture)
{
	int flags = capture_dump_flags(capture);

	return flags >= 0 && flags & STOCK_IS_DUMPED;
}

/* Whether the module has dumped, and a reset has since cleared the flag "dumped". */
static bool is_undumped(const struct capture *capture)
{
	int flags = capture_dump_flags(capture);

	return flags >= 0 && flags & STOCK_HAS_DUMPED && !(flags & STOCK_IS_DUMPED);
}

/* A counter that is raised only once, and still is not zero, proves that there was no reset. */
static bool has_run_once_count(const struct capture *capture)
{
	uint64_t address = capture->placement->stock.run_once_counter;

	return address && snapshot_read(&capture->words, address, 8);
}

static void check_own_resets(const struct instance *instance, const struct capture *capture,
			     struct findings *findings)
{
	if (capture->placement->stock.can_reset && !has_run_once_count(capture))
		report(instance, findings,
		       "it can reset its counters, which leaves no trace, so counts from before a "
		       "reset may be missing");
}

static void check_exec_race(const struct instance *instance, const struct capture_set *set,
			    struct findings *findings)
{
	if (set->record.flags & SNAPSHOT_RACED_EXEC)
		report(instance, findings,
		       "other threads or a signal handler ran when a failed exec made %s "
		       "reset its counters",
		       runtime_name(instance));
}

static void report_doubt(const struct instance *instance, struct findings *findings)
{
	report(instance, findings,
	       "%s may have reset its counters after a fork or an exec, and nothing shows "
	       "whether it did",
	       runtime_name(instance));
}

static void report_fall(const struct instance *instance, struct findings *findings)
{
	report(instance, findings,
	       "its counters were reset or overwritten, so the counts from before that are "
	       "missing");
}

int resets_at_birth(struct instance *instance, const struct capture *capture,
		    enum fork_effect effect, struct findings *findings)
{
	if (effect == FORK_KEEPS)
		return 0;
	if (capture->placement->stock.has_fork_handlers)
		report(instance, findings,
		       "it has a pthread_atfork() handler, and %s resets whatever that counts "
		       "in a child",
		       runtime_name(instance));
	/*
	 * A module that has dumped may have left the wrapper's list as its destructors ran. So go
	 * by its flag "dumped", which shows whether the reset reached it.
	 */
	if (is_dumped(capture)) {
		instance->expected_reset = RESET_IF_UNDUMPED;
		return 0;
	}
	if (effect == FORK_MAY_RESET) {
		instance->expected_reset = RESET_IN_DOUBT;
		return 0;
	}
	instance->expected_reset = RESET_DONE_BY_FORK;
	return instance_reset(instance, WHOLE_MODULE);
}

void resets_at_early_signal(const struct instance *instance, struct findings *findings)
{
	if (instance->expected_reset != RESET_NOT_EXPECTED)
		report(instance, findings,
		       "a signal handler ran in a child before fork() had returned, and %s "
		       "then reset whatever it had counted",
		       runtime_name(instance));
}

/* If the reset was cut short, each counter is either zero or as it was inherited. */
bool resets_left_nothing(struct instance *instance, const struct capture *capture,
			 enum fork_progress progress, struct findings *findings)
{
	const struct module *module = module_of(instance);
	struct word_range inherited = snapshot_range(&instance->whole.words, 0, INT64_MAX);
	bool has_counts = false;

	if (progress == FORK_FINISHED || instance->expected_reset == RESET_NOT_EXPECTED ||
	    instance->parts)
		return false;
	for (size_t i = 0; i < capture->words.count; i++) {
		const struct word *word = &capture->words.words[i];
		uint64_t at_birth = word_range_advance(&inherited, word->address);

		if (!module->toolchain->word_role(module, word->address).grows)
			continue;
		if (word->value != at_birth)
			return false;
		has_counts = true;
	}
	/* Either the reset was cut short, or the child has done just what its parent did. */
	if (has_counts && progress == FORK_PERHAPS_IN_RESET)
		report_doubt(instance, findings);
	return true;
}

/*
 * The usual way to write profiles now and then is a write followed by a reset. Once a process has
 * been seen to do that, its later writes are taken to go the same way, as the stock tools would
 * take them. This only improves the counts of a run that is incomplete already.
 */
static bool repeats_write_and_reset(const struct instance *instance, const struct capture_set *set)
{
	return set->record.moment == MOMENT_WRITE && instance->resets_after_writing &&
	       instance->whole.origin == BASELINE_COMMITTED;
}

/* Whether some part's file has been added in. A dump that may have been a twin's does not count. */
static bool has_merged_part(struct instance *instance)
{
	for (size_t i = 0; instance->parts && i < module_of(instance)->part_count; i++)
		if (instance_baseline(instance, i)->origin == BASELINE_MERGED)
			return true;
	return false;
}

/* Whether execvp() goes on to the next folder, and so has yet to return to its wrapper. */
static bool is_next_try_of_exec(const struct instance *instance, const struct capture_set *set)
{
	return instance->expected_reset == RESET_IF_EXEC_FAILS &&
	       set->record.moment == MOMENT_EXEC_CALL && set->record.flags & SNAPSHOT_EXEC_FAILED &&
	       set->record.caller == instance->exec_stack;
}

/* An exec that has not returned has succeeded, as a vfork() child's can, or is under way. */
static bool judge_after_exec(struct instance *instance, const struct capture_set *set,
			     const struct capture *capture, struct findings *findings)
{
	enum trend trend = instance_trend(instance, capture, WHOLE_MODULE);

	if (trend == TREND_FELL) {
		check_exec_race(instance, set, findings);
		/* A signal may have cut the reset short. This reports a loss if it looks so. */
		if (set->record.flags & SNAPSHOT_BY_SIGNAL)
			resets_left_nothing(instance, capture, FORK_PERHAPS_IN_RESET, findings);
		return true;
	}
	if (!(set->record.flags & SNAPSHOT_EXEC_FAILED) ||
	    (trend == TREND_SAME && is_next_try_of_exec(instance, set)))
		return false;
	check_exec_race(instance, set, findings);
	if (instance_has_baseline(instance, WHOLE_MODULE))
		report_doubt(instance, findings);
	return false;
}

/* Whether the counters may hold a dump that the agent has not seen. */
static bool may_have_dumped_unseen(const struct instance *instance, const struct capture *capture)
{
	return capture->placement->stock.can_dump ||
	       (is_dumped(capture) && !instance->has_begun_dump);
}

bool resets_judge(struct instance *instance, const struct capture_set *set,
		  const struct capture *capture, struct findings *findings)
{
	check_own_resets(instance, capture, findings);
	if (set->record.flags & SNAPSHOT_ADOPTED && may_have_dumped_unseen(instance, capture))
		findings_add(findings, &dumped_earlier, module_of(instance)->path,
			     "%s %s dumped it before the agent came, which adds the counts of its "
			     "files to its counters",
			     runtime_name(instance), is_dumped(capture) ? "had" : "may have");
	if (capture->has_holes)
		return false;
	if (instance->expected_reset == RESET_IF_EXEC_FAILS)
		return judge_after_exec(instance, set, capture, findings);
	if (instance->expected_reset == RESET_IF_UNDUMPED && is_undumped(capture)) {
		check_exec_race(instance, set, findings);
		return true;
	}

	enum trend trend = instance_trend(instance, capture, WHOLE_MODULE);

	if (instance->expected_reset == RESET_IN_DOUBT) {
		bool has_exec_succeeded = set->record.moment == MOMENT_EXEC &&
					  trend == TREND_SAME &&
					  instance->whole.origin == BASELINE_COMMITTED;

		if (trend != TREND_FELL && !has_exec_succeeded &&
		    instance_has_baseline(instance, WHOLE_MODULE))
			report_doubt(instance, findings);
		return trend == TREND_FELL;
	}

	/*
	 * The flags alone do not show a reset, since a dump that is under way has the same flags.
	 * But during a dump the counters do not rise above their baselines.
	 */
	if (trend == TREND_FELL ||
	    (trend == TREND_ROSE && has_merged_part(instance) && is_undumped(capture))) {
		report_fall(instance, findings);
		return true;
	}
	return repeats_write_and_reset(instance, set);
}

int resets_settle(struct instance *instance, const struct capture_set *set,
		  const struct capture *capture, struct findings *findings)
{
	if (!resets_judge(instance, set, capture, findings))
		return 0;
	instance->expected_reset = RESET_NOT_EXPECTED;
	instance->resets_after_writing |= instance->whole.origin == BASELINE_COMMITTED;
	return instance_reset(instance, WHOLE_MODULE);
}

static bool is_dump_for_exec(const struct capture_set *set, const struct capture *capture)
{
	const struct stock_facts *facts = &capture->placement->stock;

	for (size_t depth = 0; facts->exec_dump_start && depth < STACK_BYTES;
	     depth += facts->pointer_size) {
		uint64_t address = capture_stack_word(capture, set->stack, depth) - capture->bias;

		if (address > facts->exec_dump_start && address < facts->exec_dump_end)
			return true;
	}
	return false;
}

/* BPF copies such a module whole at the first dump after a wrapper may have reset it. */
static int settle_dump_in_place(struct instance *instance, const struct capture_set *set,
				const struct capture *capture, struct findings *findings)
{
	instance->is_dumping_for_exec |= is_dump_for_exec(set, capture);
	if (instance->expected_reset == RESET_NOT_EXPECTED || !capture_is_whole(capture))
		return 0;
	return resets_settle(instance, set, capture, findings);
}

int resets_settle_dump(struct instance *instance, const struct capture_set *set,
		       const struct capture *capture, struct findings *findings)
{
	if (module_dumps_in_place(module_of(instance)))
		return settle_dump_in_place(instance, set, capture, findings);
	instance->has_begun_dump |= !is_dumped(capture);
	if (instance->expected_reset != RESET_IF_UNDUMPED || is_dumped(capture))
		return 0;
	if (!is_undumped(capture))
		report_doubt(instance, findings);
	check_exec_race(instance, set, findings);
	instance->expected_reset = RESET_NOT_EXPECTED;
	return instance_reset(instance, WHOLE_MODULE);
}

/*
 * For a reset that is noticed only during the dump that followed it. The parts that this dump has
 * merged already have baselines from after the reset, and keep them.
 */
static int reset_all_but_merged(struct instance *instance)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < module_of(instance)->part_count; i++)
		if (instance_baseline(instance, i)->origin != BASELINE_MERGED)
			r = instance_reset(instance, i);
	return r;
}

int resets_settle_part(struct instance *instance, const struct capture *capture, int part,
		       struct findings *findings)
{
	const struct module *module = module_of(instance);
	const struct baseline *baseline = instance_baseline(instance, part);
	bool has_fallen = instance_trend(instance, capture, part) == TREND_FELL;

	/* Once a file has been added into the run-once counter, that counter proves nothing. */
	if (!capture->placement->stock.run_once_counter ||
	    module->toolchain->word_role(module, capture->placement->stock.run_once_counter).part ==
		    part)
		check_own_resets(instance, capture, findings);
	if (instance->expected_reset == RESET_IN_DOUBT && has_fallen) {
		instance->expected_reset = RESET_NOT_EXPECTED;
		return reset_all_but_merged(instance);
	}
	if (has_fallen || (!module_dumps_in_place(module) && baseline->origin == BASELINE_MERGED &&
			   instance_has_baseline(instance, part))) {
		report_fall(instance, findings);
		return instance_reset(instance, part);
	}
	if (instance->expected_reset == RESET_IN_DOUBT && instance_has_baseline(instance, part))
		report_doubt(instance, findings);
	return 0;
}

bool resets_expect_after_exec(struct instance *instance, const struct capture_set *set,
			      const struct capture *capture)
{
	if (module_dumps_in_place(module_of(instance))) {
		bool is_wrapped = TAKE(instance->is_dumping_for_exec, false) ||
				  is_next_try_of_exec(instance, set);

		if (is_wrapped)
			instance->expected_reset = RESET_IF_EXEC_FAILS;
		else if (instance->expected_reset == RESET_IF_EXEC_FAILS)
			instance->expected_reset = RESET_NOT_EXPECTED;
		instance->exec_stack = set->record.caller;
		return is_wrapped;
	}
	/*
	 * GCC's exec wrappers dump first, so without the flag "dumped" no wrapper made this call.
	 */
	if (is_dumped(capture))
		instance->expected_reset = RESET_IF_UNDUMPED;
	else if (!capture->placement->stock.dump_flags)
		instance->expected_reset = RESET_IN_DOUBT;
	else
		return false;
	return true;
}
