#include "jit/naming/replay.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"

/*
 * The watcher dates a child's inherited code by its own record of the fork, which can be a little
 * older than perf's. This is longer than that gap, and shorter than the reuse of a pid.
 */
#define SAME_FORK_NS (100 * NS_PER_MS)

static void empty_space(struct space *space)
{
	range_table_deinit(&space->areas);
	range_table_deinit(&space->told);
	for (int kind = 0; kind < SOURCE_KINDS; kind++)
		range_table_deinit(&space->live[kind]);
	space->has_generated_code = false;
}

static void destroy_space(struct space *space)
{
	empty_space(space);
	free(space);
}

void replay_deinit(struct replay *replay)
{
	HASH_DESTROY(replay->table, destroy_space);
}

static int report_end(struct replay *replay, struct space *space)
{
	return replay->handle_end ? replay->handle_end(replay->context, space) : 0;
}

static int end_space(struct replay *replay, struct space *space)
{
	int r = report_end(replay, space);

	HASH_DEL(replay->table, space);
	destroy_space(space);
	return r;
}

int replay_end_all(struct replay *replay)
{
	int r = 0;

	for (struct space *space = replay->table; space && r == 0; space = space->hh.next)
		r = report_end(replay, space);
	replay_deinit(replay);
	return r;
}

/* A perf map outlasts an exec, and does not say which of its lines came before that. */
static void take_functions_from(const struct replay *replay, struct space *space, uint64_t time_ns)
{
	for (int kind = 0; kind < SOURCE_KINDS; kind++)
		space->next_function[kind] =
			functions_first(replay->functions, kind, space->pid,
					kind == SOURCE_MAP ? space->birth_ns : time_ns);
}

static struct space *add_space(struct replay *replay, uint32_t pid, uint64_t birth_ns)
{
	struct space *space = malloc(sizeof(*space));

	if (!space)
		return NULL;
	*space = (struct space){.pid = pid, .birth_ns = birth_ns, .thread_count = 1};
	HASH_ADD(hh, replay->table, pid, sizeof(pid), space);
	if (HASH_ADD_FAILED(space)) {
		free(space);
		return NULL;
	}
	take_functions_from(replay, space, birth_ns - MIN(birth_ns, SAME_FORK_NS));
	return space;
}

/* The first name in a child's own map counts from the fork, though its parent had another. */
static bool replaces_inherited(const struct space *space, const struct code_function *mapped)
{
	const struct range *range = range_table_overlap(&space->live[SOURCE_MAP], mapped->address,
							mapped->address + mapped->size);
	const struct code_function *earlier = range ? range->value : NULL;

	return earlier && earlier->pid != mapped->pid && earlier->name_hash != mapped->name_hash;
}

static int catch_up(struct replay *replay, struct space *space, enum source_kind kind,
		    uint64_t time_ns)
{
	size_t *next = &space->next_function[kind];

	for (; *next < replay->functions->count; ++*next) {
		struct code_function *function = &replay->functions->items[*next];

		if (function_kind(function) != kind || function->pid != space->pid ||
		    function->time_ns > time_ns)
			break;
		space->has_generated_code = true;
		if (kind == SOURCE_MAP && replaces_inherited(space, function))
			function->certain_ns = function->seen_ns;
		if (range_table_set(&space->live[kind], function->address,
				    function->address + function->size, function) < 0)
			return -ENOMEM;
	}
	return 0;
}

struct space *replay_find(const struct replay *replay, uint32_t pid)
{
	struct space *space;

	HASH_FIND(hh, replay->table, &pid, sizeof(pid), space);
	return space;
}

struct space *replay_get(struct replay *replay, uint32_t pid, uint64_t time_ns)
{
	struct space *space = replay_find(replay, pid);

	if (!space) {
		const struct perf_task *birth = forks_find(&replay->overview->forks, pid, time_ns);

		space = add_space(replay, pid, birth ? birth->time_ns : 0);
	}
	for (int kind = 0; space && kind < SOURCE_KINDS; kind++)
		if (catch_up(replay, space, kind, time_ns) < 0)
			return NULL;
	return space;
}

static int apply_fork(struct replay *replay, const struct perf_task *task, uint64_t time_ns)
{
	struct space *earlier = replay_find(replay, task->pid);

	if (earlier && end_space(replay, earlier) < 0)
		return -ENOMEM;

	struct space *parent = replay_get(replay, task->parent_pid, time_ns);
	struct space *child = parent ? add_space(replay, task->pid, time_ns) : NULL;

	if (!child || range_table_copy(&child->areas, &parent->areas) < 0)
		return -ENOMEM;
	for (int kind = 0; kind < SOURCE_KINDS; kind++)
		if (range_table_copy(&child->live[kind], &parent->live[kind]) < 0)
			return -ENOMEM;
	child->has_generated_code = parent->has_generated_code;
	memcpy(child->tally.name, parent->tally.name, sizeof(child->tally.name));
	return 0;
}

static int apply_task(struct replay *replay, const struct perf_record *record, uint64_t time_ns)
{
	bool is_made_up = record->header.misc & PERF_DATA_MISC_MADE_UP_FORK;
	struct cursor body = record->body;
	struct perf_task task;

	if (!cursor_copy(&body, &task, sizeof(task)))
		return 0;
	if (record->header.type == PERF_RECORD_FORK && task.pid != task.parent_pid)
		return is_made_up ? 0 : apply_fork(replay, &task, time_ns);

	struct space *space = replay_get(replay, task.pid, time_ns);

	if (!space)
		return -ENOMEM;
	if (record->header.type == PERF_RECORD_FORK)
		space->thread_count++;
	else if (space->thread_count)
		space->thread_count--;
	/* A lost record makes the count wrong, so a space that has names to lose is kept. */
	return space->thread_count || space->has_generated_code ? 0 : end_space(replay, space);
}

static int apply_name(struct replay *replay, const struct perf_record *record, uint64_t time_ns)
{
	struct cursor body = record->body;
	uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
	struct space *space = replay_get(replay, pid, time_ns);

	if (!space)
		return -ENOMEM;
	if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		if (report_end(replay, space) < 0)
			return -ENOMEM;
		empty_space(space);
		take_functions_from(replay, space, time_ns);
		space->tally = (struct process_tally){0};
		space->thread_count = 1;
	}
	if (tid == pid)
		snprintf(space->tally.name, sizeof(space->tally.name), "%s", cursor_string(&body));
	return 0;
}

static int apply_area(struct replay *replay, struct area *area)
{
	struct space *space = replay_get(replay, area->pid, area->time_ns);

	if (!space || range_table_set(&space->areas, area->start, area->end, area) < 0)
		return -ENOMEM;
	if (area->is_executable && area->file->content == CONTENT_OTHER)
		space->has_generated_code = true;
	/* In perf a mapping hides all that it overlaps, even if it was only an mprotect(). */
	return range_table_set(&space->told, area->start, area->end, NULL);
}

int replay_apply(struct replay *replay, const struct perf_record *record, uint64_t time_ns)
{
	struct area *area = overview_area_of(replay->overview, record);

	if (area)
		return apply_area(replay, area);
	if (record->header.type == PERF_RECORD_FORK || record->header.type == PERF_RECORD_EXIT)
		return apply_task(replay, record, time_ns);
	if (record->header.type == PERF_RECORD_COMM)
		return apply_name(replay, record, time_ns);
	return 0;
}

/*
 * No source says when a function is freed. But one that lies in a program's file has been replaced
 * by that program, unless a jitdump shows that the function came later.
 */
static struct code_function *find_live(const struct space *space, enum source_kind kind,
				       uint64_t address, const struct area *area)
{
	struct code_function *function = range_table_get(&space->live[kind], address);

	if (function && area && area->file->content == CONTENT_PROGRAM &&
	    (kind == SOURCE_MAP || function->time_ns < area->time_ns))
		return NULL;
	return function;
}

static bool is_same_function(const struct code_function *a, const struct code_function *b)
{
	return a->address == b->address && a->size == b->size &&
	       (a->name_hash == b->name_hash || a->code_hash == b->code_hash);
}

/* Whether the map has seen the address reused, at a time that a jitdump which was cut short lacks.
 */
static bool map_knows_better(const struct code_function *mapped, const struct code_function *dumped,
			     uint64_t time_ns)
{
	if (mapped->certain_ns <= dumped->time_ns || time_ns <= dumped->origin->last_ns)
		return false;
	/* A runtime may spell one function's name differently in its two files. */
	return mapped->address != dumped->address || mapped->size != dumped->size ||
	       (mapped->time_ns > dumped->time_ns && mapped->name_hash != dumped->name_hash);
}

struct resolution space_resolve(const struct space *space, uint64_t address, uint64_t time_ns)
{
	const struct area *area = range_table_get(&space->areas, address);
	struct code_function *own = find_live(space, SOURCE_DUMP, address, area);
	struct code_function *probed = find_live(space, SOURCE_PROBE, address, area);
	struct code_function *mapped = find_live(space, SOURCE_MAP, address, area);
	struct resolution result = {.area = area, .function = own};

	if (own && probed && is_same_function(own, probed))
		result.twin = probed;
	else if (probed && (!own || probed->time_ns > own->time_ns))
		result.function = probed;
	if (mapped && (!result.function || map_knows_better(mapped, result.function, time_ns)))
		result = (struct resolution){area, mapped, NULL, time_ns < mapped->certain_ns};
	return result;
}
