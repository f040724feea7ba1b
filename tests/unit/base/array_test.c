#include "base/array.h"

#include <stdlib.h>

#include "base/macros.h"
#include "unit.h"

static int compare(const void *left, const void *right)
{
	return COMPARE(*(const int *)left, *(const int *)right);
}

TEST(sorting_agrees_with_qsort_however_many_items_are_out_of_place)
{
	unsigned seed = 1;

	for (int round = 0; round < 1000; round++) {
		int items[40], sorted[40];
		size_t count = round % 41;

		for (size_t i = 0; i < count; i++)
			items[i] = sorted[i] =
				rand_r(&seed) % 1000 < round ? rand_r(&seed) % 40 : (int)i;
		qsort(sorted, count, sizeof(*sorted), compare);
		array_sort_nearly_sorted(items, count, sizeof(*items), compare);
		assert_memory_equal(items, sorted, count * sizeof(*items));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_agrees_with_qsort_however_many_items_are_out_of_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
