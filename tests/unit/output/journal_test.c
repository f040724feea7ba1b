#include "output/journal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "collect/fixture.h"
#include "output/folder.h"

static struct label_table labels;
static struct tree tree;
static struct journal journal;
static json_object *lines; /* of the file, as last published */

static int start(void **state)
{
	labels = (struct label_table){0};
	tree = (struct tree){.labels = &labels};
	journal = (struct journal){.dir_fd = AT_FDCWD, .fd = -1, .run = 2, .epoch_offset_ns = 1000};
	return folder_enter(state);
}

static int finish(void **state)
{
	json_object_put(TAKE_PTR(lines));
	journal_deinit(&journal);
	tree_deinit(&tree);
	label_table_deinit(&labels);
	return folder_leave(state);
}

static struct process *begin(int pid, const struct process *parent)
{
	return tree_fork(&tree, pid, pid, parent, 10);
}

/* As the agent does, moves an ended process from memory to the journal. */
static void retire(struct process *process, int status)
{
	tree_end(&tree, process, status, 20);
	journal_add(&journal, process);
	tree_remove(&tree, process);
}

/* Returns the number of lines. */
static size_t publish(bool is_last)
{
	assert_int_equal(journal_publish(&journal, &tree, is_last), 0);

	_cleanup_free_ char *text = folder_read(PROCESSES_FILE);

	json_object_put(lines);
	lines = json_object_new_array();
	for (char *line, *rest = text; *(line = strsep(&rest, "\n"));) {
		assert_non_null(rest);
		assert_true(json_append(lines, json_tokener_parse(line)));
	}
	return json_object_array_length(lines);
}

static json_object *line_at(size_t index)
{
	return json_object_array_get_idx(lines, index);
}

TEST(a_line_says_all_that_is_known)
{
	struct process *child = begin(41, begin(40, NULL));

	journal.event_names = (const char *const[]){"page-faults"};
	journal.event_count = 1;
	assert_int_equal(journal_open(&journal, false), 0);
	tree_describe(&tree, child, STRINGS("./app\0two\nlines\0"), STRINGS("PROFKEEP_LABEL=t"));
	child->execs = 1;
	child->cpu_ns = 5;
	child->peak_bytes = 4096;
	child->events[0] = 77;
	retire(child, W_EXITCODE(3, 0));
	assert_int_equal(publish(true), 2);
	assert_json_equal(line_at(0),
			  "{'format': 1, 'run': 2, 'id': 2, 'parent': 1, 'pid': 41, 'ppid': 40,"
			  "'command': ['./app', 'two\\nlines', ''], 'execs': 1, 'label': 't',"
			  "'start_ns': 1010, 'end_ns': 1020, 'end': 'exit', 'exit_code': 3,"
			  "'cpu_ns': 5, 'peak_bytes': 4096, 'events': {'page-faults': 77}}");
	assert_json_equal(line_at(1), "{'format': 1, 'run': 2, 'id': 1, 'pid': 40, 'command': [],"
				      "'execs': 0, 'start_ns': 1010, 'end': 'running'}");
}

TEST(each_end_has_its_word)
{
	static const struct {
		int status;
		bool out_of_memory;
		const char *end;
		int signal;
	} ends[] = {
		{SIGKILL, false, "signal", SIGKILL},
		{SIGKILL, true, "oom", SIGKILL},
		{SIGSEGV | WCOREFLAG, true, "signal", SIGSEGV},
		{STATUS_UNKNOWN, false, "unknown", 0},
	};

	assert_int_equal(journal_open(&journal, false), 0);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct process *process = begin(40, NULL);

		process->out_of_memory = ends[i].out_of_memory;
		retire(process, ends[i].status);
		assert_int_equal(publish(false), i + 1);
		assert_string_equal(json_get_text(line_at(i), "end"), ends[i].end);
		assert_int_equal(json_get_u64(line_at(i), "signal"), ends[i].signal);
	}
}

TEST(a_live_process_has_one_line_however_often_it_is_published)
{
	struct process *process = begin(40, NULL);

	assert_int_equal(journal_open(&journal, false), 0);
	assert_int_equal(publish(false), 1);
	assert_int_equal(publish(false), 1);
	retire(process, 0);
	assert_int_equal(publish(true), 1);
	assert_string_equal(json_get_text(line_at(0), "end"), "exit");
	assert_false(folder_has(JOURNAL_FILE) || folder_has(PROCESSES_FILE ".partial"));
}

TEST(ended_processes_leave_memory_and_keep_their_order)
{
	const size_t count = 3000;

	assert_int_equal(journal_open(&journal, false), 0);
	for (size_t i = 0; i < count; i++)
		retire(begin(40, NULL), 0);
	assert_true(journal.pending.size < journal.size);
	assert_false(folder_has(PROCESSES_FILE));
	assert_int_equal(publish(false), count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(json_get_u64(line_at(i), "id"), i + 1);
}

TEST(appending_keeps_the_earlier_lines)
{
	folder_write(PROCESSES_FILE, "{\"run\": 1}\n");
	folder_write(JOURNAL_FILE, "left by an agent that was killed");
	assert_int_equal(journal_open(&journal, true), 0);
	retire(begin(40, NULL), 0);
	assert_int_equal(publish(true), 2);
	assert_json_equal(line_at(0), "{'run': 1}");
	assert_int_equal(json_get_u64(line_at(1), "run"), 2);
}

TEST(a_journal_that_has_lost_lines_is_never_published)
{
	_cleanup_close_ int full_disk = open("/dev/full", O_WRONLY | O_CLOEXEC);

	assert_int_equal(journal_open(&journal, false), 0);

	_cleanup_close_ int good_disk = dup(journal.fd);

	retire(begin(40, NULL), 0);
	assert_int_equal(dup2(full_disk, journal.fd), journal.fd);
	assert_int_equal(journal_publish(&journal, &tree, false), -ENOSPC);
	assert_int_equal(dup2(good_disk, journal.fd), journal.fd);
	assert_int_equal(journal_publish(&journal, &tree, true), -ENOSPC);
	assert_false(folder_has(PROCESSES_FILE));
}

TEST(a_large_journal_is_copied_only_when_it_has_grown)
{
	journal.size = journal.published_size = 1 << 20;
	assert_true(journal_is_cheap(&journal));
	journal.published_size = 100 << 20;
	journal.size = 110 << 20;
	assert_false(journal_is_cheap(&journal));
	journal.size = 130 << 20;
	assert_true(journal_is_cheap(&journal));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_line_says_all_that_is_known),
		CASE(each_end_has_its_word),
		CASE(a_live_process_has_one_line_however_often_it_is_published),
		CASE(ended_processes_leave_memory_and_keep_their_order),
		CASE(appending_keeps_the_earlier_lines),
		CASE(a_journal_that_has_lost_lines_is_never_published),
		CASE(a_large_journal_is_copied_only_when_it_has_grown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
