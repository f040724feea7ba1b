#include "toolchain/llvm/tally.h"

#include "unit.h"

static struct error error;

/* Adds one sample of words from 0x1000 on, and checks what it raised. */
static struct llvm_tally *add(struct llvm_module *module, const uint64_t now_words[3],
			      const uint64_t before_words[3], const struct count *expected,
			      size_t expected_count)
{
	_cleanup_(snapshot_deinit) struct snapshot now = {0}, before = {0};
	struct sample sample = {.now = &now, .before = &before};
	static struct findings findings;
	struct counts added = {0};
	struct tally *tally;

	snapshot_append_memory(&now, 0x1000, now_words, 24, 0);
	snapshot_append_memory(&before, 0x1000, before_words, 24, 0);
	assert_int_equal(llvm_tally_create(&module->base, true, &tally, &error), 0);
	assert_int_equal(llvm_tally_add(tally, &sample, &added, &findings, &error), 0);
	assert_int_equal(added.count, expected_count);
	assert_memory_equal(added.items, expected, expected_count * sizeof(*expected));
	free(added.items);
	return llvm_tally_of(tally);
}

TEST(a_counter_below_its_baseline_counts_as_zero)
{
	struct llvm_module module = {
		.base.counter_count = 3, .function_count = 1, .counters = {0x1000, 24}};
	struct llvm_tally *tally = add(&module, (uint64_t[]){9, 2, 4}, (uint64_t[]){4, 3, 0},
				       (struct count[]){{0, 5}, {2, 4}}, 2);

	assert_memory_equal(tally->counters, ((uint64_t[]){5, 0, 4}), 24);
	llvm_tally_destroy(&tally->base);
}

TEST(single_bytes_share_a_word_with_padding_and_bitmaps)
{
	struct llvm_module module = {
		.base.counter_count = 5,
		.function_count = 1,
		.records.version_word = 10 | LLVM_FLAG_SINGLE_BYTE,
		.counters = {0x1001, 5},
		.initial_counters = (uint8_t[]){0xff, 0xff, 0, 0xff, 0xff},
		.bitmaps = {0x1006, 3},
	};
	/* In memory: a stranger, counters 0 0 (padding) ff 0, and the bitmaps 05 00 81. */
	struct llvm_tally *tally = add(&module, (uint64_t[]){~0x000500ff00000077ULL, 0x4481, 0},
				       (uint64_t[]){~0x0000ffff00ff0077ULL, 0x4401, 0},
				       (struct count[]){{1, 1}, {4, 1}}, 2);

	assert_memory_equal(tally->bitmaps, "\x05\x00\x80", 3);
	llvm_tally_destroy(&tally->base);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_counter_below_its_baseline_counts_as_zero),
		cmocka_unit_test(single_bytes_share_a_word_with_padding_and_bitmaps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
