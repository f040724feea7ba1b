#include "runtime/jvmti/names.h"

#include <string.h>

#include "unit.h"

static void expect(char *found, const char *wanted)
{
	assert_string_equal(found, wanted);
	free(found);
}

TEST(test_methods_read_as_in_source)
{
	expect(names_method("LMain;", "<init>", "()V"), "Main.<init>()");
	expect(names_method("La/B$C;", "f", "(BCDFIJSZ)J"),
	       "a.B$C.f(byte, char, double, float, int, long, short, boolean)");
	expect(names_method("La/B;", "f", "([[Ljava/lang/String;[ILjava/lang/ref/Reference;)V"),
	       "a.B.f(String[][], int[], java.lang.ref.Reference)");
	expect(names_method("La/B;", "f", "(Ljava/util/Date;Ljava/sql/Date;)V"),
	       "a.B.f(java.util.Date, java.sql.Date)");
	expect(names_method("La/B$$Lambda.0x01;", "run", "()V"), "a.B$$Lambda/0x01.run()");
}

TEST(test_files_have_their_package_s_path)
{
	expect(names_file("Ljava/util/Map$Entry;", "Map.java"), "java/util/Map.java");
	expect(names_file("LMainKt;", "Main.kt"), "Main.kt");
	expect(names_file("La/B$$Lambda.0x01;", NULL), "a/B$$Lambda.class");
	expect(names_file("La/B;", ""), "a/B.class");
}

TEST(test_text_becomes_plain_utf8)
{
	expect(names_method("LA;", "\xed\xa0\xb5\xed\xb0\x80\xc3\xa9", "()V"),
	       "A.\xf0\x9d\x90\x80\xc3\xa9()");
	expect(names_file("LA;", "a\nb\xed\xa0"), "a?b\xed\xa0");
}

TEST(test_a_descriptor_may_be_cut_anywhere)
{
	static const char whole[] = "(ZZZ[[Ljava/lang/String;[ZLa;)V";

	for (size_t length = 0; length < sizeof(whole); length++) {
		char *descriptor = strndup(whole, length), *name = names_method("", "", descriptor);

		assert_int_equal(name[strlen(name) - 1], ')');
		free(name);
		free(descriptor);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_methods_read_as_in_source),
		cmocka_unit_test(test_files_have_their_package_s_path),
		cmocka_unit_test(test_text_becomes_plain_utf8),
		cmocka_unit_test(test_a_descriptor_may_be_cut_anywhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
