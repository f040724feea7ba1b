#include "toolchain/llvm/mapping.h"

#include "if_else.h"
#include "unit.h"

static int decode(struct llvm_mapping *mapping, const uint8_t *bytes, size_t size)
{
	int r = llvm_mapping_decode(mapping, cursor_make("test", bytes, size), 2);

	if (r != 0)
		return r;
	return llvm_mapping_decode_regions(mapping);
}

TEST(regions_have_places_and_counts)
{
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	const uint64_t counts[] = {7, 3, 4, 3, 4, 4}, lines[] = {10, 11, 11, 12, 12, 14};
	uint64_t terms[] = {99, 7, 3, 99};

	assert_int_equal(decode(&mapping, IF_ELSE, sizeof(IF_ELSE)), 0);
	assert_int_equal(mapping.region_count, ARRAY_SIZE(counts));
	llvm_mapping_evaluate(&mapping, terms);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		assert_int_equal(terms[mapping.regions[i].term], counts[i]);
		assert_int_equal(LLVM_LINE(mapping.regions[i].start), lines[i]);
		assert_int_equal(mapping.files[mapping.regions[i].file], 3);
	}
	assert_int_equal(mapping.regions[2].kind, LLVM_REGION_FALSE);
	assert_int_equal(mapping.regions[4].kind, LLVM_REGION_GAP);
}

TEST(expressions_can_come_before_their_operands)
{
	/* e0 = e1 - c1, where e1 = c0 + c0 */
	const uint8_t bytes[] = {1, 0, 2, 7, 5, 1, 1, 1, 2, 1, 1, 0, 2};
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};
	uint64_t terms[5] = {0, 10, 1}, weights[5];

	assert_int_equal(decode(&mapping, bytes, sizeof(bytes)), 0);
	llvm_mapping_evaluate(&mapping, terms);
	assert_int_equal(terms[mapping.regions[0].term], 19);
	llvm_mapping_weigh(&mapping, mapping.regions[0].term, weights);
	assert_int_equal(weights[1], 2);
	assert_int_equal(weights[2], -1);
}

TEST(cycles_and_truncations_are_refused)
{
	const uint8_t cycle[] = {1, 0, 2, 6, 1, 2, 1, 0};
	_cleanup_(llvm_mapping_deinit) struct llvm_mapping mapping = {0};

	assert_int_equal(decode(&mapping, cycle, sizeof(cycle)), -EBADMSG);
	for (size_t size = 0; size < sizeof(IF_ELSE); size++)
		assert_int_equal(decode(&mapping, IF_ELSE, size), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(regions_have_places_and_counts),
		cmocka_unit_test(expressions_can_come_before_their_operands),
		cmocka_unit_test(cycles_and_truncations_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
