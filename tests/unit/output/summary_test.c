#include "output/summary.h"

#include <fcntl.h>
#include <string.h>

#include "output/folder.h"

#define LOSS "{'module': '/bin/app', 'detail': 'it broke', 'fix': 'mend it'}"
#define NOTES "'notes': [{'detail': 'by the way', 'fix': 'ignore it'}]"

/* What is printed for this run.json; to free(). */
static char *summary_of(const char *text, const char *directory, bool quiet)
{
	_cleanup_json_ json_object *run = json_tokener_parse(text);
	_cleanup_close_ int file = open("stderr", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	_cleanup_close_ int saved = dup(STDERR_FILENO);

	assert_non_null(run);
	dup2(file, STDERR_FILENO);
	summary_print(run, directory, NULL, quiet, true);
	dup2(saved, STDERR_FILENO);
	return folder_read("stderr");
}

TEST(a_complete_run_gives_its_figures_and_the_next_command)
{
	_cleanup_free_ char *text =
		summary_of("{'complete': true, 'mode': 'bpf', 'processes': 5, 'killed': 2,"
			   "'modules': [{'kind': 'coverage'}]}",
			   "my out", false);

	assert_string_equal(
		text,
		"profkeep: complete: 1 module from 5 processes (2 killed), with BPF, in my out\n"
		"profkeep: next: profkeep report 'my out'\n");
}

TEST(quiet_hides_all_but_losses)
{
	_cleanup_free_ char *complete =
		summary_of("{'complete': true, 'mode': 'bpf', " NOTES "}", "out", true);
	_cleanup_free_ char *incomplete =
		summary_of("{'complete': false, 'mode': 'no-bpf', 'processes': 1, 'losses': [" LOSS
			   "], " NOTES "}",
			   "out", true);

	assert_string_equal(complete, "");
	assert_string_equal(incomplete,
			    "profkeep: INCOMPLETE: 0 modules from 1 process, without BPF, in out\n"
			    "profkeep: lost: /bin/app: it broke\n"
			    "profkeep:   fix: mend it\n");
}

TEST(long_lists_are_cut_and_say_so)
{
	_cleanup_free_ char *text = summary_of(
		"{'mode': 'bpf', 'losses': [" LOSS "," LOSS "," LOSS "," LOSS "," LOSS "," LOSS
		"," LOSS "], 'running': [{'pid': 1, 'name': 'a'}, {'pid': 2, 'name': 'b'},"
		"{'pid': 3, 'name': 'c'}, {'pid': 4, 'name': 'd'}], " NOTES "}",
		"out", false);

	assert_contains(text, "2 more losses are in out/run.json\n");
	assert_contains(text, "note: by the way\n");
	assert_contains(text, "a pid 1, b pid 2, c pid 3, ...\n");
}

TEST(a_program_s_name_cannot_drive_the_terminal)
{
	_cleanup_free_ char *text = summary_of(
		"{'mode': 'bpf', 'running': [{'pid': 1, 'name': 'x\\u001b[2J'}]}", "out", false);

	assert_contains(text, "[2J pid 1");
	assert_null(strchr(text, '\033'));
}

TEST(the_next_step_suits_what_was_collected)
{
	_cleanup_free_ char *pgo =
		summary_of("{'mode': 'bpf', 'modules': [{'kind': 'ir'}, {'kind': 'front-end'}]}",
			   "out", false);
	_cleanup_free_ char *mixed = summary_of(
		"{'mode': 'bpf', 'modules': [{'kind': 'ir'}, {'kind': 'coverage'}]}", "out", false);
	_cleanup_free_ char *nothing =
		summary_of("{'complete': true, 'mode': 'no-bpf'}", "out", false);

	assert_contains(pgo, "profkeep report out --profdata");
	assert_contains(mixed, "profkeep report out\n");
	assert_contains(nothing,
			"no coverage or PGO counters were seen; build with clang --coverage, clang "
			"-fprofile-instr-generate -fcoverage-mapping, gcc --coverage or "
			"rustc -Cinstrument-coverage");
	assert_contains(nothing, "profkeep flags");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOLDER_CASE(a_complete_run_gives_its_figures_and_the_next_command),
		FOLDER_CASE(quiet_hides_all_but_losses),
		FOLDER_CASE(long_lists_are_cut_and_say_so),
		FOLDER_CASE(a_program_s_name_cannot_drive_the_terminal),
		FOLDER_CASE(the_next_step_suits_what_was_collected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
