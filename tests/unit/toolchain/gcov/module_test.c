#include <fcntl.h>

#include "base/file.h"
#include "toolchain/gcov/fixture.h"
#include "toolchain/gcov/total.h"

/* Reading libgcov's file into a total and writing it again gives the same bytes. */
static void check_against_libgcov(const char *compiler)
{
	struct gcov_module *module = fixture_build(compiler);
	_cleanup_(buffer_deinit) struct buffer stock = {0}, ours = {0};
	_cleanup_(gcov_total_deinit) struct gcov_total total = {0};

	fixture_shell("./shapes");
	assert_int_equal(module->base.part_count, 1);
	fixture_read(module->base.parts[0].path, &stock);
	assert_int_equal(gcov_total_prepare(&total, module), 0);
	assert_int_equal(gcov_total_add_image(&total, module, 0, &stock, "stock", &error), 0);
	assert_int_equal(gcov_total_encode(&total, module, 0, &ours), 0);
	assert_int_equal(ours.size, stock.size);
	assert_memory_equal(ours.data, stock.data, stock.size);
	toolchain_gcov.module_destroy(&module->base);
}

TEST(finds_the_objects_of_any_kind_of_file)
{
	check_against_libgcov("gcc --coverage -s");
	check_against_libgcov("gcc --coverage -m32 -s");
	check_against_libgcov("gcc --coverage -static -Wl,-z,norelro");
	check_against_libgcov("gcc --coverage -Wl,-z,pack-relative-relocs");
	check_against_libgcov("gcc -O2 -fprofile-generate -fuse-ld=lld");
	check_against_libgcov(OLD_GCC " -O2 -fprofile-generate -no-pie -fno-pie");
}

TEST(passes_over_other_files)
{
	struct module *module = (void *)1;

	assert_int_equal(fixture_open("/bin/sh", &module), 0);
	assert_null(module);
	fixture_shell(OLD_CLANG " -fprofile-instr-generate \"$SOURCE\" -o llvm");
	assert_int_equal(fixture_open("llvm", &module), 0);
	assert_null(module);
}

TEST(leaves_clangs_coverage_to_its_own_toolchain)
{
	struct module *module;

	fixture_shell(OLD_CLANG " --coverage -s \"$SOURCE\" -o clang");
	assert_int_equal(fixture_open("clang", &module), 0);
	assert_null(module);
}

TEST(refuses_unknown_versions_by_name)
{
	static const char *const cases[][2] = {{"*19B", "GCC 19.1"},
					       {"*50B", "GCC 10.5"},
					       {"e06B", "GCC 16.0"},
					       {"*804", "GCC 4.8"}};
	struct gcov_module *known = fixture_build("gcc --coverage");
	_cleanup_(buffer_deinit) struct buffer file = {0};
	uint32_t head[4] = {known->format.version};
	struct module *module;

	fixture_read("shapes", &file);

	char *version = memmem(file.data, file.size, head, sizeof(head));

	for (size_t i = 0; version && i < ARRAY_SIZE(cases); i++) {
		memmove(version, cases[i][0], 4);
		assert_int_equal(file_replace(AT_FDCWD, "other", file.data, file.size), 0);
		assert_int_equal(fixture_open("other", &module), -ENOTSUP);
		assert_non_null(strstr(error.text, cases[i][1]));
	}
	assert_non_null(version);
	toolchain_gcov.module_destroy(&known->base);
}

TEST(sections_skip_the_largest_gaps_and_parts_own_their_words)
{
	fixture_shell(
		"for i in 1 2 3 4 5 6 7 8 9 10; do "
		"echo \"char pad$i[${i}0000]; int f$i(int x) { return x ? 1 : 2; }\" > f$i.c; "
		"done");

	struct gcov_module *module = fixture_build("gcc --coverage f?.c f10.c");
	const struct module *base = &module->base;
	uint64_t bytes = 0, counters = 0;

	assert_int_equal(base->part_count, 11);
	assert_int_equal(base->section_count, MODULE_MAX_SECTIONS);
	for (const struct section *at = base->sections; at < base->sections + 8; at++) {
		bytes += at->size;
		for (uint64_t address = at->address; address < at->address + at->size;
		     address += 8) {
			struct word_role role = toolchain_gcov.word_role(base, address);

			counters += role.grows;
			assert_int_equal(role.grows, role.part >= 0);
			assert_true(role.part < 0 || address - base->parts[role.part].address <
							     base->parts[role.part].size);
		}
	}
	assert_int_equal(counters, base->counter_count);
	assert_in_range(bytes, 50000, 52000);
	toolchain_gcov.module_destroy(&module->base);
}

TEST(finds_names_with_a_profile_directory)
{
	struct gcov_module *module = fixture_build("gcc --coverage -fprofile-dir=/else/where");
	const struct gcov_function *function = fixture_function(module, "other_leaf");
	uint64_t counter = gcov_function_array(module, function, GCOV_ARCS)->first_counter;

	assert_ptr_equal(&module->functions[toolchain_gcov.function_of(&module->base, counter)],
			 function);
	toolchain_gcov.module_destroy(&module->base);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_objects_of_any_kind_of_file),
		cmocka_unit_test(passes_over_other_files),
		cmocka_unit_test(leaves_clangs_coverage_to_its_own_toolchain),
		cmocka_unit_test(refuses_unknown_versions_by_name),
		cmocka_unit_test(sections_skip_the_largest_gaps_and_parts_own_their_words),
		cmocka_unit_test(finds_names_with_a_profile_directory),
	};

	return cmocka_run_group_tests(tests, fixture_enter, fixture_leave);
}
