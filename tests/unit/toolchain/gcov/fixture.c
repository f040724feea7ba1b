#include "toolchain/gcov/fixture.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/gcov/clang/clang.h"

struct error error;
static char directory[] = "/tmp/profkeep-unit-XXXXXX";

int fixture_enter(void **state _unused_)
{
	_cleanup_free_ char *source = realpath("tests/programs/gcov/shapes.c", NULL);

	unsetenv("GCOV_PREFIX");
	unsetenv("GCOV_PREFIX_STRIP");
	return !source || setenv("SOURCE", source, 1) < 0 || !mkdtemp(directory) ||
	       chdir(directory) < 0;
}

int fixture_leave(void **state _unused_)
{
	_cleanup_free_ char *command = text_format("rm -r %s", directory);

	return system(command);
}

void fixture_shell(const char *command)
{
	if (system(command) != 0)
		fail_msg("failed: %s", command);
}

static int open_with(const struct toolchain *toolchain, const char *path, struct module **module)
{
	_cleanup_close_ int fd = open(path, O_RDONLY);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	int r = elf_file_create(fd, path, &file, &error);

	if (r == 0)
		r = toolchain->module_create(file, module, &error);

	if (r == 0 && *module)
		(*module)->path = (*module)->name = "shapes";
	return r;
}

int fixture_open(const char *path, struct module **module)
{
	return open_with(&toolchain_gcov, path, module);
}

struct gcov_module *fixture_build(const char *compiler)
{
	_cleanup_free_ char *command =
		text_format("rm -f shapes.gc* && %s \"$SOURCE\" -o shapes", compiler);
	const struct toolchain *toolchain =
		text_starts_with(compiler, "clang") ? &toolchain_clang_gcov : &toolchain_gcov;
	struct module *module = NULL;

	fixture_shell(command);
	assert_int_equal(open_with(toolchain, "shapes", &module), 0);
	assert_non_null(module);
	return GCOV_MODULE(module);
}

const struct gcov_function *fixture_function(struct gcov_module *module, const char *name)
{
	for (size_t i = 0; i < module->function_count; i++)
		if (!strcmp(toolchain_gcov.function_name(&module->base, i) ?: "", name))
			return &module->functions[i];
	fail_msg("no function %s", name);
	abort();
}

void fixture_read(const char *path, struct buffer *out)
{
	out->size = 0;
	assert_int_equal(file_read(AT_FDCWD, path, GCDA_MAX_BYTES, out), 0);
}
