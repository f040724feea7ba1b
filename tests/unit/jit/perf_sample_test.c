/* Branch stacks and groups need a PMU, so these samples are put together by hand. */
#include "jit/files/perf_sample.h"

#include "unit.h"

static struct perf_sample read_sample(struct perf_event_attr event, const uint64_t *words,
				      size_t count)
{
	struct perf_data data = {.events = &event, .event_count = 1};
	struct perf_record record = {
		.header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER},
		.body = cursor_make("sample", words, count * sizeof(*words)),
	};
	struct perf_sample sample;

	event.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	assert_true(perf_sample_read(&data, &record, &sample));
	return sample;
}

TEST(each_part_is_found_behind_those_of_varying_size)
{
	struct perf_event_attr event = {
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ |
			       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
			       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
		.branch_sample_type = 1 << 17, /* with a hardware index */
		.sample_regs_user = 3,
	};
	/* clang-format off */
	static const uint64_t words[] = {
		99, 0x1000, 8ULL << 32 | 7, 555, 1,			/* id, ip, tid and pid, time, period */
		2, 0, 0, 0, 0, 0,					/* two counts with their ids */
		4, PERF_CONTEXT_KERNEL, -4096, PERF_CONTEXT_USER, 0x2000,
		12, 0,							/* raw bytes */
		1, 0, 0x3000, 0x4000, 0,				/* one branch */
		PERF_SAMPLE_REGS_ABI_64, 0, 0,
		16, 0x5000, 0x6000, 8,					/* half of the stack is valid */
	};
	/* clang-format on */
	struct perf_sample sample = read_sample(event, words, ARRAY_SIZE(words));

	assert_int_equal(sample.ip, 0x1000);
	assert_int_equal(sample.origin.pid, 7);
	assert_int_equal(sample.origin.time_ns, 555);
	assert_int_equal(cursor_left(&sample.chain), 8);
	assert_int_equal(cursor_u64(&sample.chain), 0x2000);
	assert_int_equal(cursor_left(&sample.branches), sizeof(struct perf_branch_entry));
	assert_int_equal(cursor_u64(&sample.branches), 0x3000);
	assert_int_equal(cursor_left(&sample.stack), 8);
	assert_int_equal(cursor_u64(&sample.stack), 0x5000);

	sample = read_sample(event, words, ARRAY_SIZE(words) - 2);
	assert_int_equal(cursor_left(&sample.stack), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_part_is_found_behind_those_of_varying_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
