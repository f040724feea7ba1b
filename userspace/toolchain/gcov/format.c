#include "toolchain/gcov/format.h"

static bool within(uint8_t character, char first, char last)
{
	return character >= first && character <= last;
}

bool gcov_format_init(struct gcov_format *format, uint32_t version)
{
	uint8_t first = version >> 24, second = version >> 16, third = version >> 8;
	/* Up to GCC 6 the major number was one digit, and the minor two. */
	bool old = within(first, '3', '6');

	if (!(old || within(first, 'A', 'Z')) || !within(second, '0', '9') ||
	    !within(third, '0', '9') || !within(version, ' ', '~'))
		return false;

	unsigned major = old ? first - (unsigned)'0' : gcov_release_major(version);

	*format = (struct gcov_format){
		.version = version,
		.major = major,
		.minor = (old ? (second - '0') * 10 : 0) + (third - '0'),
		.kind_count = old ? 1 : gcov_release_kinds(version),
		.length_unit = major >= 12 ? 1 : 4,
		.has_checksum = major >= 12,
	};
	return true;
}

enum gcov_rule gcov_rule_of(enum gcov_kind kind)
{
	static const enum gcov_rule rules[GCOV_KINDS] = {
		[GCOV_ARCS] = GCOV_COUNT,
		[GCOV_INTERVAL] = GCOV_COUNT,
		[GCOV_POW2] = GCOV_COUNT,
		[GCOV_TOP_VALUES] = GCOV_VALUES,
		[GCOV_INDIRECT_CALLS] = GCOV_VALUES,
		[GCOV_AVERAGE] = GCOV_SUM,
		[GCOV_IOR] = GCOV_BITS,
		[GCOV_FIRST_RUN] = GCOV_LEAST,
		[GCOV_CONDITIONS] = GCOV_BITS,
		[GCOV_PATHS] = GCOV_BITS,
	};

	return rules[kind];
}
