#include "wrapper/compiler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/subprocess.h"
#include "base/text.h"

#ifdef __aarch64__
#define MACHINE "aarch64"
#else
#define MACHINE "x86_64"
#endif

/* Runs the tool, and returns what it printed, to free(); or NULL. */
static char *output_of(struct subprocess *tool)
{
	struct error error;

	if (subprocess_start(tool, &error) < 0 || subprocess_wait(tool, &error) < 0 ||
	    tool->wait_status != 0)
		return NULL;
	if (tool->output.size && tool->output.data[tool->output.size - 1] == '\n')
		tool->output.data[tool->output.size - 1] = 0;
	return (char *)TAKE_PTR(tool->output.data);
}

char *compiler_ask(const char *program, const char *option)
{
	_cleanup_(subprocess_deinit) struct subprocess tool = {0};

	subprocess_add(&tool, "%s", program);
	subprocess_add(&tool, "%s", option);
	return output_of(&tool);
}

/* The number that follows `definition`, or 0. */
static unsigned value_of(const char *macros, const char *definition)
{
	const char *found = strstr(macros, definition);

	return found ? strtoul(found + strlen(definition), NULL, 10) : 0;
}

#define MACRO(macros, name) value_of(macros, "#define " name " ")

static bool read_macros(const char *path, struct compiler *compiler)
{
	const char *const words[] = {path, "-E", "-dM", "-x", "c", "-"};
	_cleanup_(subprocess_deinit) struct subprocess tool = {0};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		subprocess_add(&tool, "%s", words[i]);

	_cleanup_free_ char *macros = output_of(&tool);

	if (!macros)
		return false;
	compiler->is_native = MACRO(macros, "__" MACHINE "__") && MACRO(macros, "__linux__") &&
			      MACRO(macros, "__LP64__") && !MACRO(macros, "__ANDROID__");
	compiler->major = MACRO(macros, "__clang_major__");
	if (compiler->major) {
		compiler->family = COMPILER_CLANG;
	} else if (!MACRO(macros, "__INTEL_COMPILER")) {
		compiler->major = MACRO(macros, "__GNUC__");
		compiler->family = compiler->major ? COMPILER_GCC : COMPILER_UNKNOWN;
	}
	return true;
}

/*
 * A number that changes when the compiler does. A link to ccache stands for the next program of its
 * name on PATH, so PATH is part of it.
 */
static uint64_t identity_of(const char *path, const struct stat *status)
{
	const char *search_path = getenv("PATH");
	uint64_t identity = XXH64(path, strlen(path), status->st_ino ^ status->st_ctime);

	return search_path ? XXH64(search_path, strlen(search_path), identity) : identity;
}

/* The answer is kept as the text of a symbolic link, which appears whole and is read by one call.
 */
struct compiler compiler_identify(const char *path, const char *state)
{
	struct compiler compiler = {0};
	struct stat status;

	if (stat(path, &status) < 0)
		return compiler;

	_cleanup_free_ char *link =
		text_format("%s/compilers/%016" PRIx64, state, identity_of(path, &status));
	_cleanup_free_ char *text = link ? file_read_link(link) : NULL;

	if (text && strlen(text) > 2)
		return (struct compiler){text[0] - '0', strtoul(text + 2, NULL, 10),
					 text[1] == 'n'};
	if (!read_macros(path, &compiler))
		return compiler;

	_cleanup_free_ char *folder = text_format("%s/compilers", state);
	_cleanup_free_ char *answer = text_format("%d%c%u", compiler.family,
						  compiler.is_native ? 'n' : 'x', compiler.major);

	if (link && folder && answer && file_make_directories(AT_FDCWD, folder) == 0)
		(void)!symlink(answer, link);
	return compiler;
}

bool compiler_is_native_target(const char *triple)
{
	return text_starts_with(triple, MACHINE "-") && strstr(triple, "-linux") &&
	       !strstr(triple, "android") && !text_ends_with(triple, "32") &&
	       !text_ends_with(triple, "-none");
}
