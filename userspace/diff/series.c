/*
 * The first change's new side is the second's old side: call it the middle. Both lists of lines are
 * in the order of the middle, so joining them is a merge.
 */
#include "diff/series.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct joining {
	const struct patch_line *first, *second; /* the next line of each */
	size_t first_left, second_left;
	uint32_t middle; /* the number of the next line there */
	uint32_t numbers[SIDES];
};

static const struct patch_line *take_first(struct joining *joining)
{
	joining->first_left--;
	return joining->first++;
}

static const struct patch_line *take_second(struct joining *joining)
{
	joining->second_left--;
	return joining->second++;
}

/* Returns 1 and sets `out`; 0 for a line that came and went again; or -EBADMSG. */
static int next_line(struct joining *joining, struct patch_line *out)
{
	uint32_t in_first = joining->first_left ? joining->first->numbers[SIDE_NEW] : UINT32_MAX;
	uint32_t in_second = joining->second_left ? joining->second->numbers[SIDE_OLD] : UINT32_MAX;
	uint32_t at = MIN(in_first, in_second);

	joining->numbers[SIDE_OLD] += at - joining->middle;
	joining->numbers[SIDE_NEW] += at - joining->middle;
	joining->middle = at;
	if (in_first == at && joining->first->kind == PATCH_REMOVED) {
		*out = *take_first(joining);
		return 1;
	}
	if (in_second == at && joining->second->kind == PATCH_ADDED) {
		*out = *take_second(joining);
		return 1;
	}
	joining->middle++;
	if (in_first != in_second) {
		*out = in_first == at ? *take_first(joining) : *take_second(joining);
		return 1;
	}

	const struct patch_line *first = take_first(joining), *second = take_second(joining);

	if (digest_of_line(first->text, strlen(first->text)) !=
	    digest_of_line(second->text, strlen(second->text)))
		return -EBADMSG;
	*out = first->kind == PATCH_ADDED ? *first : *second;
	return first->kind != PATCH_ADDED || second->kind != PATCH_REMOVED;
}

int series_join(struct patch_file *first, struct patch_file *second)
{
	_cleanup_(patch_file_deinit) struct patch_file joined = {0};
	struct joining joining = {
		first->lines, second->lines, first->line_count, second->line_count, 1, {1, 1}};

	while (joining.first_left || joining.second_left) {
		struct patch_line line;
		int r = next_line(&joining, &line);

		if (r < 0)
			return r;
		if (r == 0)
			continue;
		patch_line_number(&line, joining.numbers);
		if (patch_file_add_line(&joined, line) < 0)
			return -ENOMEM;
	}
	patch_file_swap_lines(first, &joined);
	/* A file that came and went again keeps a name, so that every file has one. */
	if (first->paths[SIDE_OLD] || second->paths[SIDE_NEW]) {
		free(first->paths[SIDE_NEW]);
		first->paths[SIDE_NEW] = TAKE_PTR(second->paths[SIDE_NEW]);
	} else {
		first->paths[SIDE_OLD] = TAKE_PTR(first->paths[SIDE_NEW]);
	}
	first->is_whole |= second->is_whole;
	first->is_opaque |= second->is_opaque;
	first->is_submodule |= second->is_submodule;
	first->is_cut_short |= second->is_cut_short;
	return patch_file_finish(first, true);
}
