#include "report/stock.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "toolchain/llvm/profraw.h"
#include "toolchain/llvm/records.h"

int stock_walk(const struct run_dirs *dirs,
	       int (*visit)(void *context, const struct stock_file *file, struct error *error),
	       void *context, struct error *error)
{
	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		JSON_FOR_EACH(name, dir->json, "stock_files") {
			_cleanup_free_ char *path =
				text_format("%s/%s", dir->path, json_object_get_string(name));

			if (!path)
				return error_no_memory(error);

			_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
			uint64_t word = 0;
			int r = fd < 0 ? -errno : file_read_at(fd, &word, sizeof(word), 8);
			struct stock_file file = {
				.path = path,
				.fd = fd,
				.compiler.raw_version = LLVM_VERSION(word),
				.is_ir = word & LLVM_FLAG_IR,
			};

			if (r < 0 && r != -ENODATA)
				return error_system(error, r, "cannot read the profiles in %s",
						    dir->name);
			if (r == 0 && (r = visit(context, &file, error)) < 0)
				return r;
		}
	}
	return 0;
}

size_t stock_count(const struct run_dirs *dirs)
{
	size_t count = 0;

	for (size_t i = 0; i < dirs->count; i++)
		count += json_get_length(dirs->items[i].json, "stock_files");
	return count;
}

void stock_add_programs(const struct run_dirs *dirs, struct subjects *subjects)
{
	struct error ignored; /* a file that no program claims is reported later */

	for (size_t i = 0; i < dirs->count; i++)
		JSON_FOR_EACH(loss, dirs->items[i].json, "losses")
			if (!strcmp(json_get_text(loss, "cause") ?: "", "unlinked") &&
			    json_get_text(loss, "module"))
				subjects_add_binary(subjects, json_get_text(loss, "module"), false,
						    &ignored);
}

struct linking {
	const struct module *module;
	const char *folder;
	int count;
};

static int link_if_own(void *context, const struct stock_file *file, struct error *error)
{
	struct linking *linking = context;
	int r = llvm_profraw_matches(linking->module, file->fd);

	if (r <= 0)
		return r ? error_system(error, r, "cannot read %s", file->path) : 0;

	_cleanup_free_ char *link = text_format("%s/%d.profraw", linking->folder, linking->count++);

	if (!link)
		return error_no_memory(error);
	return symlink(file->path, link) < 0 ? error_system(error, -errno, "cannot create %s", link)
					     : 0;
}

int stock_link_files(const struct run_dirs *dirs, const struct subject *subject, const char *folder,
		     struct error *error)
{
	struct linking linking = {subject->module, folder, 0};

	return stock_walk(dirs, link_if_own, &linking, error) ?: linking.count;
}
