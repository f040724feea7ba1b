#include "toolchain/snapshot.h"

#include <string.h>

#include "unit.h"

TEST(only_words_that_differ_from_the_fill_are_kept)
{
	_cleanup_(snapshot_deinit) struct snapshot snapshot = {0};
	uint8_t memory[200];

	memset(memory, 0xff, sizeof(memory));
	memory[65] = 0;
	memory[199] = 0xf0;
	assert_int_equal(snapshot_append_memory(&snapshot, 800, memory, sizeof(memory), 0xff), 0);
	assert_int_equal(snapshot.count, 2);
	assert_int_equal(snapshot_read(&snapshot, 864, 8), 0xff00);
	assert_int_equal(snapshot_read(&snapshot, 999, 1), 0x0f);
	assert_int_equal(snapshot_append(&snapshot, 992, 1), -EINVAL);
}

TEST(numbers_can_straddle_words)
{
	_cleanup_(snapshot_deinit) struct snapshot snapshot = {0};

	snapshot_append(&snapshot, 8, 0x1122334400000000);
	snapshot_append(&snapshot, 16, 0x55667788);
	assert_int_equal(snapshot_read(&snapshot, 12, 8), 0x5566778811223344);
	assert_int_equal(snapshot_read(&snapshot, 4, 8), 0);
	assert_int_equal(snapshot_read(NULL, 8, 8), 0);
}

TEST(a_range_has_the_words_at_both_its_edges)
{
	_cleanup_(snapshot_deinit) struct snapshot snapshot = {0};

	for (uint64_t address = 0; address < 64; address += 8)
		snapshot_append(&snapshot, address, address == 24 ? 0 : address + 1);

	struct word_range range = snapshot_range(&snapshot, 15, 18);

	assert_int_equal(range.end - range.next, 3);
	assert_int_equal(word_range_advance(&range, 8), 9);
	assert_int_equal(word_range_advance(&range, 24), 0);
	assert_int_equal(word_range_advance(&range, 32), 33);
	assert_int_equal(word_range_advance(&range, 40), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_words_that_differ_from_the_fill_are_kept),
		cmocka_unit_test(numbers_can_straddle_words),
		cmocka_unit_test(a_range_has_the_words_at_both_its_edges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
