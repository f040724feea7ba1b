#include "base/path.h"

#include "unit.h"

TEST(paths_are_joined_and_tidied)
{
	static const char *const cases[][3] = {
		{"/a/b", "../c/./d.c", "/a/c/d.c"},
		{"/a", "/x//y/", "/x/y"},
		{"/a", "../../b", "/b"},
		{NULL, "../a/../../b", "../../b"},
		{"", "./a/..b/.c", "a/..b/.c"},
		{"/", "..", "/"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_free_ char *path = path_join(cases[i][0], cases[i][1]);

		assert_string_equal(path, cases[i][2]);
	}
}

TEST(a_tail_is_whole_components)
{
	assert_true(path_has_tail("/src/lib/a.c", "lib/a.c"));
	assert_true(path_has_tail("/src/lib/a.c", "../lib/a.c"));
	assert_true(path_has_tail("/src/lib/a.c", "/src/lib/a.c"));
	assert_false(path_has_tail("/src/lib/a.c", "ib/a.c"));
	assert_false(path_has_tail("/src/lib/a.c", "/lib/a.c"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_joined_and_tidied),
		cmocka_unit_test(a_tail_is_whole_components),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
