/* The ring's records, interleaved and incomplete as they can come. */
#include "source/kernel/assembly.h"

#include "source/kernel/fixture.h"

static struct known_file file;
static struct known_files known_files;
static struct stacks stacks;
static struct assembly assembly;

static int begin(void **state)
{
	if (scene_begin(state))
		return -1;
	file = (struct known_file){.key.inode = 1, .binary = scene.binary};
	known_files = (struct known_files){.collection = &scene.collection};
	stacks = (struct stacks){.collection = &scene.collection, .index = &known_files.code};
	assembly = (struct assembly){
		.known_files = &known_files, .spaces = &scene.spaces, .stacks = &stacks};
	HASH_ADD(hh, known_files.files, key, sizeof(file.key), &file);
	return 0;
}

static int end(void **state)
{
	assembly_deinit(&assembly);
	HASH_CLEAR(hh, known_files.files);
	return scene_end(state);
}

/* Each stream here has one snapshot, of the address space with the same number. */
static void send_mapping(uint32_t stream, struct extent copied, struct extent shared)
{
	assembly_begin_mapping(
		&assembly,
		&(struct mapping_record){
			.stream = stream,
			.serial = stream,
			.mapping = {.file = file.key,
				    .anchor = BIAS + scene.binary->anchors[ANCHOR_PROGRAM],
				    .shared = shared},
			.copied = copied,
			.dump_flags = -1,
		});
}

static void send_whole_mapping(uint32_t stream)
{
	send_mapping(stream, (struct extent){0, UINT64_MAX}, (struct extent){0});
}

/* The one line that holds hit()'s counter; or for 0, word that its page cannot be read. */
static void send_counter(uint32_t stream, uint64_t hits)
{
	_cleanup_free_ struct chunk_record *chunk = calloc(1, sizeof(*chunk) + LINE_BYTES);

	chunk->stream = stream;
	chunk->address = ALIGN_DOWN(BIAS + scene.counter, CHUNK_BYTES);
	chunk->unreadable = !hits;
	chunk->line_mask = hits ? 1ULL << scene.counter % CHUNK_BYTES / LINE_BYTES : 0;
	chunk->lines[0][scene.counter % LINE_BYTES / 8] = hits;
	assembly_add_chunk(&assembly, chunk);
}

static void send_exit(uint32_t stream, uint32_t flags)
{
	assembly_finish(&assembly, &(struct snapshot_record){.stream = stream,
							     .serial = stream,
							     .space = stream,
							     .moment = MOMENT_EXIT,
							     .flags = flags});
}

TEST(streams_that_interleave_stay_apart)
{
	send_whole_mapping(1);
	send_whole_mapping(2);
	send_counter(2, 300);
	send_counter(1, 20);
	send_exit(1, 0);
	assert_int_equal(scene_total(), 20);
	send_exit(2, 0);
	assert_int_equal(scene_total(), 320);
	scene_assert_loss(NULL);
}

TEST(a_page_that_cannot_be_read_is_a_loss)
{
	send_whole_mapping(1);
	send_counter(1, 0);
	send_exit(1, 0);
	scene_assert_loss("unreadable-page");
}

TEST(a_snapshot_with_dropped_records_keeps_the_rest)
{
	send_whole_mapping(1);
	send_counter(1, 20);
	send_exit(1, SNAPSHOT_DROPPED);
	assert_int_equal(scene_total(), 20);
	scene_assert_loss("ring-full");
}

TEST(counters_outside_what_was_copied_are_a_loss)
{
	send_mapping(1, (struct extent){BIAS, BIAS + scene.counter}, (struct extent){0});
	send_exit(1, 0);
	scene_assert_loss("counters-not-copied");
}

TEST(counters_in_a_region_are_not_taken_again)
{
	uint64_t home = BIAS + scene.tracked->module->home;

	send_mapping(1, (struct extent){0, UINT64_MAX}, (struct extent){home, home + CHUNK_BYTES});
	send_counter(1, 20);
	send_exit(1, 0);
	assert_int_equal(scene_total(), 0);
	scene_assert_loss(NULL);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(streams_that_interleave_stay_apart),
		CASE(a_page_that_cannot_be_read_is_a_loss),
		CASE(a_snapshot_with_dropped_records_keeps_the_rest),
		CASE(counters_outside_what_was_copied_are_a_loss),
		CASE(counters_in_a_region_are_not_taken_again),
	};

	return cmocka_run_group_tests(tests, scene_build, fixture_leave);
}
