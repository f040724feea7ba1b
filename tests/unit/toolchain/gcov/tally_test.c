/* Tallies and their delivery, with real runs of libgcov writing the same file. */
#include "toolchain/gcov/tally.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "toolchain/gcov/fixture.h"
#include "toolchain/gcov/ledger.h"

#define STOCK_CALLS 12 /* of other_leaf(), in one run of the program */
#define IN_PLACE "shapes.gcda"
#define IN_DIRECTORY "gcda/shapes/0.counts"

static struct gcov_module *module;
static const struct gcov_array *leaf;
static struct tally *tally;
static struct ledger *ledger;
static struct findings findings;
static json_object *entry;

static int enter(void **state)
{
	if (fixture_enter(state))
		return -1;
	fixture_shell("mkdir other && cd other && gcc --coverage -O2 \"$SOURCE\" -o shapes && "
		      "./shapes");
	module = fixture_build("gcc --coverage");
	leaf = gcov_function_array(module, fixture_function(module, "other_leaf"), GCOV_ARCS);
	return 0;
}

static int leave(void **state)
{
	toolchain_gcov.module_destroy(&module->base);
	return fixture_leave(state);
}

static int begin(void **state _unused_)
{
	fixture_shell("rm -rf gcda " IN_PLACE);
	assert_int_equal(gcov_delivery.ledger_create(&module->base, true, &ledger, &error), 0);
	return gcov_tally_create(&module->base, true, &tally, &error);
}

static int end(void **state _unused_)
{
	gcov_tally_destroy(tally);
	gcov_delivery.ledger_destroy(ledger);
	findings_deinit(&findings);
	json_object_put(TAKE_PTR(entry));
	return 0;
}

/* As the collection does. Any tally but `tally` is a view. */
static void add(struct tally *to, struct sample sample, uint64_t now, uint64_t before)
{
	struct snapshot later = {&(struct word){leaf->address, now}, 1, 1};
	struct snapshot earlier = {&(struct word){leaf->address, before}, 1, 1};
	struct counts added = {0};

	sample.now = &later;
	sample.before = before ? &earlier : NULL;
	sample.inherited = sample.forked ? sample.before : NULL;
	assert_int_equal(gcov_tally_add(to, &sample, &added, &findings, &error), 0);
	assert_int_equal(added.count ? added.items[0].value : 0, now - before);
	free(added.items);
	assert_int_equal(
		gcov_delivery.ledger_record(ledger, to == tally ? LEDGER_FINAL : LEDGER_PROVISIONAL,
					    to, &sample, &findings, &error),
		0);
	gcov_delivery.ledger_trim(ledger, &findings);
}

static void write_out(struct tally *from, bool deliver)
{
	json_object_put(entry);
	entry = json_object_new_object();

	struct destination destination = {
		.dir_fd = AT_FDCWD, .entry = entry, .findings = &findings};

	assert_int_equal(toolchain_gcov.tally_write(from, &destination, &error), 0);
	if (deliver)
		gcov_delivery.ledger_deliver(ledger, NULL, &findings);
}

static void deliver_only_entry(uint64_t patience_ns)
{
	struct gcov_ledger_entry *only = GCOV_LEDGER(ledger)->entries;

	gcov_deliver(&(struct gcov_delivery_options){.module = module,
						     .findings = &findings,
						     .patience_ns = patience_ns},
		     &only->target, &only->final);
}

static void end_view(struct tally *view)
{
	gcov_tally_destroy(view);
	gcov_delivery.ledger_end_view(ledger);
}

static uint64_t calls_in(const char *path)
{
	_cleanup_(gcov_total_deinit) struct gcov_total total = {0};
	_cleanup_(buffer_deinit) struct buffer image = {0};

	fixture_read(path, &image);
	assert_int_equal(gcov_total_prepare(&total, module), 0);
	assert_int_equal(gcov_total_add_image(&total, module, 0, &image, path, &error), 0);
	return total.counters[leaf->first_counter];
}

static void assert_only_finding(const char *id)
{
	assert_int_equal(findings.count, 1);
	assert_string_equal(findings.items[0].cause->id, id);
	findings_deinit(&findings);
}

TEST(delivers_only_what_libgcov_did_not_write)
{
	fixture_shell("./shapes");
	add(tally, (struct sample){.fate = SAMPLE_STOCK_WRITES}, STOCK_CALLS, 0);
	add(tally, (struct sample){0}, STOCK_CALLS + 5, STOCK_CALLS);
	add(tally, (struct sample){.fate = SAMPLE_STOCK_MAY_WRITE}, 100, 0);
	write_out(tally, false);
	assert_int_equal(calls_in(IN_PLACE), STOCK_CALLS);
	write_out(tally, true);
	assert_int_equal(calls_in(IN_PLACE), STOCK_CALLS + 5);
	assert_int_equal(calls_in(IN_DIRECTORY), STOCK_CALLS + 105);
	assert_only_finding("gcov-still-running");
}

TEST(takes_out_what_libgcov_wrote_twice)
{
	fixture_shell("./shapes && ./shapes");
	add(tally, (struct sample){.fate = SAMPLE_STOCK_WRITES}, STOCK_CALLS, 0);
	add(tally, (struct sample){.fate = SAMPLE_STOCK_WRITES, .forked = true}, STOCK_CALLS, 10);
	write_out(tally, true);
	write_out(tally, true);
	assert_int_equal(calls_in(IN_PLACE), 2 * STOCK_CALLS - 10);
	assert_int_equal(calls_in(IN_DIRECTORY), 2 * STOCK_CALLS - 10);
}

static void deliver_live(struct sample sample, uint64_t calls)
{
	struct tally *clone;

	assert_int_equal(gcov_tally_clone(tally, &clone, &error), 0);
	add(clone, sample, calls, 0);
	write_out(clone, true);
	end_view(clone);
}

TEST(a_live_process_is_counted_once)
{
	add(tally, (struct sample){0}, 1000, 0);
	deliver_live((struct sample){0}, 10);
	fixture_shell("./shapes");
	deliver_live((struct sample){0}, 20);
	assert_int_equal(calls_in(IN_PLACE), 1020 + STOCK_CALLS);
	add(tally, (struct sample){0}, 30, 0);
	write_out(tally, true);
	assert_int_equal(calls_in(IN_PLACE), 1030 + STOCK_CALLS);
}

TEST(a_prefix_for_each_process_takes_bounded_memory)
{
	char prefix[32] = "p0", path[64];
	struct sample sample = {.variables = (const char *[]){prefix, "99", "/proc/self/cwd"}};

	add(tally, sample, 1, 0);
	deliver_live(sample, 7);
	for (int i = 1; i <= 100; i++) {
		snprintf(prefix, sizeof(prefix), "p%d", i % 100);
		add(tally, sample, i, 0);
		assert_true(GCOV_LEDGER(ledger)->final_count <= 32);
	}
	write_out(tally, true);
	for (int i = 0; i < 100; i++) {
		snprintf(path, sizeof(path), "p%d/" IN_PLACE, i);
		assert_int_equal(calls_in(path), i ? i : 101);
	}
}

TEST(places_that_a_view_has_seen_are_delivered_once)
{
	char prefix[32], path[64];
	struct sample sample = {.variables = (const char *[]){prefix, "99", "/proc/self/cwd"}};
	struct tally *view = NULL;

	for (int i = 1; i <= 100; i++) {
		snprintf(prefix, sizeof(prefix), "v%d", i);
		add(tally, sample, i, 0);
		if (view)
			add(view, sample, i, 0);
		if (i == 30)
			assert_int_equal(gcov_tally_clone(tally, &view, &error), 0);
		if (i == 80) {
			write_out(view, true);
			end_view(TAKE_PTR(view));
		}
	}
	assert_true(GCOV_LEDGER(ledger)->final_count <= 32);
	write_out(tally, true);
	for (int i = 1; i <= 100; i++) {
		snprintf(path, sizeof(path), "v%d/" IN_PLACE, i);
		assert_int_equal(calls_in(path), i);
	}
}

TEST(a_live_process_that_moves_takes_its_counts_along)
{
	deliver_live((struct sample){.variables = (const char *[]){"old", "99", "/proc/self/cwd"}},
		     7);
	add(tally, (struct sample){.variables = (const char *[]){"new", "99", "/proc/self/cwd"}}, 9,
	    0);
	write_out(tally, true);
	assert_int_equal(calls_in("old/" IN_PLACE), 0);
	assert_int_equal(calls_in("new/" IN_PLACE), 9);
	assert_null(GCOV_LEDGER(ledger)->entries->next);
}

TEST(a_process_that_ends_after_its_turn_in_a_view_is_delivered_once)
{
	struct tally *view;

	add(tally, (struct sample){0}, 1000, 0);
	assert_int_equal(gcov_tally_clone(tally, &view, &error), 0);
	add(view, (struct sample){0}, 10, 0);
	add(tally, (struct sample){0}, 30, 0);
	write_out(view, true);
	end_view(view);
	assert_int_equal(calls_in(IN_PLACE), 1010);
	write_out(tally, true);
	assert_int_equal(calls_in(IN_PLACE), 1030);
}

TEST(a_tally_alone_writes_nothing_outside_the_directory)
{
	struct snapshot now = {&(struct word){leaf->address, 1}, 1, 1};
	struct counts added = {0};
	char prefix[32];
	struct sample sample = {.now = &now,
				.variables = (const char *[]){prefix, "99", "/proc/self/cwd"}};

	for (int i = 0; i < 100; i++) {
		snprintf(prefix, sizeof(prefix), "alone/%d", i);
		assert_int_equal(gcov_tally_add(tally, &sample, &added, &findings, &error), 0);
	}
	free(added.items);
	write_out(tally, false);
	assert_int_equal(calls_in(IN_DIRECTORY), 100);
	assert_int_equal(access("alone", F_OK), -1);
}

TEST(a_sample_s_own_pid_names_its_files)
{
	struct sample sample = {.pid = 4242,
				.variables = (const char *[]){"pid%p", "99", "/proc/self/cwd"}};

	findings_blame(&findings, 7, "another");
	add(tally, sample, 3, 0);
	write_out(tally, true);
	assert_int_equal(calls_in("pid4242/" IN_PLACE), 3);
}

TEST(replaces_a_stale_file_and_leaves_a_damaged_one)
{
	add(tally, (struct sample){0}, 5, 0);
	fixture_shell("head -c 50 other/shapes.gcda | tr g G > " IN_PLACE "; cp " IN_PLACE " kept");
	write_out(tally, true);
	assert_only_finding("gcda-damaged");
	fixture_shell("cmp kept " IN_PLACE " && rm " IN_PLACE " && mkfifo " IN_PLACE);
	write_out(tally, true);
	assert_only_finding("gcda-unwritten");
	fixture_shell("rm " IN_PLACE " && ln -s kept " IN_PLACE);
	write_out(tally, true);
	assert_only_finding("gcda-unwritten");
	fixture_shell("mv other/shapes.gcda " IN_PLACE " && chmod 640 " IN_PLACE);
	write_out(tally, true);
	assert_only_finding("gcda-stale");
	assert_int_equal(calls_in(IN_PLACE), 5);
	fixture_shell("test $(stat -c %a " IN_PLACE ") = 640");
}

TEST(gives_up_on_a_lock_and_delivers_later)
{
	_cleanup_close_ int fd = open(IN_PLACE, O_RDWR | O_CREAT, 0666);

	assert_int_equal(fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
	add(tally, (struct sample){0}, 5, 0);
	deliver_only_entry(0);
	assert_only_finding("gcda-unwritten");
	cleanup_close(&fd);
	write_out(tally, true);
	assert_int_equal(calls_in(IN_PLACE), 5);
}

TEST(loses_nothing_to_libgcov_writing_at_the_same_time)
{
	uint64_t ours = 0;
	pid_t child = fork();

	if (!child) {
		execlp("sh", "sh", "-c", "seq 300 | xargs -P 3 -n 1 ./shapes 2> /dev/null", NULL);
		_exit(1);
	}
	for (; waitpid(child, NULL, WNOHANG) == 0; ours++) {
		add(tally, (struct sample){0}, 1, 0);
		deliver_only_entry(60000000000ULL);
	}
	assert_int_equal(findings.count, 0);
	assert_int_equal(calls_in(IN_PLACE), 300UL * STOCK_CALLS + ours);
}

static void deliver_for_ever(void)
{
	for (;;) {
		add(tally, (struct sample){0}, 1000, 0);
		deliver_only_entry(0);
	}
}

TEST(no_kill_of_the_agent_damages_the_file)
{
	fixture_shell("./shapes");
	for (uint64_t round = 0, before = STOCK_CALLS; round < 50; round++) {
		pid_t child = fork();

		if (!child)
			deliver_for_ever();
		usleep(round * 100);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);

		uint64_t after = calls_in(IN_PLACE);

		assert_true(after >= before && after % 1000 == STOCK_CALLS);
		before = after;
	}
}

TEST(appends_to_the_directory_without_delivering_again)
{
	struct count count = {leaf->first_counter, 100};
	struct tally *next;

	add(tally, (struct sample){0}, 5, 0);
	write_out(tally, true);
	/* The next run has a ledger of its own. */
	gcov_delivery.ledger_destroy(ledger);
	assert_int_equal(gcov_delivery.ledger_create(&module->base, true, &ledger, &error), 0);
	assert_int_equal(gcov_tally_create(&module->base, true, &next, &error), 0);
	assert_int_equal(toolchain_gcov.tally_load(next, AT_FDCWD, entry, &error), 0);
	assert_int_equal(gcov_tally_add_counts(next, &(struct counts){&count, 1, 1}, &error), 0);
	count.index = module->base.counter_count;
	assert_int_equal(gcov_tally_add_counts(next, &(struct counts){&count, 1, 1}, &error),
			 -EBADMSG);
	write_out(next, true);
	assert_int_equal(calls_in(IN_DIRECTORY), 105);
	assert_int_equal(calls_in(IN_PLACE), 5);
	fixture_shell("cp " IN_DIRECTORY " other/stored.gcda && cp gcda/*.notes other/stored.gcno");
	fixture_shell("gcov -t other/stored.gcda | grep -q '105:   15:'");
	gcov_tally_destroy(next);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, begin, end)

TEST(a_sample_in_slices_is_one_run)
{
	struct snapshot counted = {&(struct word){leaf->address, 7}, 1, 1}, empty = {0};
	const struct snapshot *slices[] = {&empty, &counted, &empty};
	_cleanup_(counts_deinit) struct counts added = {0};
	struct slicing slicing = {0};

	for (size_t i = 0; i < ARRAY_SIZE(slices); i++) {
		struct sample sample = {.now = slices[i], .slicing = &slicing};

		slicing.is_last = i + 1 == ARRAY_SIZE(slices);
		assert_int_equal(gcov_tally_add(tally, &sample, &added, &findings, &error), 0);
		assert_int_equal(gcov_delivery.ledger_record(ledger, LEDGER_FINAL, tally, &sample,
							     &findings, &error),
				 0);
	}

	const struct gcov_total *totals[] = {&GCOV_TALLY(tally)->counted,
					     &GCOV_LEDGER(ledger)->entries->final.missing};

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		assert_int_equal(totals[i]->counters[leaf->first_counter], 7);
		assert_int_equal(totals[i]->runs[module->object_count].count, 1);
		assert_int_equal(totals[i]->runs[module->object_count].sum_max, 7);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(delivers_only_what_libgcov_did_not_write),
		CASE(a_sample_in_slices_is_one_run),
		CASE(takes_out_what_libgcov_wrote_twice),
		CASE(a_live_process_is_counted_once),
		CASE(a_prefix_for_each_process_takes_bounded_memory),
		CASE(places_that_a_view_has_seen_are_delivered_once),
		CASE(a_live_process_that_moves_takes_its_counts_along),
		CASE(a_process_that_ends_after_its_turn_in_a_view_is_delivered_once),
		CASE(a_tally_alone_writes_nothing_outside_the_directory),
		CASE(a_sample_s_own_pid_names_its_files),
		CASE(replaces_a_stale_file_and_leaves_a_damaged_one),
		CASE(gives_up_on_a_lock_and_delivers_later),
		CASE(loses_nothing_to_libgcov_writing_at_the_same_time),
		CASE(no_kill_of_the_agent_damages_the_file),
		CASE(appends_to_the_directory_without_delivering_again),
	};

	return cmocka_run_group_tests(tests, enter, leave);
}
