#include "source/kernel/packed.h"

#include "unit.h"

#define BIAS 0x7000000ULL

static void put(struct packed *packed, uint64_t chunk, size_t index, uint64_t value)
{
	uint64_t words[CHUNK_WORDS] = {0};

	words[index] = value;
	assert_int_equal(packed_put_words(packed, BIAS + chunk * CHUNK_BYTES, words), 0);
}

static void assert_word(const struct snapshot *snapshot, size_t at, uint64_t chunk, size_t index,
			uint64_t value)
{
	assert_true(at < snapshot->count);
	assert_int_equal(snapshot->words[at].address, chunk * CHUNK_BYTES + index * 8);
	assert_int_equal(snapshot->words[at].value, value);
}

TEST(words_of_every_width_come_back)
{
	for (int bits = 1; bits <= 64; bits++) {
		uint64_t words[CHUNK_WORDS], back[CHUNK_WORDS] = {0};

		for (size_t i = 0; i < CHUNK_WORDS; i++)
			words[i] = i % 7 == 3 ? 0 : (UINT64_MAX >> (64 - bits)) >> i % 3;

		_cleanup_(packed_chunk_release_p) struct packed_chunk *chunk =
			packed_chunk_create(0, UINT64_MAX, words);

		assert_int_equal(chunk->width, (bits + 7) / 8);
		packed_chunk_add_to(chunk, back);
		assert_memory_equal(back, words, sizeof(words));
	}
}

TEST(a_difference_has_only_the_chunks_that_differ)
{
	_cleanup_(packed_deinit) struct packed before = {0};
	_cleanup_(packed_deinit) struct packed now = {0};
	_cleanup_(difference_deinit) struct difference walk = {
		.before = &before, .now = &now, .bias = BIAS};

	for (uint64_t chunk = 6; chunk; chunk--)
		put(&before, chunk, 511, chunk);
	assert_int_equal(packed_copy(&now, &before), 0);
	put(&now, 0, 0, 9);
	put(&now, 2, 511, 2);
	put(&now, 3, 510, 3);
	packed_remove(&now, BIAS + 4 * CHUNK_BYTES);
	put(&now, 5, 0, 0);
	packed_find(&now, BIAS + 5 * CHUNK_BYTES)->is_summed = true;

	assert_int_equal(difference_next(&walk), 1);
	assert_int_equal(walk.words_before.count, 2);
	assert_word(&walk.words_before, 0, 3, 511, 3);
	assert_word(&walk.words_before, 1, 4, 511, 4);
	assert_int_equal(walk.words_now.count, 2);
	assert_word(&walk.words_now, 0, 0, 0, 9);
	assert_word(&walk.words_now, 1, 3, 510, 3);
	assert_int_equal(difference_next(&walk), 0);
}

TEST(unpacking_keeps_the_words_in_order)
{
	_cleanup_(snapshot_deinit) struct snapshot words = {0};
	struct packed packed = {0};

	assert_int_equal(snapshot_append(&words, 8, 1), 0);
	assert_int_equal(snapshot_append(&words, 9 * CHUNK_BYTES, 4), 0);
	put(&packed, 1, 0, 2);
	put(&packed, 8, 511, 3);
	assert_int_equal(packed_unpack(&packed, BIAS, &words), 0);
	assert_word(&words, 0, 0, 1, 1);
	assert_word(&words, 1, 1, 0, 2);
	assert_word(&words, 2, 8, 511, 3);
	assert_word(&words, 3, 9, 0, 4);
	assert_int_equal(packed.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(words_of_every_width_come_back),
		cmocka_unit_test(a_difference_has_only_the_chunks_that_differ),
		cmocka_unit_test(unpacking_keeps_the_words_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
