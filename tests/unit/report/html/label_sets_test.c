#include "report/html/label_sets.h"

#include "unit.h"

#define LINES 60
#define LABELS 130
#define BLOCK 3 /* this many lines in a row always run together */

TEST(each_line_has_its_labels_and_equal_lines_share_a_set)
{
	_cleanup_(label_sets_deinit) struct label_sets sets;
	static bool expected[LINES][LABELS];
	uint32_t lines[LINES] = {0};
	unsigned seed = 1;

	assert_int_equal(label_sets_init(&sets, LABELS), 0);
	/* As from two modules, each label comes twice. Each line is listed twice too. */
	for (size_t round = 0; round < 2 * (size_t)LABELS; round++) {
		uint32_t *reached[2 * LINES];
		size_t count = 0;
		bool is_reached = false;

		for (size_t line = BLOCK; line < LINES; line++) {
			if (line % BLOCK == 0)
				is_reached = rand_r(&seed) % 4 == 0;
			if (!is_reached)
				continue;
			expected[line][round % LABELS] = true;
			reached[count++] = &lines[line];
			reached[count++] = &lines[line];
		}
		assert_int_equal(label_sets_add(&sets, round % LABELS, reached, count), 0);
	}
	for (size_t line = 0; line < LINES; line++)
		for (size_t label = 0; label < LABELS; label++)
			assert_int_equal(label_bits_has(label_sets_bits(&sets, lines[line]), label),
					 expected[line][label]);
	assert_int_equal(lines[0], LABEL_SET_EMPTY);
	assert_int_equal(sets.count, LINES / BLOCK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_line_has_its_labels_and_equal_lines_share_a_set),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
