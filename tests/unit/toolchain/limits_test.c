/* The limits of docs/trust.md that no real file reaches in a test's time. */
#include <string.h>

#include "toolchain/gcov/builder.h"
#include "toolchain/llvm/names.h"
#include "unit.h"

static const struct elf_file file = {.path = "/bin/program"};
static struct error error;

TEST(gcc_objects_in_a_module)
{
	struct gcov_module module = {.object_count = GCOV_MAX_OBJECTS};
	struct gcov_builder builder = {.module = &module, .file = &file, .error = &error};

	assert_int_equal(gcov_builder_add_object(&builder, (struct gcov_object){0}, "a"), -EFBIG);
	assert_string_equal(error.text, "/bin/program has more objects than the limit of 1048576");
}

TEST(gcc_functions_in_a_module)
{
	struct gcov_module module = {.function_count = GCOV_MAX_FUNCTIONS};
	struct gcov_builder builder = {.module = &module, .file = &file, .error = &error};

	assert_int_equal(gcov_builder_add_function(&builder, NULL), -EFBIG);
	assert_non_null(strstr(error.text, "more functions than the limit of 16777216"));
}

TEST(function_names_in_a_module)
{
	static const uint8_t block[] = {2, 0, 'a', 'b'};
	struct cursor cursor = cursor_make("names", block, sizeof(block));
	struct buffer names_so_far = {.size = LLVM_MAX_TEXT_BYTES - 1};

	assert_int_equal(llvm_names_inflate(&cursor, &names_so_far), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gcc_objects_in_a_module),
		cmocka_unit_test(gcc_functions_in_a_module),
		cmocka_unit_test(function_names_in_a_module),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
