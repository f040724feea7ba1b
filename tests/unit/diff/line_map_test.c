#include "diff/line_map.h"

#include "unit.h"

#define MAX_LINES 24

/* The length of the longest common subsequence, by the textbook's table. */
static size_t longest_common(const struct digests *a, const struct digests *b)
{
	size_t lengths[MAX_LINES + 1][MAX_LINES + 1] = {0};

	for (size_t x = 0; x < a->count; x++)
		for (size_t y = 0; y < b->count; y++)
			lengths[x + 1][y + 1] = a->items[x] == b->items[y]
							? lengths[x][y] + 1
							: MAX(lengths[x][y + 1], lengths[x + 1][y]);
	return lengths[a->count][b->count];
}

TEST(random_versions_match_as_many_lines_as_they_can)
{
	unsigned seed = 1;

	for (int round = 0; round < 3000; round++) {
		uint32_t lines[SIDES][MAX_LINES], last = 0;
		struct digests old = {lines[SIDE_OLD], rand_r(&seed) % MAX_LINES, 0};
		struct digests new = {lines[SIDE_NEW], rand_r(&seed) % MAX_LINES, 0};
		_cleanup_(line_map_deinit) struct line_map map = {0};

		for (int i = 0; i < SIDES * MAX_LINES; i++)
			lines[i % SIDES][i / SIDES] = rand_r(&seed) % (2 + round % 9);
		assert_int_equal(line_map_match(&map, &old, &new), 0);
		assert_int_equal(map.matched, longest_common(&old, &new));
		for (uint32_t line = 1; line <= old.count; line++) {
			if (!line_map_get(&map, line))
				continue;
			assert_true(line_map_get(&map, line) > last);
			last = line_map_get(&map, line);
			assert_int_equal(old.items[line - 1], new.items[last - 1]);
		}
	}
}

TEST(digests_are_as_stored_runs_have_them)
{
	static const char plain[] = "int x;\n\n123456789";
	static const char saved[] = "\xef\xbb\xbfint  x;\r\n\xe4\r\n\t123456789 \r\n";
	_cleanup_(digests_deinit) struct digests digests = {0};

	assert_int_equal(digests_add_text(&digests, plain, sizeof(plain) - 1), 0);
	assert_int_equal(digests_add_text(&digests, saved, sizeof(saved) - 1), 0);

	_cleanup_free_ char *text = digests_encode(&digests);

	/* 0xcbf43926 is the check value of CRC-32. */
	assert_int_equal(digests.items[2], 0xf43926);
	assert_memory_equal(text, text + 12, 12);
	assert_string_equal(text + 16, "AAAA9Dkm");
	assert_int_equal(digests_decode(&digests, text), 0);
	assert_memory_equal(digests.items, digests.items + 6, 6 * sizeof(*digests.items));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_versions_match_as_many_lines_as_they_can),
		cmocka_unit_test(digests_are_as_stored_runs_have_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
