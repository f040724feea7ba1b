#include "toolchain/gcov/outcomes.h"

#include <errno.h>
#include <xxhash.h>

#include "base/array.h"
#include "toolchain/mcdc_results.h"

#define MAX_OPERANDS 64 /* a decision's counters have a bit for each */

/* An expression such as `a && b`, under -fcondition-coverage. */
struct gcov_decision {
	uint32_t operand_count; /* 0 when the block has no decision */
	uint64_t covered;	/* a bit for each operand that has decided the result both ways */
};

/* A block's first and last line in the file that defines its function; 0 if it has none. */
struct gcov_block_span {
	uint32_t first, last;
};

static bool is_wanted(const struct gcov_object_lines *lines, enum coverage_kind kind)
{
	return lines->sources.sink->kinds & COVERAGE_BIT(kind);
}

static int append(struct gcov_item_list *list, struct coverage_item item)
{
	if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0)
		return -ENOMEM;
	list->items[list->count++] = item;
	return 0;
}

/* Adds to the two counters from `first` on what other modules showed. 0 or a negative errno. */
static int unite_counters(struct gcov_object_lines *lines,
			  const struct gcov_notes_function *function, size_t first,
			  uint64_t words[2])
{
	const struct gcov_source *home;
	uint64_t code =
		XXH3_64bits_withSeed(&function->identity, sizeof(function->identity), first);
	int r = gcov_sources_get(&lines->sources, function->source, &home);

	if (r < 0 || !home->file)
		return r;
	return mcdc_results_unite(lines->sources.sink, home->file, code, (uint8_t *)words,
				  2 * sizeof(*words));
}

/*
 * A decision has two counters. One has a bit for each operand that decided the result by being
 * true, and the other a bit for each operand that did so by being false.
 */
int gcov_outcomes_read_decisions(struct gcov_object_lines *lines,
				 const struct gcov_notes_function *function,
				 const struct gcov_function_counters *counters)
{
	const struct gcov_notes *notes = lines->sources.notes;
	struct cursor records = gcov_notes_records(notes, function), body;
	size_t block_count = lines->graph.block_count, used = 0;

	if (ARRAY_RESERVE(lines->decisions, lines->decision_capacity, block_count) < 0)
		return -ENOMEM;
	memset(lines->decisions, 0, block_count * sizeof(*lines->decisions));
	if (!counters->has_conditions || !is_wanted(lines, COVERAGE_CONDITION))
		return 0;
	for (uint32_t tag; (tag = gcov_notes_record(notes, &records, &body));) {
		for (; tag == GCOV_TAG_CONDITIONS && cursor_left(&body); used += 2) {
			uint32_t block = cursor_u32(&body), operand_count = cursor_u32(&body);

			if (body.failed || block >= block_count || operand_count > MAX_OPERANDS ||
			    (!counters->is_discarded && used + 2 > counters->conditions.size))
				return -EBADMSG;

			uint64_t words[] = {gcda_word(&counters->conditions, used),
					    gcda_word(&counters->conditions, used + 1)};
			int r = unite_counters(lines, function, used, words);

			if (r < 0)
				return r;
			lines->decisions[block] =
				(struct gcov_decision){operand_count, words[0] & words[1]};
		}
	}
	return 0;
}

int64_t gcov_outcomes_find_spans(struct gcov_object_lines *lines, const struct gcov_source *home)
{
	size_t block_count = lines->graph.block_count;
	uint32_t last_line = 0;

	if (ARRAY_RESERVE(lines->spans, lines->span_capacity, block_count) < 0)
		return -ENOMEM;
	memset(lines->spans, 0, block_count * sizeof(*lines->spans));
	for (size_t i = 0; i < lines->mentions.count; i++) {
		const struct gcov_mention *mention = &lines->mentions.items[i];

		if (mention->source != home || mention->block >= block_count)
			continue;

		struct gcov_block_span *span = &lines->spans[mention->block];

		span->first = span->first ? MIN(span->first, mention->line) : mention->line;
		span->last = MAX(span->last, mention->line);
		last_line = MAX(last_line, mention->line);
	}
	return last_line;
}

/*
 * Appends the branches of a block that is attached to the line at hand. A call that may throw has
 * two, and the one on which it returns means nothing by itself, so it is exceptional too.
 */
static int append_branches(struct gcov_object_lines *lines, uint32_t index, bool is_at_home)
{
	const struct gcov_line_block *block = &lines->graph.blocks[index];

	for (size_t i = 0; block->has_branches && i < block->exit_count; i++) {
		const struct gcov_exit *exit = &block->exits[i];
		struct coverage_item branch = {.is_exceptional = exit->throws || !block->has_choice,
					       .count = MAX(exit->count, 0)};

		if (exit->fake ||
		    (branch.is_exceptional && lines->sources.sink->omits_exception_branches))
			continue;
		if (is_at_home) {
			branch.target_line = lines->spans[exit->to].first;
			branch.target_end_line = lines->spans[exit->to].last;
		}
		if (append(&lines->branches, branch) < 0)
			return -ENOMEM;
	}
	return 0;
}

int gcov_outcomes_append(struct gcov_object_lines *lines, uint32_t index, bool is_at_home)
{
	const struct gcov_decision *decision = &lines->decisions[index];

	if (is_wanted(lines, COVERAGE_BRANCH) && append_branches(lines, index, is_at_home) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < decision->operand_count; i++)
		if (append(&lines->conditions,
			   (struct coverage_item){.count = decision->covered >> i & 1}) < 0)
			return -ENOMEM;
	return 0;
}
