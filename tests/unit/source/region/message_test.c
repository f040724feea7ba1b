#include "source/region/message.h"

#include "unit.h"

struct packet {
	struct protocol_message fields;
	char text[8];
};

static const struct packet sound = {
	.fields = {.head = {PROTOCOL_MAGIC, PROTOCOL_VERSION, PROTOCOL_REGION},
		   .kind = REGION_LLVM,
		   .command_bytes = 4,
		   .span_count = 2,
		   .spans = {{8192, 10, 4096}, {4096, 16, 8192}}},
	.text = "cmd\0A=b",
};

static int parse(struct packet packet, size_t size)
{
	struct message message;
	struct error error;

	return message_parse(&packet, size, &message, &error);
}

TEST(a_sound_message_comes_with_its_spans_in_order)
{
	struct message message;
	struct error error;

	assert_int_equal(message_parse(&sound, sizeof(sound), &message, &error), 0);
	assert_int_equal(message.fields.spans[0].address, 4096);
	assert_string_equal(message.command.data, "cmd");
	assert_string_equal(message.variables.data, "A=b");
}

TEST(a_bad_message_is_refused)
{
	struct packet overlapping = sound, many = sound, newer = sound;

	overlapping.fields.spans[1].size = 5000;
	many.fields.span_count = PROTOCOL_MAX_SPANS + 1;
	newer.fields.head.version++;
	assert_int_equal(parse(overlapping, sizeof(sound)), -EBADMSG);
	assert_int_equal(parse(many, sizeof(sound)), -EBADMSG);
	assert_int_equal(parse(sound, sizeof(sound) - 1), -EBADMSG);
	assert_int_equal(parse(sound, 100), -EBADMSG);
	assert_int_equal(parse(newer, sizeof(struct protocol_head)), -EPROTONOSUPPORT);
}

TEST(a_sequel_may_keep_the_size_of_a_command_that_it_does_not_have)
{
	struct packet sequel = sound;
	struct message message;
	struct error error;

	sequel.fields.flags = REGION_SEQUEL;
	assert_int_equal(message_parse(&sequel, sizeof(sequel.fields), &message, &error), 0);
	assert_int_equal(message.command.size, 0);
	assert_int_equal(parse(sound, sizeof(sound.fields)), -EBADMSG);

	assert_int_equal(message_parse(&sequel, sizeof(sequel), &message, &error), 0);
	assert_string_equal(message.command.data, "cmd");

	memcpy(sequel.text, "ABC=def", sizeof(sequel.text));
	assert_int_equal(message_parse(&sequel, sizeof(sequel), &message, &error), 0);
	assert_string_equal(message.variables.data, "ABC=def");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sound_message_comes_with_its_spans_in_order),
		cmocka_unit_test(a_bad_message_is_refused),
		cmocka_unit_test(a_sequel_may_keep_the_size_of_a_command_that_it_does_not_have),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
