#include "report/outline.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define READABLE_ROWS 100

/*
 * The levels of folding, mildest first. outline_init() uses the first level that gives at most
 * READABLE_ROWS rows, or else the last level.
 *
 * `programs` and `commands` limit the rows of siblings that ended in the same way: with more
 * different programs or commands than the limit, they share one row. Index 0 is the limit for
 * processes that succeeded, and index 1 for all others. From `depth` on, rows are pooled.
 */
static const struct strictness {
	size_t programs[2];
	size_t commands[2]; /* of one program */
	size_t depth;
} LEVELS[] = {
	{{SIZE_MAX, SIZE_MAX}, {SIZE_MAX, SIZE_MAX}, 24},
	{{32, SIZE_MAX}, {8, 32}, 16},
	{{16, 32}, {1, 8}, 12},
	{{8, 8}, {1, 1}, 8},
	{{1, 1}, {1, 1}, 3},
};

/* How much two processes have in common. Each value includes the values before it. */
enum likeness {
	SAME_ENDING,
	SAME_PROGRAM,
	SAME_COMMAND,
	SAME_PROCESS
};

struct builder {
	struct outline *outline;
	const struct strictness *strictness; /* NULL when nothing is folded */
	size_t placed;			     /* how much of outline->order is filled */
	/* Rows that are made but not yet in the outline. The top row comes next. */
	struct row *stack;
	size_t height;
	size_t capacity;
};

static int compare_starts(const struct process_record *a, const struct process_record *b)
{
	int order = COMPARE(a->start_ns, b->start_ns);

	return order ? order : COMPARE(a, b);
}

static const char *place_of(const struct process_record *process)
{
	return process->death.text ? process->death.text : "";
}

/* Orders two processes by only the properties that `likeness` covers. */
static int compare_up_to(const struct process_record *a, const struct process_record *b,
			 enum likeness likeness)
{
	int order = strcmp(a->ending, b->ending);

	if (!order && likeness >= SAME_PROGRAM)
		order = strcmp(a->program, b->program);
	if (!order && likeness >= SAME_COMMAND)
		order = strcmp(a->command, b->command);
	if (!order && likeness >= SAME_COMMAND)
		order = strcmp(a->label, b->label);
	if (!order && likeness >= SAME_COMMAND)
		order = strcmp(place_of(a), place_of(b));
	if (!order && likeness == SAME_PROCESS)
		order = compare_starts(a, b);
	return order;
}

static int compare_members(const void *a, const void *b)
{
	return compare_up_to(*(struct process_record *const *)a, *(struct process_record *const *)b,
			     SAME_PROCESS);
}

static int compare_member_starts(const void *a, const void *b)
{
	return compare_starts(*(struct process_record *const *)a,
			      *(struct process_record *const *)b);
}

/* Sorts the latest row first, so that the earliest row ends up on top of the stack. */
static int compare_rows(const void *a, const void *b)
{
	return compare_starts(((const struct row *)b)->members[0],
			      ((const struct row *)a)->members[0]);
}

/* Takes from the front of `rest` the members that are alike, and returns them as a row. */
static struct row take_alike(struct row *rest, enum likeness likeness)
{
	struct row taken = *rest;

	for (taken.count = 1;
	     taken.count < rest->count &&
	     !compare_up_to(rest->members[0], rest->members[taken.count], likeness);)
		taken.count++;
	rest->members += taken.count;
	rest->count -= taken.count;
	return taken;
}

static size_t count_kinds(struct row rest, enum likeness likeness)
{
	size_t kinds = 0;

	for (; rest.count; kinds++)
		take_alike(&rest, likeness);
	return kinds;
}

static int push(struct builder *builder, struct row row)
{
	if (ARRAY_RESERVE(builder->stack, builder->capacity, builder->height + 1) < 0)
		return -ENOMEM;
	qsort(row.members, row.count, sizeof(*row.members), compare_member_starts);
	builder->stack[builder->height++] = row;
	return 0;
}

/* Whether to keep `rest` as one row, because splitting it by `likeness` gives too many rows. */
static bool should_fold(const struct strictness *limits, struct row rest, enum likeness likeness)
{
	bool failed = rest.members[0]->outcome != OUTCOME_SUCCESS;

	if (!limits || likeness == SAME_ENDING)
		return false;
	if (likeness == SAME_PROGRAM)
		return count_kinds(rest, likeness) > limits->programs[failed];
	if (likeness == SAME_COMMAND)
		return count_kinds(rest, likeness) > limits->commands[failed];
	return true;
}

/*
 * Pushes the sorted members of `rest` as one row or several. They are already alike at every level
 * before `likeness`.
 */
static int split(struct builder *builder, struct row rest, enum likeness likeness)
{
	int r = 0;

	if (likeness > SAME_PROCESS || should_fold(builder->strictness, rest, likeness))
		return push(builder, rest);
	while (r == 0 && rest.count)
		r = split(builder, take_alike(&rest, likeness), likeness + 1);
	return r;
}

static void place_siblings(struct builder *builder, const struct process_record *first)
{
	for (; first; first = first->next_sibling)
		builder->outline->order[builder->placed++] = first;
}

/* Pushes rows for the processes in outline->order from index `first` on. */
static int push_placed(struct builder *builder, size_t first, size_t depth)
{
	const struct process_record **order = builder->outline->order;
	bool is_pooled = builder->strictness && depth >= builder->strictness->depth;
	size_t base = builder->height;

	for (size_t i = first; is_pooled && i < builder->placed; i++)
		place_siblings(builder, order[i]->first_child);
	if (first == builder->placed)
		return 0;

	struct row all = {order + first, builder->placed - first, depth, false, is_pooled};

	qsort(all.members, all.count, sizeof(*all.members), compare_members);
	if (split(builder, all, SAME_ENDING) < 0)
		return -ENOMEM;
	qsort(builder->stack + base, builder->height - base, sizeof(*builder->stack), compare_rows);
	builder->stack[base].is_last = true;
	return 0;
}

static int build(struct outline *outline, const struct processes *processes,
		 const struct strictness *strictness)
{
	struct builder builder = {.outline = outline, .strictness = strictness};

	outline->count = 0;
	place_siblings(&builder, processes->first_root);

	int r = push_placed(&builder, 0, 0);

	while (r == 0 && builder.height) {
		struct row row = builder.stack[--builder.height];
		size_t first = builder.placed;

		r = ARRAY_RESERVE(outline->rows, outline->capacity, outline->count + 1);
		if (r < 0)
			break;
		outline->rows[outline->count++] = row;
		for (size_t i = 0; !row.is_pooled && i < row.count; i++)
			place_siblings(&builder, row.members[i]->first_child);
		r = push_placed(&builder, first, row.depth + 1);
	}
	free(builder.stack);
	return r;
}

int outline_init(struct outline *outline, const struct processes *processes, bool fold)
{
	*outline = (struct outline){.order = calloc(processes->count + 1, sizeof(*outline->order))};
	if (!outline->order)
		return -ENOMEM;

	int r = build(outline, processes, fold ? LEVELS : NULL);

	for (size_t i = 1;
	     fold && r == 0 && outline->count > READABLE_ROWS && i < ARRAY_SIZE(LEVELS); i++)
		r = build(outline, processes, &LEVELS[i]);
	return r;
}

void outline_deinit(struct outline *outline)
{
	free(outline->order);
	free(outline->rows);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct figure *)a)->name, ((const struct figure *)b)->name);
}

static int compare_counts(const void *left, const void *right)
{
	const struct figure *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : compare_names(a, b);
}

/* Adds up figures of the same name, and sorts the largest first. Returns how many remain. */
static size_t rank(struct figure *figures, size_t count)
{
	size_t kept = 0;

	qsort(figures, count, sizeof(*figures), compare_names);
	for (size_t i = 0; i < count; i++) {
		if (kept && !compare_names(&figures[kept - 1], &figures[i]))
			figures[kept - 1].count += figures[i].count;
		else
			figures[kept++] = figures[i];
	}
	qsort(figures, kept, sizeof(*figures), compare_counts);
	return kept;
}

/*
 * Counts how often each value of a string field occurs among the members, and ranks the values in
 * `room`. `offset` is the field's offset in struct process_record. Returns the number of values.
 */
static size_t rank_texts(const struct row *row, size_t offset, struct figure *room)
{
	for (size_t i = 0; i < row->count; i++)
		room[i] = (struct figure){*(char **)((char *)row->members[i] + offset), 1};
	return rank(room, row->count);
}

/* Like rank_texts(), for a field that is a struct figures. */
static size_t rank_lists(const struct row *row, size_t offset, struct figure *room)
{
	size_t count = 0;

	for (size_t i = 0; i < row->count; i++) {
		const struct figures *list = (void *)((char *)row->members[i] + offset);

		for (size_t at = 0; at < list->count; at++)
			room[count++] = list->items[at];
	}
	return rank(room, count);
}

static size_t rank_places(const struct row *row, struct figure *room)
{
	size_t count = 0;

	for (size_t i = 0; i < row->count; i++)
		if (row->members[i]->death.text)
			room[count++] = (struct figure){row->members[i]->death.text, 1};
	return rank(room, count);
}

static char *describe_commands(const struct row *row, struct figure *room)
{
	size_t commands = rank_texts(row, offsetof(struct process_record, command), room);

	if (commands == 1)
		return strdup(room->name);

	size_t programs = rank_texts(row, offsetof(struct process_record, program), room);

	if (programs == 1)
		return text_format("%s (%zu commands)", room->name, commands);
	return text_format("%zu programs: %s, %s%s", programs, room[0].name, room[1].name,
			   programs > 2 ? ", ..." : "");
}

int row_totals_init(struct row_totals *totals, const struct row *row)
{
	size_t size = 1;

	*totals = (struct row_totals){0};
	for (size_t i = 0; i < row->count; i++) {
		const struct process_record *process = row->members[i];

		totals->longest_ns = MAX(totals->longest_ns, process->end_ns - process->start_ns);
		totals->cpu_ns += process->cpu_ns;
		totals->peak_bytes = MAX(totals->peak_bytes, process->peak_bytes);
		size += 1 + process->hot.count + process->events.count;
	}

	_cleanup_free_ struct figure *room = calloc(size, sizeof(*room));

	if (!room)
		return -ENOMEM;
	size = rank_lists(row, offsetof(struct process_record, hot), room);
	totals->hot_count = MIN(size, ROW_MAX_HOT);
	memcpy(totals->hot, room, totals->hot_count * sizeof(*room));
	size = rank_lists(row, offsetof(struct process_record, events), room);
	totals->event_count = MIN(size, ROW_MAX_EVENTS);
	qsort(room, size, sizeof(*room), compare_names);
	memcpy(totals->events, room, totals->event_count * sizeof(*room));
	totals->place_count = rank_places(row, room);
	memcpy(totals->places, room, MIN(totals->place_count, ROW_MAX_PLACES) * sizeof(*room));
	size = rank_texts(row, offsetof(struct process_record, label), room);
	totals->label = size == 1 ? strdup(room->name) : text_format("%zu labels", size);
	totals->command = describe_commands(row, room);
	return totals->label && totals->command ? 0 : -ENOMEM;
}

void row_totals_deinit(struct row_totals *totals)
{
	free(totals->command);
	free(totals->label);
}
