#include "report/label_log.h"

#include <stdio.h>

#include "unit.h"

#define LABELS 10000
#define COUNTERS 120000
#define TOUCHED (COUNTERS / 50)

/* Scattered counters, which is the worst case, with counts from 1 to 65,535 evenly by magnitude. */
static void make_counts(struct count *items, uint64_t seed)
{
	for (size_t i = 0; i < TOUCHED; i++) {
		seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
		items[i] = (struct count){50 * i + (seed >> 33) % 50, 0xffff >> (seed >> 60)};
	}
}

static int check_record(void *context, struct report_module *module, struct label_record *record,
			struct error *error)
{
	struct count expected[TOUCHED];
	size_t *seen = context;

	if (++*seen % 1000)
		return 0;
	module->counts.count = 0;
	assert_int_equal(label_log_read_counts(record, &module->counts, error), 0);
	make_counts(expected, *seen);
	assert_int_equal(module->counts.count, TOUCHED);
	assert_memory_equal(module->counts.items, expected, sizeof(expected));
	return 0;
}

TEST(ten_thousand_labels_fit_in_100_megabytes)
{
	_cleanup_(buffer_deinit) struct buffer bytes = {0};
	struct label_log log = {0};
	_cleanup_(module_set_deinit) struct module_set modules = {0};
	struct report_module *module = calloc(1, sizeof(*module));
	struct count items[TOUCHED];
	struct error error;
	size_t seen = 0;

	HASH_ADD(hh, modules.all, id, MODULE_ID_BYTES, module);
	labels_put_header(&bytes);
	for (size_t label = 1; label <= LABELS; label++) {
		char name[64];

		snprintf(name, sizeof(name), "ParserTest.AcceptsTheInputNumbered%zu", label);
		make_counts(items, label);
		labels_put_record(&bytes, name, module->id, &(struct counts){items, TOUCHED, 0});
	}
	assert_in_range(bytes.size, 1, 100 * 1000 * 1000);
	log.records = cursor_make("labels", bytes.data, bytes.size);
	assert_int_equal(labels_take_header(&log.records, &error), 0);
	assert_int_equal(label_log_walk(&log, &modules, check_record, &seen, &error), 0);
	assert_int_equal(seen, LABELS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ten_thousand_labels_fit_in_100_megabytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
