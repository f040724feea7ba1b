#include "source/stack/walk.h"

void walk_deinit(struct walk *walk)
{
	free(walk->frames);
	*walk = (struct walk){0};
}

static bool is_instrumented(const struct frame *frame)
{
	return frame->binary && !frame->is_uncounted && binary_is_instrumented(frame->binary);
}

void walk_keep_instrumented(struct walk *walk)
{
	size_t kept = 0;

	for (size_t i = 0; i < walk->count; i++)
		if (is_instrumented(&walk->frames[i]))
			walk->frames[kept++] = walk->frames[i];
	walk->count = kept;
}

/* How many of the walk's frames, from the innermost, lie in the part that `other` has seen too. */
static size_t count_within(const struct walk *walk, const struct walk *other)
{
	size_t count = walk->count;
	uint64_t limit = walk->reach;

	if (walks_are_whole(walk, other))
		return count;
	/* What lies above a whole stack is another stack, such as a signal handler's. */
	if (walk->end == WALK_WHOLE && other->reach > walk->reach)
		return 0;
	if (other->end != WALK_WHOLE)
		limit = MIN(limit, other->reach);
	else if (walk->reach > other->reach)
		return 0;
	while (count && (!walk->frames[count - 1].cfa || walk->frames[count - 1].cfa > limit))
		count--;
	return count;
}

int walk_add_frames(const struct walk *walk, size_t count, int64_t sign, struct open_calls *calls)
{
	for (const struct frame *frame = walk->frames; count--; frame++) {
		if (!is_instrumented(frame))
			continue;

		int r = open_calls_add(
			calls, (struct open_call){frame->binary, frame->address, frame->is_in_call,
						  sign, frame->has_selector, frame->selector});

		if (r < 0)
			return r;
	}
	return 0;
}

int walk_add_calls(const struct walk *start, const struct walk *end, struct open_calls *calls)
{
	if (!start)
		return walk_add_frames(end, end->count, 1, calls);

	int r = walk_add_frames(start, count_within(start, end), -1, calls);

	if (r < 0)
		return r;
	return walk_add_frames(end, count_within(end, start), 1, calls);
}

enum unverified_reason walk_reason(const struct walk *walk, enum unverified_reason if_missing)
{
	if (walk->end == WALK_MISSING)
		return if_missing;
	return walk->end == WALK_CUT_SHORT ? UNVERIFIED_TOO_DEEP : UNVERIFIED_NO_UNWIND_INFO;
}
