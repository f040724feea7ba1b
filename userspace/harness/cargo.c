#include "harness/cargo.h"

#include <dirent.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "runtime/counters/protocol.h"

const char *const cargo_variables[] = {PROTOCOL_CARGO_VARIABLE, PROTOCOL_PACKAGE_VARIABLE,
				       PROTOCOL_NEXTEST_VARIABLES, NULL};

/* How a test program was started. */
struct invocation {
	const char *package;
	const char *words[PROTOCOL_CARGO_WORDS]; /* the first of its command; "" after the last */
	bool is_by_nextest;
};

/* Cargo records a test program in a file whose name is one of these prefixes, then the target's. */
static const struct target_kind {
	const char *prefix;
	const char *option;	/* of `cargo test`, before the target's name */
	const char *nextest_id; /* between the package's name and the target's */
} kinds[] = {
	{"test-lib-", NULL, NULL},
	{"test-integration-test-", "--test", "::"},
	{"test-bin-", "--bin", "::bin/"},
	{"test-example-", "--example", "::example/"},
	{"test-bench-", "--bench", "::bench/"},
};

static char *name_test(const struct invocation *run, const struct target_kind *kind,
		       const char *target)
{
	if (!run->is_by_nextest && !kind->option)
		return text_format("-p %s --lib", run->package);
	if (!run->is_by_nextest)
		return text_format("-p %s %s %s", run->package, kind->option, target);
	/* nextest also runs each program to list its tests. */
	if (strcmp(run->words[1], "--exact") != 0)
		return NULL;
	if (!kind->nextest_id)
		return text_format("%s %s", run->package, run->words[2]);
	return text_format("%s%s%s %s", run->package, kind->nextest_id, target, run->words[2]);
}

/* Takes over `folder`, which may be NULL. */
static char *name_from_records(const struct invocation *run, char *folder)
{
	DIR *directory = folder ? opendir(folder) : NULL;
	char *name = NULL;

	free(folder);
	if (!directory)
		return NULL;
	for (struct dirent *entry; !name && (entry = readdir(directory));) {
		const char *file = entry->d_name;

		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			if (text_starts_with(file, kinds[i].prefix) &&
			    !text_ends_with(file, ".json"))
				name = name_test(run, &kinds[i], file + strlen(kinds[i].prefix));
	}
	closedir(directory);
	return name;
}

static char *name_of(const struct invocation *run)
{
	const char *program = run->words[0], *file = path_base_name(program);
	int folder_length = file - program;

	if (*program != '/' || !protocol_is_cargo_test(file))
		return NULL;
	if (!strcmp(file, PROTOCOL_DOCTEST_PROGRAM))
		return text_format("-p %s --doc", run->package);

	char *name = name_from_records(run, text_format("%.*s../.fingerprint/%s%s", folder_length,
							program, run->package, strrchr(file, '-')));

	if (name)
		return name;
	/* Cargo's newer layout has a folder for each program, with its records. */
	return name_from_records(run, text_format("%.*s../fingerprint", folder_length, program));
}

char *cargo_test_of_variables(const char *variables, size_t size)
{
	const char *passed = proc_variable(variables, size, PROTOCOL_CARGO_VARIABLE);
	const char *binary = proc_variable(variables, size, "NEXTEST_BINARY_ID");
	const char *test = proc_variable(variables, size, PROTOCOL_NEXTEST_TEST_VARIABLE);

	if (!passed || !*passed)
		return binary && test ? text_format("%s %s", binary, test) : NULL;

	_cleanup_free_ char *lines = strdup(passed);
	char *rest = lines;
	struct invocation run = {.package = strsep(&rest, "\n"),
				 .is_by_nextest = proc_variable(variables, size, "NEXTEST")};

	for (size_t i = 0; i < PROTOCOL_CARGO_WORDS; i++)
		run.words[i] = rest ? strsep(&rest, "\n") : "";
	return name_of(&run);
}

char *cargo_test_of_command(const char *command, size_t command_size, const char *variables,
			    size_t size)
{
	struct invocation run = {
		.package = proc_variable(variables, size, PROTOCOL_PACKAGE_VARIABLE),
		.is_by_nextest = proc_variable(variables, size, "NEXTEST"),
	};
	size_t offset = 0;

	for (size_t i = 0; i < PROTOCOL_CARGO_WORDS; i++) {
		run.words[i] = offset < command_size ? command + offset : "";
		offset += strlen(run.words[i]) + 1;
	}
	return run.package ? name_of(&run) : NULL;
}
