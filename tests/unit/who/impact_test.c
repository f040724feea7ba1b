#include "who/impact.h"

#include <stdio.h>

#include "base/text.h"
#include "diff/sample.h"
#include "unit.h"

static int count_lines(const char *hunk, char absent)
{
	int count = 0;

	for (const char *line = hunk; *line; line = strchr(line, '\n') + 1)
		count += *line != absent;
	return count;
}

/*
 * `hunk` is all of the file `name`. `expected` has the first choice of each needed spot on the old
 * side, or "all" and its function's lines; and then the doubts.
 */
static void assert_impact(const char *name, const char *hunk, const char *expected)
{
	_cleanup_(patch_deinit) struct patch patch = {0};
	_cleanup_(doubts_deinit) struct doubts doubts = {0};
	_cleanup_free_ char *diff =
		text_format("--- %s\n+++ %s\n@@ -1,%d +1,%d @@\n%s", name, name,
			    count_lines(hunk, '+'), count_lines(hunk, '-'), hunk);
	struct spots spots = {0};
	struct error error;
	char text[256] = " ";
	FILE *out = fmemopen(text, sizeof(text), "w");

	assert_int_equal(parse_diff(&patch, diff, &error), 0);
	assert_int_equal(impact_find(patch.files, SIDE_OLD, &spots, &doubts), 0);
	doubts_sort(&doubts);
	for (size_t i = 0; i < spots.count; i++) {
		const struct spot *spot = &spots.items[i];
		struct line_range lines = spot->choice_count ? spot->choices[0] : spot->scope;

		if (spot->is_needed)
			fprintf(out, " %s%u-%u", spot->choice_count ? "" : "all ", lines.first,
				lines.last);
	}
	for (size_t i = 0; i < doubts.count; i++)
		fprintf(out, " %s", DOUBT_WORDS[doubts.items[i].kind].id);
	fclose(out);
	free(spots.items);
	assert_string_equal(text + 1, expected);
}

TEST(c)
{
	assert_impact("a.c", " int f() {\n if (a)\n-g(1);\n-h(1);\n+g(2);\n+h(2);\n }\n",
		      "3-3 4-4");
	assert_impact("a.c", " int f() {\n g(1,\n-2);\n+3);\n h();\n }\n", "2-3");
	assert_impact("a.c", " int f() {\n g();\n-for (;; i++)\n+for (;; i--)\n h();\n }\n", "2-2");
	assert_impact("a.c", " int f() {\n if (a)\n g();\n+else\n+h();\n }\n", "all 1-4");
	assert_impact("a.c",
		      " int f() {\n if (a) {\n goto b;\n-static int n = 1;\n+static int n = 2;\n"
		      " b: n++;\n }\n }\n",
		      "2-6");
	assert_impact("a.c", " int f() {\n-g(\"/*\");\n+g(\"//\");\n }\n int x;\n", "2-2");
	assert_impact("a.c", " int f() {\n-a = b - -c;\n+a = b --c;\n }\n", "2-2");
	assert_impact("a.c",
		      " int f() {\n #if A\n if (a) {\n #else\n if (b) {\n #endif\n g();\n }\n }\n"
		      "-int x = 1;\n+int x = 2;\n",
		      "declaration");
	assert_impact("a.c", " int f() {\n #define A \\\n-1\n+2\n }\n", "all 1-4 macro");
	assert_impact("a.c", "-#define A(x) x\n+#define A (x) x\n", "macro");
	assert_impact("a.c", "-TABLE(1)\n+TABLE(2)\n int f() {}\n", "declaration");
	assert_impact("a.c", " struct a x[] = {\n-{f(1)},\n+{f(2)},\n };\n", "declaration");
	assert_impact("a.c", "-int x; // a\n+int  x; /* b */\n", "");
}

TEST(macros_that_may_be_labels)
{
#define SWITCH " int f() {\n switch (x) {\n CASE(0);\n"
	assert_impact("a.c", SWITCH "+CASE(1);\n }\n }\n", "all 1-5");
	assert_impact("a.c", SWITCH "-vmcase(1) {\n+vmcase(2) {\n }\n }\n }\n", "all 1-7");
	assert_impact("a.c", SWITCH "+target(1):\n g();\n }\n }\n", "all 1-6");
	assert_impact("a.c", SWITCH "-g(1);\n+g(2);\n }\n }\n", "4-4");
}

TEST(headings_that_can_send_calls_elsewhere)
{
	assert_impact("a.cc", "-int f() {\n+virtual int f() {\n }\n", "all 1-2 signature");
	assert_impact("a.cc", "-int f(char) {\n+int f(int) {\n }\n", "all 1-2 signature");
	assert_impact("a.rs", " #[test]\n-#[ignore]\n fn f() {\n }\n", "all 1-4 signature");
	assert_impact("a.c", "+__attribute__((constructor))\n void f() {\n }\n",
		      "all 1-2 signature");
}

TEST(cxx)
{
	assert_impact("a.cc", " void f() {\n {\n return;\n }\n-g(1);\n+g(2);\n }\n", "all 1-6");
	assert_impact("a.cc", " void f() {\n enum E {\n-A\n+A = 1\n };\n }\n", "all 1-5");
	assert_impact("a.cc", " void f() {\n g();\n+h();\n auto l = [] {\n };\n }\n", "2-2");
	assert_impact("a.cc", " void f() {\n auto l = [] {\n };\n+h();\n }\n", "all 1-4");
	assert_impact("a.cc",
		      " namespace n {\n template <class T = int> struct A<T(int)> : B {\n public:\n"
		      " A() : x{1}, y(2) {\n-g();\n+h();\n }\n-int x;\n+long x;\n };\n }\n",
		      "5-5 declaration");
	assert_impact("a.cc", " A::A() :\n-x{1} {\n+x{2} {\n }\n", "all 1-3");
	assert_impact("a.cc", " bool operator==(A a) {\n g(R\"x(\n-})\"\n+{\n )x\");\n }\n", "2-4");
	assert_impact("a.cc", " constexpr int f() {\n-return 1'0;\n+return 2'0;\n }\n",
		      "2-2 compile-time");
	assert_impact("a.cc", " struct A : B {\n+void f() override {}\n };\n", "other-function");
	assert_impact("a.cc",
		      " void f() {\n try {\n g();\n }\n-catch (A) {\n+catch (B) {\n }\n }\n",
		      "all 1-7");
}

TEST(rust)
{
	assert_impact("a.rs", " fn f() {\n if let P {\n-a: 1,\n+a: 2,\n } = p {\n }\n }\n", "2-4");
#define MATCH " impl<'a> A<'a> {\n fn f(c: char) -> u8 {\n match c {\n '{' => {\n 1\n }\n"
	assert_impact("a.rs", MATCH "-'b' => 2,\n+'b' => 3,\n _ => 4,\n }\n }\n }\n", "7-7");
	assert_impact("a.rs", MATCH "-'b' => 2,\n+'c' => 2,\n _ => 4,\n }\n }\n }\n", "all 2-10");
	assert_impact("a.rs", MATCH " 'b'\n+| 'c'\n => 2,\n }\n }\n }\n", "all 2-10");
	assert_impact("a.rs", MATCH "+B { c } => 2,\n _ => 4,\n }\n }\n }\n", "all 2-9");
	assert_impact("a.rs", " fn f() {\n v.map(|x| {\n g();\n-x\n+x + 1\n });\n }\n", "4-4");
	assert_impact("a.rs", " /* /* */\n-fn f() {}\n+fn g() {}\n */\n", "");
	assert_impact("a.rs", "-const A: fn() = f;\n+const A: fn() = g;\n", "declaration");
	assert_impact("a.rs", " macro_rules! m {\n-() => { fn f() {} };\n+() => {};\n }\n",
		      "macro");
	assert_impact("a.rs", " mod tests {\n+#[test]\n+fn t() {}\n }\n", "other-function");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(c),
		cmocka_unit_test(macros_that_may_be_labels),
		cmocka_unit_test(headings_that_can_send_calls_elsewhere),
		cmocka_unit_test(cxx),
		cmocka_unit_test(rust),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
