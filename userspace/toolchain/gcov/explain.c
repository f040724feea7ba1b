#include "toolchain/gcov/explain.h"

#include <errno.h>

#include "toolchain/gcov/fit.h"
#include "toolchain/gcov/stops.h"

struct explanation {
	const struct call_site *site;
	/* The site is a call in GCC's code. Nearly all those have fake arcs, and need nothing. */
	bool is_gcc_call;
	struct gcov_residents residents;
	struct gcov_activation activations[DEBUG_MAX_POSITIONS];
	size_t activation_count;
	struct counts *out;
};

static void explanation_deinit(struct explanation *explanation)
{
	gcov_residents_deinit(&explanation->residents);
}

/* The verdict for a site that gets no adjustment, for lack of knowledge. */
static int give_up(const struct explanation *explanation)
{
	return explanation->is_gcc_call ? CALL_ROUGH : CALL_UNKNOWN;
}

/* Counts the blocks that have the activation's line, and those of them that end there in a call. */
static size_t count_blocks(const struct gcov_activation *activation, size_t *call_count)
{
	const struct gcov_resident *resident = activation->resident;
	struct gcov_mention_range range = {0};
	size_t count = 0;

	*call_count = 0;
	if (activation->line)
		range = gcov_line_table_line(&resident->table, activation->line->line);
	GCOV_FOR_EACH_MENTION(mention, range) {
		if (!gcov_is_same_line(mention, activation->line))
			continue;
		count++;
		*call_count += gcov_flow_ends_in_call(&resident->flow, mention->block);
	}
	return count;
}

static bool may_be_in_fake_calls(const struct gcov_fit *fit)
{
	for (size_t i = 0; i < fit->activation_count; i++) {
		size_t call_count;

		if (count_blocks(&fit->activations[i], &call_count) && !call_count)
			return false;
	}
	return true;
}

/*
 * gcov counts a block towards its highest line only. So a call on a lower one, as in the step of a
 * `for`, would not show until it had returned.
 */
static bool is_on_lower_line(const struct gcov_activation *activation, uint32_t block)
{
	struct gcov_mention_range range =
		gcov_line_table_block(&activation->resident->table, block);

	GCOV_FOR_EACH_MENTION(mention, range)
		if (activation->line && mention->source == activation->line->source &&
		    mention->line > activation->line->line)
			return true;
	return false;
}

static int add_adjustments(const struct explanation *explanation, const struct gcov_fit *fit)
{
	const struct gcov_resident *resident = fit->resident;
	int r = 0;

	for (size_t i = 0; r == 0 && i < fit->activation_count; i++) {
		uint32_t block = fit->blocks[i], lines = GCOV_ALL_LINES;

		if (fit->activations[i].line && !fit->activations[i].is_past_line)
			lines = gcov_trail_count_lines(fit->site, &explanation->residents,
						       &fit->activations[i], block);
		if (lines != GCOV_ALL_LINES || !gcov_flow_ends_in_call(&resident->flow, block) ||
		    is_on_lower_line(&fit->activations[i], block))
			r = gcov_adjust_stop(explanation->out, resident->function, block, lines);
	}
	for (size_t i = 0; r == 0 && i < resident->flow.counter_count; i++)
		r = gcov_adjust_counter(explanation->out, resident->function, i,
					gcov_fit_change(fit, i));
	return r;
}

/*
 * Fits again with other lines for the innermost activation. An instruction that an optimizer has
 * moved or added can have the line of any other, so the counters must have their say.
 */
static int try_other_lines(struct gcov_fit *fit, struct gcov_activation *innermost, size_t finished)
{
	const struct gcov_mention *line = innermost->line;
	bool has_conflict = fit->quality == GCOV_FIT_CONFLICT;

	innermost->line = innermost->line_before;
	if (innermost->line) {
		int r = gcov_fit_solve(fit, finished);

		if (r == -ENOMEM || (r == 0 && fit->quality == GCOV_FIT_EQUAL))
			return r;
	}
	innermost->line = has_conflict ? NULL : line;
	return gcov_fit_solve(fit, finished);
}

/* Fits `own`, which are the fit's activations, and may change their lines. As gcov_fit_solve(). */
static int find_fit(const struct explanation *explanation, struct gcov_fit *fit,
		    struct gcov_activation *own)
{
	struct gcov_activation *innermost = &own[fit->activation_count - 1];
	int r = gcov_fit_solve(fit, 0);

	if (r < 0 || fit->quality == GCOV_FIT_EQUAL)
		return r;

	size_t finished = gcov_trail_count_finished(fit->site, &explanation->residents,
						    fit->resident, own, fit->activation_count);

	if (finished)
		r = gcov_fit_solve(fit, finished);
	if (r < 0 || fit->site->is_in_call || !innermost->line)
		return r;
	if (fit->quality == GCOV_FIT_HOISTED || fit->quality == GCOV_FIT_CONFLICT)
		return try_other_lines(fit, innermost, finished);
	return 0;
}

/* Whether the site can only be the very call that ends its block, whatever its line may be. */
static bool is_fake_call(const struct explanation *explanation, const struct gcov_fit *fit)
{
	return explanation->is_gcc_call && !fit->is_in_exec && !fit->trail->has_call_before &&
	       !fit->trail->has_call_after && fit->activation_count == 1 &&
	       gcov_flow_ends_in_call(&fit->resident->flow, fit->blocks[0]);
}

/* Whether a stop's block borders on a counter of which the machine code says too little. */
static bool is_beside_hidden_counter(const struct gcov_fit *fit)
{
	const struct gcov_resident *resident = fit->resident;

	for (size_t i = 0; i < fit->activation_count; i++)
		GCOV_FOR_EACH_ARC(arc, &resident->flow, fit->blocks[i])
			if (arc->counted && resident->traces[arc->counter] == GCOV_TRACE_NONE)
				return true;
	return false;
}

/* The verdict for a fit whose adjustments have been made. */
static enum call_verdict judge_fit(const struct explanation *explanation,
				   const struct gcov_fit *fit, bool has_lines)
{
	/*
	 * The stop is still the best that is known. But the code may keep a loop's counts in a
	 * register, and those have died with the process.
	 */
	if (fit->quality == GCOV_FIT_HELD ||
	    (!fit->site->is_in_call && fit->trail->is_before_vague))
		return CALL_MERGED;
	for (size_t i = 0; !explanation->is_gcc_call && i < fit->activation_count; i++)
		if (fit->activations[i].is_past_line)
			return CALL_MERGED;
	if (!explanation->is_gcc_call && is_beside_hidden_counter(fit))
		return CALL_MERGED;
	return has_lines || is_fake_call(explanation, fit) ? CALL_EXACT : CALL_ROUGH;
}

/* Explains all the activations of one resident together, since they raise the same counters. */
static int explain_resident(const struct explanation *explanation,
			    const struct gcov_resident *resident)
{
	const struct call_site *site = explanation->site;
	struct gcov_activation own[DEBUG_MAX_POSITIONS];
	_cleanup_(gcov_trail_deinit) struct gcov_trail trail = {0};
	_cleanup_(gcov_fit_deinit) struct gcov_fit fit = {
		.site = site,
		.resident = resident,
		.trail = &trail,
		.activations = own,
		.is_in_exec = explanation->residents.is_in_exec};
	bool has_lines = true;

	for (size_t i = 0; i < explanation->activation_count; i++) {
		if (explanation->activations[i].resident == resident) {
			own[fit.activation_count++] = explanation->activations[i];
			has_lines &= explanation->activations[i].line != NULL;
		}
	}
	if (!fit.activation_count)
		return CALL_EXACT;
	if (gcov_trail_init(&trail, site, resident) < 0)
		return -ENOMEM;

	int r = find_fit(explanation, &fit, own);

	if (r < 0)
		return r == -ENOMEM ? r : give_up(explanation);
	/* No counter moves across a call that has a fake arc, so it is the trail that misleads. */
	if (fit.quality != GCOV_FIT_EQUAL && explanation->is_gcc_call && may_be_in_fake_calls(&fit))
		return CALL_EXACT;
	if (fit.quality == GCOV_FIT_CONFLICT)
		return CALL_UNKNOWN;

	size_t mark = explanation->out->count;

	r = add_adjustments(explanation, &fit);
	if (r == -E2BIG) {
		explanation->out->count = mark;
		return CALL_UNKNOWN;
	}
	return r < 0 ? r : (int)judge_fit(explanation, &fit, has_lines);
}

static int explain_without_notes(const struct explanation *explanation)
{
	const struct gcov_resident *resident = &explanation->residents.items[0];
	const struct call_site *site = explanation->site;
	_cleanup_(gcov_trail_deinit) struct gcov_trail trail = {0};
	struct source_position positions[DEBUG_MAX_POSITIONS];

	/* Only the notes could tell the functions apart, or stand in for the line. */
	if (explanation->residents.count > 1 ||
	    !debug_info_find(site->debug, site->address, positions))
		return give_up(explanation);
	if (gcov_trail_init(&trail, site, resident) < 0)
		return -ENOMEM;

	int r = gcov_adjust_loose(explanation->out, resident->function,
				  (struct gcov_loose_stop){.last_counter = trail.last_counter,
							   .line = positions[0].line,
							   .is_in_call = site->is_in_call});

	if (r < 0)
		return r == -E2BIG ? give_up(explanation) : r;
	/* The line is enough for the report to tell whether such a call has a fake arc. */
	return explanation->is_gcc_call ? CALL_EXACT : CALL_ROUGH;
}

static bool has_all_notes(const struct gcov_residents *residents)
{
	for (size_t i = 0; i < residents->count; i++)
		if (!residents->items[i].notes)
			return false;
	return true;
}

/* Returns false if nothing says which of several residents are under way. */
static bool find_activations(struct explanation *explanation)
{
	const struct gcov_residents *residents = &explanation->residents;
	struct gcov_activation *activations = explanation->activations;
	const struct call_site *site = explanation->site;
	struct source_position positions[DEBUG_MAX_POSITIONS];

	explanation->activation_count =
		gcov_residents_locate(residents, site->address, activations);
	for (size_t i = 0; i < explanation->activation_count; i++) {
		struct gcov_activation *activation = &activations[i];

		if (!activation->line) {
			activation->line = gcov_trail_line_before(site, residents, activation);
			activation->is_past_line = site->is_in_call && activation->line;
		}
		activation->line_before = gcov_trail_line_before(site, residents, activation);
	}
	if (explanation->activation_count)
		return true;
	/* A function that is not instrumented can have inlined one that is. */
	if (debug_info_find(site->debug, site->address, positions) && positions[0].function &&
	    positions[0].line)
		return true;
	if (residents->count > 1)
		return false;
	activations[explanation->activation_count++] =
		(struct gcov_activation){.resident = &residents->items[0]};
	return true;
}

int gcov_explain_call(struct module *base, const struct call_site *site, struct counts *out)
{
	struct gcov_module *module = GCOV_MODULE(base);
	_cleanup_(explanation_deinit) struct explanation explanation = {
		.site = site,
		.is_gcc_call = site->is_in_call && !module->format.is_clangs,
		.out = out};
	const struct gcov_residents *residents = &explanation.residents;
	int verdict = CALL_EXACT;

	if (base->lacks_lines)
		return CALL_EXACT;
	if (!site->graph)
		return give_up(&explanation);
	if (gcov_residents_init(&explanation.residents, module, site) < 0)
		return -ENOMEM;
	if (!residents->count)
		return CALL_EXACT;
	if (!site->path || !site->path->count)
		return give_up(&explanation);
	if (!has_all_notes(residents))
		return explain_without_notes(&explanation);
	if (!find_activations(&explanation))
		return give_up(&explanation);
	for (size_t i = 0; i < residents->count; i++) {
		int r = explain_resident(&explanation, &residents->items[i]);

		if (r < 0)
			return r;
		verdict = MAX(verdict, r);
	}
	return verdict;
}
