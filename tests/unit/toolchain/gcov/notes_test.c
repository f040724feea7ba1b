#include "toolchain/gcov/fixture.h"
#include "toolchain/gcov/notes.h"

/* The notes of ./shapes, or notes of the same stamp and size that differ in a line's number. */
static struct gcov_notes *notes_of_shapes(bool is_changed)
{
	struct buffer bytes = {0};
	struct gcov_notes *notes = NULL;

	fixture_read("shapes.gcno", &bytes);
	bytes.data[bytes.size - 12] ^= is_changed;
	assert_int_equal(gcov_notes_create(&bytes, &notes), 0);
	return notes;
}

static void only_the_same_bytes_are_shared(void **state _unused_)
{
	fixture_shell(OLD_GCC " --coverage -w -c \"$SOURCE\" -o shapes.o");

	struct gcov_notes *first = notes_of_shapes(false), *same = notes_of_shapes(false);
	struct gcov_notes *other = notes_of_shapes(true);

	assert_ptr_equal(same, first);
	assert_ptr_not_equal(other, first);
	gcov_notes_destroy(first);
	gcov_notes_destroy(other);
	assert_non_null(gcov_notes_function(same, &same->functions[0].identity));
	gcov_notes_destroy(same);
	gcov_notes_destroy(notes_of_shapes(false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_same_bytes_are_shared)};

	return cmocka_run_group_tests(tests, fixture_enter, fixture_leave);
}
