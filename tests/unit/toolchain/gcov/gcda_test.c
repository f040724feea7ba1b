#include "toolchain/gcov/fixture.h"
#include "toolchain/gcov/values.h"

#define GCC_15 0x4235312aU

/* One function, with one counter of one kind. */
static struct buffer single(enum gcov_kind kind, uint64_t value)
{
	struct gcda_header header = {.runs = 1};
	struct buffer image = {0};

	gcov_format_init(&header.format, GCC_15);
	gcda_write_header(&image, &header);
	gcda_write_function(&image, &header.format, &(struct gcda_identity){1, 2, 3});
	gcda_write_array(&image, &header.format, kind, &(struct gcda_array){(uint8_t *)&value, 1});
	gcda_write_end(&image, &header);
	return image;
}

static uint64_t merged(enum gcov_kind kind, uint64_t a, enum gcda_sign sign, uint64_t b)
{
	_cleanup_(buffer_deinit) struct buffer image = single(kind, a), other = single(kind, b);
	struct gcda_function function;
	struct gcda_reader reader;

	assert_int_equal(gcda_merge(&image, &other, sign, "image", &error), 0);
	assert_int_equal(gcda_reader_init(&reader, "image", &image, &error), 0);
	assert_int_equal(reader.header.runs, sign == GCDA_ADD ? 2 : 0);
	assert_int_equal(gcda_read_function(&reader, &function, &error), 1);
	return gcda_word(&function.arrays[kind], 0);
}

TEST(each_kind_has_its_rule)
{
	assert_int_equal(merged(GCOV_ARCS, 5, GCDA_ADD, 3), 8);
	assert_int_equal(merged(GCOV_POW2, 0, GCDA_ADD, 3), 3);
	assert_int_equal(merged(GCOV_AVERAGE, 5, GCDA_ADD, -7), -2);
	assert_int_equal(merged(GCOV_IOR, 5, GCDA_ADD, 3), 7);
	assert_int_equal(merged(GCOV_CONDITIONS, 5, GCDA_ADD, 3), 7);
	assert_int_equal(merged(GCOV_PATHS, 5, GCDA_ADD, 3), 7);
	assert_int_equal(merged(GCOV_FIRST_RUN, 5, GCDA_ADD, 3), 3);
	assert_int_equal(merged(GCOV_FIRST_RUN, 5, GCDA_ADD, 0), 5);
	assert_int_equal(merged(GCOV_FIRST_RUN, 0, GCDA_ADD, 3), 3);
	assert_int_equal(merged(GCOV_ARCS, 5, GCDA_SUBTRACT, 3), 2);
	assert_int_equal(merged(GCOV_ARCS, 3, GCDA_SUBTRACT, 5), 0);
	assert_int_equal(merged(GCOV_CONDITIONS, 5, GCDA_SUBTRACT, 1), 5);
}

TEST(a_full_list_keeps_the_commonest_values)
{
	struct gcov_values all = {0};

	for (uint64_t i = 1; i <= 40; i++)
		gcov_values_add(&all, &(struct gcov_values){i, false, 1, {{i, i}}});
	assert_int_equal(all.total, 820);
	assert_true(all.dropped);
	assert_int_equal(all.count, GCOV_MAX_VALUES);
	for (size_t i = 0; i < all.count; i++)
		assert_in_range(all.items[i].value, 9, 40);
}

TEST(no_value_is_commoner_than_its_site)
{
	struct gcov_values values = {100, false, 2, {{1, 80}, {2, 20}}};

	gcov_values_subtract(&values, &(struct gcov_values){.total = 50});
	assert_int_equal(values.items[0].times, 40);
	assert_int_equal(values.items[1].times, 10);
}

TEST(merges_as_libgcov_does_and_refuses_any_cut)
{
	_cleanup_(buffer_deinit) struct buffer once = {0}, twice = {0}, sum = {0};

	fixture_shell("gcc -O2 -fprofile-generate -no-pie \"$SOURCE\" -o shapes && ./shapes");
	fixture_read("shapes.gcda", &once);
	fixture_read("shapes.gcda", &sum);
	fixture_shell("./shapes");
	fixture_read("shapes.gcda", &twice);
	assert_int_equal(gcda_merge(&sum, &once, GCDA_ADD, "sum", &error), 0);
	assert_int_equal(sum.size, twice.size);
	assert_memory_equal(sum.data, twice.data, sum.size);
	/* The closing 0 is optional. */
	for (size_t size = 1; size < once.size - 4; size++) {
		struct buffer cut = {.data = once.data, .size = size};

		assert_int_equal(gcda_merge(&cut, &twice, GCDA_ADD, "cut", &error), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_has_its_rule),
		cmocka_unit_test(a_full_list_keeps_the_commonest_values),
		cmocka_unit_test(no_value_is_commoner_than_its_site),
		cmocka_unit_test(merges_as_libgcov_does_and_refuses_any_cut),
	};

	return cmocka_run_group_tests(tests, fixture_enter, fixture_leave);
}
