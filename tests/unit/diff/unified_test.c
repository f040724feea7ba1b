#include "diff/sample.h"

#include <stdio.h>

#include "unit.h"

#define HEAD "--- a/x.c\n+++ b/x.c\n"
#define GIT_HEAD "diff --git a/x.c b/x.c\nindex 1111111..2222222 100644\n" HEAD
#define MAIL "From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001\n\n"

/* Each file as "OLD>NEW", its flags, and the numbers of its removed and added lines. */
static void describe(const struct patch_file *file, FILE *out)
{
	fprintf(out, "[%s>%s", file->paths[SIDE_OLD] ? file->paths[SIDE_OLD] : "",
		file->paths[SIDE_NEW] ? file->paths[SIDE_NEW] : "");
	if (file->prefix_depth)
		fprintf(out, " depth %u", file->prefix_depth);
	fprintf(out, "%s%s%s", file->is_opaque ? " opaque" : "", file->is_copy ? " copy" : "",
		file->is_cut_short ? " cut" : "");
	for (size_t i = 0; i < file->line_count; i++) {
		const struct patch_line *line = &file->lines[i];

		if (line->kind == PATCH_REMOVED)
			fprintf(out, " -%u", line->numbers[SIDE_OLD]);
		if (line->kind == PATCH_ADDED)
			fprintf(out, " +%u", line->numbers[SIDE_NEW]);
	}
	fputc(']', out);
}

static void assert_reads(const char *diff, const char *expected)
{
	_cleanup_(patch_deinit) struct patch patch = {0};
	struct error error = {""};
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	if (parse_diff(&patch, diff, &error) < 0)
		fail_msg("%s", error.text);
	for (size_t i = 0; i < patch.file_count; i++)
		describe(&patch.files[i], out);
	fclose(out);
	assert_string_equal(text, expected);
}

static void assert_refuses(const char *diff, const char *reason)
{
	_cleanup_(patch_deinit) struct patch patch = {0};
	struct error error = {""};

	assert_int_equal(parse_diff(&patch, diff, &error), -EBADMSG);
	if (!strstr(error.text, reason))
		fail_msg("%s", error.text);
}

TEST(hunks)
{
	assert_reads("\n", "");
	assert_reads(GIT_HEAD "@@ -2,0 +3 @@\n+a\n@@ -7 +7,0 @@ f()\n-b\n", "[x.c>x.c +3 -7]");
	assert_reads(GIT_HEAD "@@ -1,2 +1,2 @@\n--- a/y.c\n+++ b/y.c\n @@ -1 +1 @@\n-- \n2.39\n",
		     "[x.c>x.c -1 +1]");
	assert_reads(GIT_HEAD "@@ -1,3 +1,3 @@\n\n-a\n+b\n", "[x.c>x.c cut -2 +2]");
}

TEST(line_endings_are_no_change)
{
	assert_reads(GIT_HEAD "@@ -1,3 +1,3 @@\n-a\n-b\n-c\n+A\r\n+b\r\n+C\r\n",
		     "[x.c>x.c -1 +1 -3 +3]");
	assert_reads(GIT_HEAD "@@ -1 +1,2 @@\n-a\n\\ No newline at end of file\n+a\n+b\n",
		     "[x.c>x.c +2]");
	assert_reads(GIT_HEAD "@@ -1 +1 @@\n-a\n+\xef\xbb\xbf"
			      "a\n",
		     "[x.c>x.c]");
	assert_reads(GIT_HEAD "@@ -1 +1 @@\n-a\n+\ta\n", "[x.c>x.c -1 +1]");
}

TEST(names_as_git_writes_them)
{
	assert_reads("diff --git a/a b/c.c b/a b/c.c\nold mode 100644\nnew mode 100755\n",
		     "[a b/c.c>a b/c.c]");
	assert_reads(
		"diff --git \"i/\\303\\244\\t\\\".c\" \"w/\\303\\244\\t\\\".c\"\nold mode 100644\n",
		"[\xc3\xa4\t\".c>\xc3\xa4\t\".c]");
	assert_reads("diff --git a/x y b/z\nsimilarity index 100%\nrename from x y\nrename to z\n"
		     "diff --git a/z b/x y\nrename from z\nrename to x y\n",
		     "[x y>z][z>x y]");
	assert_reads("diff --git a/x b/y\ncopy from x\ncopy to y\n", "[x>y copy]");
	assert_reads("diff --git a/x b/x\nnew file mode 100644\nindex 0000000..e69de29\n", "[>x]");
	assert_reads("diff --git a/x b/x\nindex 1..2 100644\nGIT binary patch\nliteral 2\nJcmZ\n",
		     "[x>x opaque]");
}

TEST(names_as_other_tools_write_them)
{
	assert_reads("--- old/s/x.c\t1970-01-01 01:00:00.000000000 +0100\n"
		     "+++ new/s/x.c   2026-01-02 10:00:00.000000000 +0100\n@@ -0,0 +1 @@\n+a\n"
		     "Only in new/s: y.c\nBinary files old/a.o and new/a.o differ\n",
		     "[>new/s/x.c depth 1 +1][new/s/y.c>new/s/y.c depth 1 opaque]"
		     "[new/a.o>new/a.o depth 1 opaque]");
	assert_reads("Index: s/x.c\n====\n--- s/x.c\t(revision 4)\n+++ s/x.c\t(nonexistent)\n"
		     "@@ -1 +0,0 @@\n-a\n",
		     "[s/x.c> -1]");
	assert_reads("diff -r 1a -r 2b x.c\n--- /dev/null\tThu Jan 01 00:00:00 1970 +0000\n"
		     "+++ b/x.c\tFri Jan 02 10:00:00 2026 +0000\n@@ -0,0 +1,1 @@\n+a\n",
		     "[>b/x.c depth 1 +1]");
	assert_reads("--- x.c.orig\n+++ x.c\n@@ -1 +1 @@\n-a\n+b\n", "[x.c>x.c -1 +1]");
	assert_reads("--- x.c\n+++ x.c.new\n@@ -1 +1 @@\n-a\n+b\n", "[x.c>x.c -1 +1]");
}

TEST(a_series_becomes_one_change)
{
	assert_reads(MAIL GIT_HEAD "@@ -9,0 +10,2 @@\n+a\n+b\n@@ -20 +22 @@\n-c\n+d\n" MAIL
				   "diff --git a/x.c b/y.c\nrename from x.c\nrename to y.c\n" HEAD
				   "@@ -2 +1,0 @@\n-z\n@@ -10 +8,0 @@\n-a\n@@ -22 +20 @@\n-d\n+c\n",
		     "[x.c>y.c -2 +9]");
	assert_refuses(GIT_HEAD "@@ -1 +1 @@\n-b\n+c\n" GIT_HEAD "@@ -1 +1 @@\n-a\n+b\n",
		       "oldest first");
}

TEST(what_is_not_a_whole_unified_diff_is_refused)
{
	assert_refuses("*** x.c\n--- y.c\n***************\n", "not a unified diff");
	assert_refuses("diff --cc x.c\n", "combined diff");
	assert_refuses(GIT_HEAD, "cut short");
	assert_refuses("diff --git a/x.c b/x.c\nindex 1111111..2222222 100644\n", "cut short");
	assert_refuses(HEAD "@@ -1,2 +1,3 @@\n a\n", "cut short");
	assert_refuses(HEAD "@@ -1,2 +1,2 @@\n a\n" GIT_HEAD, "line 5: this hunk has fewer");
	assert_refuses(HEAD "@@ -1 +1 @@\n-a\n+b\n+c\n", "not as many");
	assert_refuses(HEAD "@@ -5 +9 @@\n-a\n+b\n", "do not follow");
	assert_refuses(HEAD "@@ -99999999999 +1 @@\n", "not the header");
	assert_refuses("@@ -1 +1 @@\n-a\n+b\n", "no header");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hunks),
		cmocka_unit_test(line_endings_are_no_change),
		cmocka_unit_test(names_as_git_writes_them),
		cmocka_unit_test(names_as_other_tools_write_them),
		cmocka_unit_test(a_series_becomes_one_change),
		cmocka_unit_test(what_is_not_a_whole_unified_diff_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
