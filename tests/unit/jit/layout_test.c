#include "runtime/jit/layout.h"

#include "unit.h"

#define COUNT 40
#define BASE 0x100000
#define SPACE_BYTES (1 << 21)

static struct jit_details details[COUNT];
static struct jit_function *functions[COUNT];
static const struct jit_function *owners[SPACE_BYTES]; /* what perf would find at each address */

static bool is_free(void *older, uint64_t address, uint32_t size)
{
	return jit_layout_is_free(older, address, size);
}

static struct jit_function *make_function(size_t i, uint64_t address, uint32_t size, bool has_frame)
{
	details[i] = (struct jit_details){.frame.version = has_frame};
	functions[i] = realloc(functions[i], sizeof(*functions[i]));
	*functions[i] =
		(struct jit_function){.address = address, .size = size, .details = &details[i]};
	return functions[i];
}

static bool has_table(const struct jit_function *function)
{
	return jit_function_has_frame(function) &&
	       function->details->table_gap != JIT_TABLE_HAS_NO_PLACE;
}

static uint64_t table_start(const struct jit_function *function)
{
	return function->address + jit_align8(function->size) + function->details->table_gap;
}

static uint64_t mapping_end(const struct jit_function *function)
{
	return has_table(function) ? table_start(function) + jit_layout_table_size(function)
				   : function->address + function->size;
}

static void map_as_perf_does(const struct jit_function *function)
{
	for (uint64_t at = function->address, end = mapping_end(function); at < end; at++)
		owners[at - BASE] = function;
}

static bool owns(const struct jit_function *function, uint64_t start, uint64_t end)
{
	while (start < end && owners[start - BASE] == function)
		start++;
	return start == end;
}

TEST(no_table_hides_code_or_another_table)
{
	static const int gaps[] = {0, 0, 0, 3, 16, 70, 200, 5000, 40000};
	size_t placed = 0;

	srandom(1);
	for (int round = 0; round < 200; round++) {
		struct jit_layout older = {0};
		uint64_t address = BASE;
		size_t old = random() % COUNT;

		for (size_t i = 0; i < COUNT; i++) {
			address += make_function(i, address, 1 + random() % 300,
						 i != old && random() % 4)
					   ->size;
			address += gaps[random() % ARRAY_SIZE(gaps)];
		}

		struct jit_function *batch[COUNT - 1];

		for (size_t i = 0; i < COUNT - 1; i++)
			batch[i] = functions[i + (i >= old)];
		assert_int_equal(jit_layout_add(&older, functions[old]), 0);
		map_as_perf_does(functions[old]);
		jit_layout_place_tables(batch, COUNT - 1, is_free, &older);
		for (size_t i = 0; i < COUNT - 1; i++)
			map_as_perf_does(batch[i]);
		for (size_t i = 0; i < COUNT; i++) {
			const struct jit_function *next = functions[i];

			assert_true(owns(next, next->address, next->address + next->size));
			if (has_table(next))
				assert_true(owns(next, table_start(next), mapping_end(next)));
			placed += has_table(next);
		}
		jit_layout_remove(&older, functions[old]);
	}
	assert_true(placed > 200 * COUNT / 2);
}

TEST(packed_functions_all_get_a_place)
{
	for (size_t i = 0; i < COUNT; i++)
		make_function(i, BASE + 101 * i, 101, true);
	jit_layout_place_tables(functions, COUNT, is_free, &(struct jit_layout){0});
	for (size_t i = 0; i < COUNT; i++)
		assert_true(has_table(functions[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_table_hides_code_or_another_table),
		cmocka_unit_test(packed_functions_all_get_a_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
