#include "source/kernel/fixture.h"

#include <fcntl.h>

#include "base/text.h"
#include "toolchain/gcov/ledger.h"
#include "toolchain/gcov/tally.h"

struct scene scene;

int scene_build(void **state)
{
	_cleanup_free_ char *source = realpath("tests/programs/kernel/forks.c", NULL);
	_cleanup_free_ char *command = text_format("gcc --coverage '%s' -o program", source);

	return fixture_enter(state) || system(command);
}

static const struct gcov_array *hit_counter(void)
{
	struct gcov_module *module = GCOV_MODULE(scene.tracked->module);

	return gcov_function_array(module, fixture_function(module, "hit"), GCOV_ARCS);
}

int scene_begin(void **state _unused_)
{
	_cleanup_close_ int fd = open("program", O_RDONLY);

	memset(&scene, 0, sizeof(scene));
	collection_init(&scene.collection, false, NULL);
	spaces_init(&scene.spaces, &scene.collection);
	scene.binary = catalog_read(&scene.collection.catalog, fd);
	scene.tracked = scene.collection.catalog.tracked;
	if (!scene.tracked)
		return -1;
	scene.counter = hit_counter()->address;
	return 0;
}

int scene_end(void **state _unused_)
{
	spaces_deinit(&scene.spaces);
	collection_deinit(&scene.collection);
	return 0;
}

struct capture_set scene_snapshot(uint64_t space, enum moment moment, uint64_t hits, int dump_flags)
{
	struct capture_set set = {
		.record = {.space = space, .moment = moment, .serial = ++scene.last_serial}};
	struct capture *capture = capture_set_add(&set, scene.binary,
						  scene.binary->tracked[1] == scene.tracked, BIAS);

	assert_non_null(capture);
	assert_int_equal(snapshot_append(&capture->words, scene.counter, hits), 0);
	assert_int_equal(snapshot_append(&capture->words, scene.tracked->module->stock.dump_flags,
					 dump_flags),
			 0);
	return set;
}

void scene_apply(struct capture_set set)
{
	spaces_apply(&scene.spaces, &set);
	capture_set_deinit(&set);
}

static uint64_t count_in(const struct gcov_total *total)
{
	return total->counters ? total->counters[hit_counter()->first_counter] : 0;
}

uint64_t scene_total(void)
{
	return count_in(&GCOV_TALLY(scene.tracked->tally)->counted);
}

int64_t scene_pending(void)
{
	int64_t pending = 0;

	for (const struct gcov_ledger_entry *entry = GCOV_LEDGER(scene.tracked->ledger)->entries;
	     entry; entry = entry->next)
		pending += count_in(&entry->final.missing) - count_in(&entry->final.doubled);
	return pending;
}

void scene_assert_loss(const char *cause)
{
	const struct findings *findings = &scene.collection.findings;

	assert_int_equal(findings->count, cause != NULL);
	if (cause)
		assert_string_equal(cause_id(findings->items[0].cause), cause);
}
