#include "counters/label.h"

#include "counters/sys.h"

/* Points `piece` at the variable's "NAME=value". Returns 1, or 0 if it is unset or too long. */
static size_t add_variable(struct iovec *piece, const char *name)
{
	const char *entry = name ? environment_entry(name) : NULL;
	size_t size = entry ? text_length(entry) + 1 : 0;

	*piece = (struct iovec){(void *)entry, size};
	return size && size <= PROTOCOL_MAX_VARIABLE_BYTES;
}

size_t profkeep_label_list(struct iovec *pieces)
{
	static const char of_tests[][24] = {PROTOCOL_TEST_VARIABLE, PROTOCOL_CARGO_VARIABLE,
					    PROTOCOL_NEXTEST_VARIABLES};
	size_t count = add_variable(pieces, PROTOCOL_LABEL_VARIABLE);

	_Static_assert(2 + sizeof(of_tests) / sizeof(*of_tests) <= PROTOCOL_MAX_VARIABLES, "fits");
	count += add_variable(&pieces[count], environment_value(PROTOCOL_LABEL_SOURCE_VARIABLE));
	if (!environment_entry(PROTOCOL_TEST_VARIABLE))
		return count;
	for (size_t i = 0; i < sizeof(of_tests) / sizeof(*of_tests); i++)
		count += add_variable(&pieces[count], of_tests[i]);
	return count;
}

uint64_t profkeep_label_digest(void)
{
	struct iovec pieces[PROTOCOL_MAX_VARIABLES];
	size_t count = profkeep_label_list(pieces);
	uint64_t digest = 0;

	for (size_t i = 0; i < count; i++)
		digest += text_hash(pieces[i].iov_base);
	return digest;
}

static const char *base_name(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	return name;
}

/* Writes the variable's entry into zeroed memory. False if this is no test program. */
static bool describe_program(char *entry, const char *package)
{
	char *command =
		text_put(text_put(text_put(entry, PROTOCOL_CARGO_VARIABLE "="), package), "\n");
	_cleanup_close_ int fd = sys_open("/proc/self/cmdline");
	long size = fd < 0 ? fd : sys_read_at(fd, command, PROTOCOL_MAX_COMMAND_BYTES, 0);
	int words = 1;

	if (size <= 0 || !protocol_is_cargo_test(base_name(command)))
		return false;
	for (long i = 0; i < size - 1 && words < PROTOCOL_CARGO_WORDS; i++) {
		if (!command[i]) {
			command[i] = '\n';
			words++;
		}
	}
	return true;
}

/*
 * setenv() would call the program's malloc(), and could move the environment under another thread.
 * Replacing one pointer does neither. The new entry has a mapping of its own, which outlives this
 * module.
 */
void profkeep_label_pass_down(void)
{
	enum {
		MAX_PACKAGE_BYTES = 1024
	};
	extern char **environ;
	const char *empty = environment_entry(PROTOCOL_CARGO_VARIABLE);

	if (!empty || empty[sizeof(PROTOCOL_CARGO_VARIABLE)])
		return;

	const char *package = environment_value(PROTOCOL_PACKAGE_VARIABLE);

	if (!package || text_length(package) > MAX_PACKAGE_BYTES ||
	    environment_entry(PROTOCOL_NEXTEST_TEST_VARIABLE))
		return;

	char *entry = sys_map(NULL, PROTOCOL_MAX_VARIABLE_BYTES, -1, 0);

	if (!entry)
		return;
	if (!describe_program(entry, package)) {
		sys(munmap, entry, PROTOCOL_MAX_VARIABLE_BYTES);
		return;
	}
	for (char **slot = environ; *slot; slot++)
		if (*slot == empty)
			__atomic_store_n(slot, entry, __ATOMIC_RELEASE);
}
