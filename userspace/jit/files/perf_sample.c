#include "jit/files/perf_sample.h"

/* What older headers lack. */
#define FORMAT_LOST (1 << 4)
#define BRANCH_HARDWARE_INDEX (1 << 17)
#define BRANCH_COUNTERS (1 << 19)

/* perf's numbers, from asm/perf_regs.h. */
enum {
#ifdef __aarch64__
	REGISTER_FRAME = 29,
	REGISTER_LINK = 30,
	REGISTER_STACK = 31,
	REGISTER_COUNTER = 32,
#else
	REGISTER_FRAME = 6,
	REGISTER_LINK = 63, /* there is none */
	REGISTER_STACK = 7,
	REGISTER_COUNTER = 8,
#endif
};

enum stack_method perf_data_stack_method(const struct perf_data *data)
{
	enum stack_method method = STACKS_NONE;

	for (size_t i = 0; i < data->event_count; i++) {
		const struct perf_event_attr *event = &data->events[i];

		if (event->sample_type & PERF_SAMPLE_STACK_USER)
			return STACKS_COPIED;
		if (event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			method = STACKS_BRANCHES;
		else if (event->sample_type & PERF_SAMPLE_CALLCHAIN && method == STACKS_NONE)
			method = STACKS_FRAME_POINTERS;
	}
	return method;
}

/* A record has at most 64 KiB, so the limit on `count` changes nothing but to avoid an overflow. */
static struct cursor take_items(struct cursor *body, uint64_t count, size_t item_size)
{
	return cursor_slice(body, MIN(count, UINT32_MAX) * item_size);
}

/* Steps over a word for each bit that is set. */
static void skip_words(struct cursor *body, uint64_t bits)
{
	take_items(body, __builtin_popcountll(bits), sizeof(uint64_t));
}

static void skip_counts(struct cursor *body, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
	size_t words_each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | FORMAT_LOST));

	skip_words(body,
		   format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	take_items(body, count, words_each * sizeof(uint64_t));
}

static struct cursor take_chain(struct cursor *body)
{
	uint64_t count = cursor_u64(body);

	return take_items(body, count, sizeof(uint64_t));
}

/* The kernel's own addresses come first, and a mark precedes the program's. */
static struct cursor after_user_mark(struct cursor chain)
{
	while (cursor_left(&chain))
		if (cursor_u64(&chain) == (uint64_t)PERF_CONTEXT_USER)
			break;
	return chain;
}

static struct cursor take_branches(struct cursor *body, uint64_t type)
{
	uint64_t count = cursor_u64(body);

	skip_words(body, type & BRANCH_HARDWARE_INDEX);

	struct cursor branches = take_items(body, count, sizeof(struct perf_branch_entry));

	if (type & BRANCH_COUNTERS)
		take_items(body, count, sizeof(uint64_t));
	return branches;
}

/* `values` has a word for each bit of `mask`. */
static uint64_t read_register(struct cursor values, uint64_t mask, unsigned number)
{
	uint64_t bit = 1ULL << number;

	skip_words(&values, mask & (bit - 1));
	return mask & bit ? cursor_u64(&values) : 0;
}

static void take_registers(struct cursor *body, uint64_t mask, struct perf_sample *sample)
{
	if (cursor_u64(body) == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	sample->program_counter = read_register(*body, mask, REGISTER_COUNTER);
	sample->stack_pointer = read_register(*body, mask, REGISTER_STACK);
	sample->frame_pointer = read_register(*body, mask, REGISTER_FRAME);
	sample->link_register = read_register(*body, mask, REGISTER_LINK);
	skip_words(body, mask);
}

/* The room for the copy is followed by the number of bytes that it really has. */
static struct cursor take_stack(struct cursor *body)
{
	uint64_t room_size = cursor_u64(body);
	struct cursor room = cursor_slice(body, room_size);

	return room_size ? cursor_slice(&room, cursor_u64(body)) : room;
}

static void read_fields(const struct perf_event_attr *event, struct cursor body,
			struct perf_sample *sample)
{
	uint64_t type = event->sample_type;

	skip_words(&body, type & PERF_SAMPLE_IDENTIFIER);
	if (type & PERF_SAMPLE_IP)
		sample->ip = cursor_u64(&body);
	cursor_copy(&body, &sample->origin, sizeof(sample->origin));
	skip_words(&body, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				  PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD));
	if (type & PERF_SAMPLE_READ)
		skip_counts(&body, event->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->chain = after_user_mark(take_chain(&body));
	if (type & PERF_SAMPLE_RAW)
		cursor_bytes(&body, cursor_u32(&body));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = take_branches(&body, event->branch_sample_type);
	if (type & PERF_SAMPLE_REGS_USER)
		take_registers(&body, event->sample_regs_user, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		sample->stack = take_stack(&body);
}

bool perf_sample_read(const struct perf_data *data, const struct perf_record *record,
		      struct perf_sample *sample)
{
	struct cursor body = record->body;

	if (record->header.type == PERF_DATA_DEFERRED_CALLERS) {
		cursor_u64(&body); /* names the sample that they belong to */
		*sample = (struct perf_sample){.origin = perf_data_origin(data, record),
					       .chain = take_chain(&body)};
		return true;
	}
	if (record->header.type != PERF_RECORD_SAMPLE)
		return false;
	*sample = (struct perf_sample){0};
	read_fields(perf_data_event_of(data, record), body, sample);
	if ((record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
		sample->ip = 0;
	return true;
}

uint64_t perf_sample_return_address(const struct perf_sample *sample)
{
	struct cursor stack = sample->stack;

	cursor_bytes(&stack, sample->frame_pointer - sample->stack_pointer);
	cursor_u64(&stack); /* the caller's frame pointer */
	return cursor_u64(&stack);
}
