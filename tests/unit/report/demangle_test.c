#include "report/demangle.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "unit.h"

static void assert_demangles(const char *name, bool with_parameters, const char *expected)
{
	_cleanup_free_ char *plain = demangle(name, with_parameters);

	assert_string_equal(plain, expected);
}

TEST(names_of_each_language_become_plain)
{
	assert_demangles("util.c;init", true, "init");
	assert_demangles("a.cc:_ZN3box4sizeEi", true, "box::size(int)");
	assert_demangles("_ZN3box4sizeEi", false, "box::size");
	assert_demangles("_ZN3app4main17h0123456789abcdefE", true, "app::main");
	assert_demangles("_RNvCs1234_3app4main", true, "app::main");
	assert_demangles("_Zjunk", true, "_Zjunk");
}

TEST(a_name_that_doubles_at_each_step_stays_mangled)
{
	char name[1000] = "_Z1f1AI1BE";

	for (const char *step = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
		sprintf(name + strlen(name), "S_IS%c_S%c_E", *step, *step);
	assert_demangles(name, false, "f");
	assert_demangles(name, true, name);
}

TEST(a_name_may_leave_parts_out)
{
	static const char *const cases[][2] = {
		{"box::Stack<int>::push(int)", "push"},
		{"box::Stack<int>::push(int)", "Stack::push"},
		{"box::Stack<int>::push(int) const &", "box::Stack<int>::push(int)"},
		{"int max<int>(int, int)", "max"},
		{"f(int, char)", "f(int,char)"},
		{"(anonymous namespace)::name[abi:cxx11]()", "name"},
		{"Vector::operator<(Vector const&)", "Vector::operator<"},
		{"Vector::operator()(int)", "operator()"},
		{"Vector::~Vector()", "~Vector"},
		{"<app::Cart>::add", "app::Cart::add"},
		{"<app::Cart as core::fmt::Display>::fmt", "Cart::fmt"},
		{"app::sum::<i32>", "app::sum"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!demangle_matches(cases[i][0], cases[i][1]))
			fail_msg("%s is not %s", cases[i][1], cases[i][0]);
}

TEST(a_name_matches_no_other_function)
{
	static const char *const cases[][2] = {
		{"pushed(int)", "push"},
		{"re_push(int)", "push"},
		{"box::Stack<int>::push(int)", "Stack"},
		{"box::Stack<int>::push(int)", "Stack<char>::push"},
		{"main::{lambda(int)#1}::operator()(int) const", "main"},
		{"run()::{lambda()#1}::operator()() const", "run"},
		{"draw(Shape, box::Pen)", "Pen"},
		{"Item first<Item>()", "Item"},
		{"Item first<box::Pen>()", "Pen"},
		{"app::main::{closure#0}", "main"},
		{"<app::Cart as core::fmt::Display>::fmt", "Cart"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (demangle_matches(cases[i][0], cases[i][1]))
			fail_msg("%s is taken for %s", cases[i][1], cases[i][0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_of_each_language_become_plain),
		cmocka_unit_test(a_name_that_doubles_at_each_step_stays_mangled),
		cmocka_unit_test(a_name_may_leave_parts_out),
		cmocka_unit_test(a_name_matches_no_other_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
