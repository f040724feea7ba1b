#include "source/process/stock_modules.h"

#include <fcntl.h>

#include "toolchain/reporting.h"

/* A failure anywhere here only means that a report will ask for the binary. */
static bool wrote_any(struct module *module, int dir_fd, json_object *files)
{
	const struct toolchain *toolchain = module->toolchain;
	struct tally *tally;
	struct error ignored;
	bool any = false;

	if (toolchain->tally_create(module, false, &tally, &ignored) < 0)
		return false;
	for (size_t i = 0; !any && i < json_object_array_length(files); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(files, i));
		_cleanup_close_ int fd = openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		any = fd >= 0 &&
		      toolchain->reporting->tally_add_stock_file(tally, fd, name, &ignored) > 0;
	}
	toolchain->tally_destroy(tally);
	return any;
}

static bool has_own_file(const struct elf_file *elf, const struct toolchain *toolchain, int dir_fd,
			 json_object *files)
{
	struct module *module = NULL;
	struct error ignored;

	if (toolchain->module_create(elf, &module, &ignored) < 0 || !module)
		return false;
	module->path = elf->path;

	bool any = wrote_any(module, dir_fd, files);

	toolchain->module_destroy(module);
	return any;
}

/* The place in `toolchains` of a binary's only module, or -1. */
static int sole_toolchain(const struct binary *binary)
{
	int found = -1;

	for (int i = 0; toolchains[i]; i++) {
		if (binary->has_module[i] && found >= 0)
			return -1;
		if (binary->has_module[i])
			found = i;
	}
	return found;
}

static void track_if_own(struct catalog *catalog, const struct binary *binary, int dir_fd,
			 json_object *files)
{
	/* Skip a file with two modules: both would be tracked, and the other's zeros be false. */
	int index = sole_toolchain(binary);

	if (index < 0 || binary->has_runtime || binary->is_collected ||
	    !toolchains[index]->reporting->tally_add_stock_file)
		return;

	_cleanup_close_ int fd = open(binary->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	struct error ignored;

	if (fd >= 0 && elf_file_create(fd, binary->path, &elf, &ignored) == 0 &&
	    has_own_file(elf, toolchains[index], dir_fd, files))
		catalog_read(catalog, fd);
}

void stock_modules_track(struct catalog *catalog, int dir_fd, json_object *files)
{
	if (!json_object_array_length(files))
		return;

	/* Reading a file can add to the catalog and take from it, so list the binaries first. */
	size_t count = HASH_COUNT(catalog->binaries);
	struct binary *binary;

	LL_FOREACH(catalog->retired, binary)
		count++;

	_cleanup_free_ const struct binary **seen = calloc(count + 1, sizeof(*seen));

	if (!seen)
		return;
	count = 0;
	for (binary = catalog->binaries; binary; binary = binary->hh.next)
		seen[count++] = binary;
	LL_FOREACH(catalog->retired, binary)
		seen[count++] = binary;
	for (size_t i = 0; i < count; i++)
		track_if_own(catalog, seen[i], dir_fd, files);
}
