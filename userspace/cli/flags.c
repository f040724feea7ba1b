/* `profkeep flags`: prints the flags in profkeep's .pc files, without needing pkg-config. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/installation.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"

#define MAX_FILE_BYTES 65536
#define INCLUDE_FLAG "-I${includedir}"

extern const struct command command_flags;

/*
 * Reads the package's .pc file into `content`. Returns the prefix under which it was found, to
 * free(), or NULL.
 */
static char *find_package(const char *package, struct buffer *content)
{
	_cleanup_free_ char *file = text_format("lib/pkgconfig/%s.pc", package);
	_cleanup_free_ char *prefix = file ? installation_find_prefix(file) : NULL;
	_cleanup_free_ char *path = prefix ? text_format("%s/%s", prefix, file) : NULL;

	if (!path || file_read(AT_FDCWD, path, MAX_FILE_BYTES, content) < 0)
		return NULL;
	return TAKE_PTR(prefix);
}

/* Prints a line of a .pc file, with its variables replaced by paths under `prefix`. */
static void print_expanded(const char *text, const char *prefix)
{
	static const char *const variables[][2] = {{"${libdir}", "lib"},
						   {"${includedir}", "include"}};

	/* Like pkg-config, omit -I/usr/include: a musl or cross build would get glibc's headers. */
	if (!strcmp(prefix, "/usr") && text_starts_with(text, INCLUDE_FLAG))
		text += strlen(INCLUDE_FLAG);
	while (*text) {
		size_t i = 0;

		while (i < ARRAY_SIZE(variables) && !text_starts_with(text, variables[i][0]))
			i++;
		if (i == ARRAY_SIZE(variables)) {
			putchar(*text++);
			continue;
		}
		printf("%s/%s", prefix, variables[i][1]);
		text += strlen(variables[i][0]);
	}
}

static int print_flags(const char *package)
{
	_cleanup_(buffer_deinit) struct buffer content = {0};
	_cleanup_free_ char *prefix = find_package(package, &content);
	char *rest = (char *)content.data;
	const char *separator = "";

	if (!prefix) {
		log_message("cannot find lib/pkgconfig/%s.pc beside this command; run it from the "
			    "build tree, or after 'make install'",
			    package);
		return EXIT_OWN_FAILURE;
	}
	if (strpbrk(prefix, " \t\n,*?[")) {
		log_message("a shell or a compiler would split the path %s; install profkeep under "
			    "one without spaces, commas or wildcards",
			    prefix);
		return EXIT_OWN_FAILURE;
	}
	for (char *line; (line = strsep(&rest, "\n"));) {
		if (text_starts_with(line, "Cflags: ") || text_starts_with(line, "Libs: ")) {
			fputs(separator, stdout);
			print_expanded(strchr(line, ' ') + 1, prefix);
			separator = " ";
		}
	}
	putchar('\n');
	return 0;
}

static int run(int argc, char **argv)
{
	enum {
		GCC = 256,
		CLANG_GCOV,
		RUST
	};
	static const char *const packages[] = {"profkeep-gcc", "profkeep-clang-gcov",
					       "profkeep-rust"};
	static const struct option options[] = {{"gcc", no_argument, NULL, GCC},
						{"clang-gcov", no_argument, NULL, CLANG_GCOV},
						{"rust", no_argument, NULL, RUST},
						{"help", no_argument, NULL, 'h'},
						{0}};
	const char *package = NULL;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option < GCC)
			return command_other_option(&command_flags, option, argv);
		if (package)
			return command_misuse(&command_flags,
					      "give one of --gcc, --clang-gcov and --rust");
		package = packages[option - GCC];
	}
	if (optind < argc)
		return command_misuse(&command_flags, "unexpected argument '%s'", argv[optind]);
	return print_flags(package ? package : "profkeep-llvm");
}

static const char help[] =
	"Usage: profkeep flags [--gcc | --clang-gcov | --rust]\n"
	"\n"
	"Prints what to add to an instrumented build so that its counters live in memory\n"
	"shared with the agent. That needs neither root nor BPF. The default is for clang.\n"
	"The pkg-config packages profkeep-llvm, profkeep-gcc, profkeep-clang-gcov and\n"
	"profkeep-rust say the same.\n"
	"\n"
	"Options:\n"
	"  --gcc         for gcc --coverage and -fprofile-generate\n"
	"  --clang-gcov  for clang --coverage, which Meson's b_coverage gives it\n"
	"  --rust        for RUSTFLAGS\n"
	"\n"
	"Examples:\n"
	"  clang -fprofile-instr-generate -fcoverage-mapping app.c $(profkeep flags)\n"
	"  gcc --coverage app.c $(profkeep flags --gcc)\n"
	"  clang --coverage app.c $(profkeep flags --clang-gcov)\n"
	"  RUSTFLAGS=\"-Cinstrument-coverage $(profkeep flags --rust)\" cargo build\n";

const struct command command_flags = {
	.name = "flags",
	.summary = "print the compiler flags that link the runtime",
	.help = help,
	.run = run,
};
