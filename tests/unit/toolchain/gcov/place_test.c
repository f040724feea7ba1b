#include "toolchain/gcov/place.h"
#include "unit.h"

static const struct {
	const char *variables[3], *compiled, *expected;
} cases[] = {
	{{NULL, NULL, "/cwd"}, "/a/b/c.gcda", "/a/b/c.gcda"},
	{{"/p", NULL, NULL}, "/a/b/c.gcda", "/p/a/b/c.gcda"},
	{{"/p/", "1", NULL}, "/a/b/c.gcda", "/p/b/c.gcda"},
	{{"/p", "9", NULL}, "/a/b/c.gcda", "/p/c.gcda"},
	{{"/p", "-1", NULL}, "/a/b/c.gcda", "/p/a/b/c.gcda"},
	{{NULL, "2", "/cwd"}, "/a/b/c.gcda", "/cwd/./c.gcda"},
	{{"/", "2", "/cwd"}, "/a/b/c.gcda", "/cwd/./c.gcda"},
	{{"p", NULL, "/cwd"}, "/a/c.gcda", "/cwd/p/a/c.gcda"},
	{{NULL, NULL, "/cwd"}, "out/c.gcda", "/cwd/out/c.gcda"},
	{{"/p/%p", NULL, NULL}, "/c.gcda", "/p/42/c.gcda"},
	{{NULL, NULL, NULL}, "/%p/100%/%p.gcda", "/42/100%/%p.gcda"},
	{{"p", NULL, NULL}, "/c.gcda", NULL},
	{{NULL, NULL, NULL}, "/%q{HOME}/c.gcda", NULL},
};

TEST(puts_files_where_libgcov_does)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct gcov_module module = {
			.objects = &(struct gcov_object){.path = (char *)cases[i].compiled},
			.object_count = 1,
			.has_relative_path = cases[i].compiled[0] != '/',
			.has_pattern = strchr(cases[i].compiled, '%'),
		};
		_cleanup_(gcov_place_deinit) struct gcov_place place = {0};
		_cleanup_free_ char *path = NULL;
		struct error error;

		assert_int_equal(gcov_place_set(&place, &module, (struct cursor){0},
						cases[i].variables, NULL, 42),
				 0);
		assert_int_equal(gcov_place_resolve(&place, cases[i].compiled, &path, &error),
				 cases[i].expected ? 0 : -ENOENT);
		assert_string_equal(path ?: "", cases[i].expected ?: "");
	}
}

TEST(what_no_path_depends_on_makes_no_new_place)
{
	_cleanup_(gcov_place_deinit) struct gcov_place a = {0}, b = {0};
	struct gcov_module module = {0};

	gcov_place_set(&a, &module, (struct cursor){0}, (const char *[]){"/p", "0", "/one"}, NULL,
		       1);
	gcov_place_set(&b, &module, (struct cursor){0}, (const char *[]){"/p", NULL, "/two"}, NULL,
		       2);
	assert_true(gcov_place_equals(&a, &b));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(puts_files_where_libgcov_does),
		cmocka_unit_test(what_no_path_depends_on_makes_no_new_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
