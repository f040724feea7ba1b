#include "jit/naming/range_table.h"

#include <stdlib.h>

#include "unit.h"

#define ADDRESSES 64

static void check_address(const struct range_table *table, void *const *model, uint64_t address)
{
	struct range part = {0, ADDRESSES, NULL};

	assert_ptr_equal(range_table_get(table, address), model[address]);
	range_table_narrow(table, address, &part);
	assert_in_range(address, part.start, part.end - 1);
	for (uint64_t other = part.start; other < part.end; other++)
		assert_ptr_equal(model[other], model[address]);
	assert_true(!part.start || model[part.start - 1] != model[address]);
	assert_true(part.end == ADDRESSES || model[part.end] != model[address]);
}

TEST(a_table_agrees_with_a_value_for_each_address)
{
	_cleanup_(range_table_deinit) struct range_table table = {0};
	_cleanup_(range_table_deinit) struct range_table copy = {0};
	static char values[2000];
	void *model[ADDRESSES] = {0};
	unsigned seed = 1;

	for (size_t step = 0; step < sizeof(values); step++) {
		uint64_t start = rand_r(&seed) % ADDRESSES, size = 1 + rand_r(&seed) % 16;
		uint64_t end = MIN(start + size, ADDRESSES);
		void *value = step % 4 ? &values[step] : NULL;

		assert_int_equal(range_table_set(&table, start, end, value), 0);
		for (uint64_t address = start; address < end; address++)
			model[address] = value;
		assert_int_equal(range_table_copy(&copy, &table), 0);
		for (uint64_t address = 0; address < ADDRESSES; address++)
			check_address(&copy, model, address);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_agrees_with_a_value_for_each_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
