#include "who/probe.h"

#define MAX_ANSWERS 1024
#define FEW_FUNCTIONS 32

struct remembered_answer {
	bool is_reached;
	UT_hash_handle hh;
	struct count counts[];
};

void probe_deinit(struct probe *probe)
{
	HASH_DESTROY(probe->answers, free);
	function_set_deinit(&probe->functions);
	free(probe->wanted);
	free(probe->stretches);
	function_set_deinit(&probe->folded);
	counts_deinit(&probe->share.counts);
	function_set_deinit(&probe->share.functions);
}

static struct line_range lines_of(const struct stretch *stretch)
{
	return (struct line_range){stretch->first_line, stretch->last_line};
}

int probe_add_stretch(struct probe *probe, const struct stretch *stretch)
{
	struct function_set *set = &probe->functions;

	if (!line_range_overlaps(probe->scope, lines_of(stretch)))
		return 0;
	if (probe->is_function) {
		if (ARRAY_RESERVE(probe->stretches, probe->stretch_capacity,
				  probe->stretch_count + 1) < 0)
			return -ENOMEM;
		probe->stretches[probe->stretch_count++] = *stretch;
	}
	if (set->count && set->items[set->count - 1] == stretch->function)
		return 0;
	return function_set_add(set, stretch->function);
}

/*
 * Adds to `folded` each function that starts where the scope's code does, and lacks `lines` which
 * another such function has. A lambda starts further down, so it is neither.
 */
static int find_folded(struct probe *probe, struct line_range lines)
{
	_cleanup_(function_set_deinit) struct function_set copies = {0};
	_cleanup_(function_set_deinit) struct function_set having = {0};
	uint32_t start = UINT32_MAX;
	bool is_in_a_copy = false;

	for (size_t i = 0; i < probe->stretch_count; i++)
		start = MIN(start, probe->stretches[i].first_line);
	for (size_t i = 0; i < probe->stretch_count; i++) {
		const struct stretch *stretch = &probe->stretches[i];

		if ((stretch->first_line == start &&
		     function_set_add(&copies, stretch->function) < 0) ||
		    (line_range_overlaps(lines, lines_of(stretch)) &&
		     function_set_add(&having, stretch->function) < 0))
			return -ENOMEM;
	}
	function_set_sort(&having);
	for (size_t i = 0; i < copies.count; i++)
		is_in_a_copy |= function_set_has(&having, copies.items[i]);
	for (size_t i = 0; is_in_a_copy && i < copies.count; i++)
		if (!function_set_has(&having, copies.items[i]) &&
		    function_set_add(&probe->folded, copies.items[i]) < 0)
			return -ENOMEM;
	function_set_sort(&probe->folded);
	return 0;
}

/* Whether the last reading has one of `lines`, with at least this count. */
static bool has_line(const struct probe *probe, const struct line_reader *reader,
		     struct line_range lines, uint64_t least)
{
	for (size_t i = 0; i < reader->line_count; i++) {
		const struct read_line *read = &reader->lines[i];

		if (read->count >= least && read->file == probe->file &&
		    line_range_has(lines, read->line))
			return true;
	}
	return false;
}

/* Whether one of the functions with code in the scope is defined elsewhere, by the last reading. */
static bool is_inlined(const struct probe *probe, const struct line_reader *reader)
{
	for (size_t i = 0; i < reader->function_count; i++)
		if (reader->functions[i].file != probe->file ||
		    !line_range_overlaps(reader->functions[i].lines, probe->scope))
			return true;
	return false;
}

static int add_spot(struct probe *probe, const struct line_reader *reader, struct spot *spot)
{
	struct wanted_lines wanted = {.lines = spot->scope, .spot = spot};
	size_t choice = 0;

	spot->has_code = true;
	spot->is_inlined |= spot->is_needed && is_inlined(probe, reader);
	while (choice < spot->choice_count && !has_line(probe, reader, spot->choices[choice], 0))
		choice++;
	if (choice < spot->choice_count)
		wanted.lines = spot->choices[choice];
	else if (!spot->is_needed)
		return 0;
	if (ARRAY_RESERVE(probe->wanted, probe->wanted_capacity, probe->wanted_count + 1) < 0)
		return -ENOMEM;
	probe->wanted[probe->wanted_count++] = wanted;
	probe->wants_all |= choice == spot->choice_count;
	return spot->is_needed ? find_folded(probe, wanted.lines) : 0;
}

int probe_prepare(struct probe *probe, struct line_reader *reader, struct error *error)
{
	const struct spots *spots = &probe->file->spots;

	function_set_sort(&probe->functions);
	if (!probe->functions.count)
		return 0;

	/* An evaluation with no counts shows which lines are code. */
	int r = line_reader_read_label(
		reader, &(struct label_counts){&(struct counts){0}, &probe->functions}, error);

	if (r < 0 || !has_line(probe, reader, probe->scope, 0))
		return r;
	for (size_t i = 0; i < spots->count; i++)
		if (!memcmp(&spots->items[i].scope, &probe->scope, sizeof(probe->scope)) &&
		    add_spot(probe, reader, &spots->items[i]) < 0)
			return error_no_memory(error);
	return 0;
}

/*
 * Leaving out the functions without counts saves time, but a lambda's lines then show the count of
 * the function around it. That makes no difference to a whole file, and for a change it only names
 * a label too many.
 */
static const struct function_set *choose_functions(const struct probe *probe,
						   const struct line_reader *reader,
						   const struct probe_share *share)
{
	if (probe->scope.last == ALL_LINES.last ||
	    (reader->question->is_cautious && probe->functions.count > FEW_FUNCTIONS))
		return &share->functions;
	return &probe->functions;
}

static int evaluate(const struct probe *probe, struct line_reader *reader,
		    const struct probe_share *share, struct error *error)
{
	struct label_counts label = {&share->counts, choose_functions(probe, reader, share)};
	int r = line_reader_read_label(reader, &label, error);

	if (r < 0)
		return r;
	/* The label began inside a function, by a mark or a fork. What is derived there is wrong.
	 */
	if (probe->is_function && reader->started_functions < share->functions.count)
		return 1;
	for (size_t i = 0; i < probe->wanted_count; i++)
		if (has_line(probe, reader, probe->wanted[i].lines, 1))
			return 1;
	return 0;
}

/* A failure only costs time later. */
static void remember(struct probe *probe, const struct counts *counts, bool is_reached)
{
	size_t size = counts->count * sizeof(*counts->items);
	struct remembered_answer *answer = calloc(1, sizeof(*answer) + size);

	if (!answer)
		return;
	answer->is_reached = is_reached;
	memcpy(answer->counts, counts->items, size);
	HASH_ADD(hh, probe->answers, counts[0], size, answer);
	if (HASH_ADD_FAILED(answer))
		free(answer);
}

int probe_add_share(struct probe *probe, size_t function, struct count_range counts)
{
	struct counts *all = &probe->share.counts;
	size_t added = counts.end - counts.next;

	if (ARRAY_RESERVE(all->items, all->capacity, all->count + added) < 0)
		return -ENOMEM;
	memcpy(all->items + all->count, counts.next, added * sizeof(*counts.next));
	all->count += added;
	return function_set_add(&probe->share.functions, function);
}

void probe_clear_share(struct probe *probe)
{
	probe->share.counts.count = probe->share.functions.count = 0;
}

int probe_test(struct probe *probe, struct line_reader *reader, bool is_rough, struct error *error)
{
	const struct counts *counts = &probe->share.counts;
	const struct remembered_answer *answer;

	if (probe->wants_all || (probe->is_function && is_rough))
		return 1;
	for (size_t i = 0; i < probe->share.functions.count; i++)
		if (function_set_has(&probe->folded, probe->share.functions.items[i]))
			return 1;
	HASH_FIND(hh, probe->answers, counts->items, counts->count * sizeof(*counts->items),
		  answer);
	if (answer)
		return answer->is_reached;

	function_set_sort(&probe->share.functions);

	int r = evaluate(probe, reader, &probe->share, error);

	if (r >= 0 && HASH_COUNT(probe->answers) < MAX_ANSWERS)
		remember(probe, counts, r);
	return r;
}

void probe_add_surplus(struct probe *probe, const struct line_reader *reader, int sign)
{
	for (size_t i = 0; i < reader->line_count; i++) {
		const struct read_line *read = &reader->lines[i];

		for (size_t j = 0; read->file == probe->file && j < probe->wanted_count; j++)
			if (line_range_has(probe->wanted[j].lines, read->line))
				probe->wanted[j].surplus += sign * read->count;
	}
}
