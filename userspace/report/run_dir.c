#include "report/run_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "output/directory.h"
#include "toolchain/findings.h"
#include "toolchain/toolchain.h"

#define MAX_LOSSES_SHOWN 5
#define SPARE_DESCRIPTORS 16

int run_dir_check_format(const struct run_dir *dir, const char *file, json_object *object,
			 struct error *error)
{
	uint64_t format = json_get_u64(object, "format");

	if (!format)
		return error_set(error, -EBADMSG, "%s/%s is damaged: it has no \"format\"",
				 dir->name, file);
	if (format > RUN_FORMAT)
		return error_set(error, -ENOTSUP,
				 "%s/%s has format %" PRIu64
				 ", which is newer than this profkeep's "
				 "(%d); upgrade profkeep",
				 dir->name, file, format, RUN_FORMAT);
	return 0;
}

/* Whether a file name from run.json stays inside the directory. Accepts NULL. */
static bool is_own_file(const char *name)
{
	return name && *name && *name != '/' && !text_starts_with(name, "../") &&
	       !strstr(name, "/../");
}

/*
 * Checks that each name in the array `key` of `owner` is a regular file in the directory. A
 * module's files must not be empty. A stock file may be, since a killed program leaves it so.
 */
static int check_files(const struct run_dir *dir, json_object *owner, const char *key,
		       struct error *error)
{
	for (size_t i = 0; i < json_get_length(owner, key); i++) {
		const char *name = json_object_get_string(json_get_item(owner, key, i));
		struct stat status;

		if (!is_own_file(name))
			return error_set(error, -EBADMSG,
					 "%s/run.json is damaged: it lists a file outside %s",
					 dir->name, dir->name);
		if (fstatat(dir->fd, name, &status, 0) < 0)
			return error_system(error, -errno, "%s is half-written or half-copied: %s",
					    dir->name, name);
		if (!S_ISREG(status.st_mode) || (!status.st_size && !strcmp(key, "files")))
			return error_set(error, -EBADMSG,
					 "%s is half-written or half-copied: %s is empty",
					 dir->name, name);
	}
	return 0;
}

static int check_modules(const struct run_dir *dir, struct error *error)
{
	int r = check_files(dir, dir->json, "stock_files", error);

	for (size_t i = 0; r == 0 && i < json_get_length(dir->json, "modules"); i++) {
		json_object *entry = json_get_item(dir->json, "modules", i);
		const char *id = json_get_text(entry, "id");

		if (!id || strlen(id) != 2 * MODULE_ID_BYTES ||
		    id[strspn(id, "0123456789abcdef")] || !json_get_text(entry, "path") ||
		    !json_get_text(entry, "toolchain"))
			return error_set(
				error, -EBADMSG,
				"%s/run.json is damaged: a module lacks its id, path or toolchain",
				dir->name);
		r = check_files(dir, entry, "files", error);
	}
	return r;
}

static int add_dir(struct run_dirs *dirs, const char *name, struct error *error)
{
	_cleanup_free_ char *path = realpath(name, NULL);

	if (!path && errno == ENOENT)
		return error_set(error, -ENOENT,
				 "%s does not exist; 'profkeep run -o DIR -- COMMAND' makes such a "
				 "directory",
				 name);

	_cleanup_close_ int fd = path ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return error_system(error, -errno, "cannot open %s", name);
	for (size_t i = 0; i < dirs->count; i++)
		if (!strcmp(dirs->items[i].path, path))
			return 0;

	struct run_dir *dir = &dirs->items[dirs->count++];

	*dir = (struct run_dir){name, TAKE_PTR(path), TAKE_FD(fd), NULL};

	int r = directory_read_run(dir->fd, name, &dir->json, error);

	if (r < 0)
		return r;
	return check_modules(dir, error);
}

/* Each directory stays open. False if the limit on descriptors cannot be raised far enough. */
static bool allow_descriptors(size_t count)
{
	if ((size_t)sysconf(_SC_OPEN_MAX) >= 2 * count + SPARE_DESCRIPTORS)
		return true;
	return file_raise_limit() >= count + SPARE_DESCRIPTORS || count == 1;
}

int run_dirs_init(struct run_dirs *dirs, char *const *names, size_t count, struct error *error)
{
	int r = 0;

	*dirs = (struct run_dirs){.items = calloc(count, sizeof(*dirs->items))};
	if (!dirs->items)
		return error_no_memory(error);
	if (!allow_descriptors(count))
		return error_set(error, -EMFILE,
				 "'ulimit -n' is too low to open %zu directories; 'profkeep merge' "
				 "makes one of them",
				 count);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = add_dir(dirs, names[i], error);
	return r;
}

void run_dirs_deinit(struct run_dirs *dirs)
{
	for (size_t i = 0; i < dirs->count; i++) {
		free(dirs->items[i].path);
		close(dirs->items[i].fd);
		json_object_put(dirs->items[i].json);
	}
	free(dirs->items);
}

void run_dir_module_id(json_object *entry, uint8_t *id)
{
	const char *hex = json_get_text(entry, "id");

	for (size_t i = 0; i < MODULE_ID_BYTES; i++)
		id[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
}

bool run_dir_flag(const struct run_dir *dir, const char *key)
{
	return json_get_bool(dir->json, key);
}

const char *run_dir_unlisted_gap(const struct run_dir *dir)
{
	if (run_dir_flag(dir, "complete"))
		return NULL;
	if (!run_dir_flag(dir, "finished"))
		return "its agent is still running, or was killed; it holds the counts as last "
		       "written";
	return json_get_length(dir->json, "losses") ? NULL : "run.json says so";
}

static void warn_of_loss(const struct run_dir *dir, json_object *loss)
{
	const char *module = json_get_text(loss, "module"), *detail = json_get_text(loss, "detail");
	const char *cause = json_get_text(loss, "cause");

	log_message("%s is incomplete: %s%s%s (%s)", dir->name, module ? module : "",
		    module ? ": " : "", detail ? detail : "", cause ? cause : "?");
}

static void warn(const struct run_dir *dir)
{
	size_t count = json_get_length(dir->json, "losses");

	if (run_dir_unlisted_gap(dir))
		log_message("%s is incomplete: %s", dir->name, run_dir_unlisted_gap(dir));
	for (size_t i = 0; i < MIN(count, MAX_LOSSES_SHOWN); i++)
		warn_of_loss(dir, json_get_item(dir->json, "losses", i));
	if (count > MAX_LOSSES_SHOWN)
		log_message("%s/run.json lists %zu more losses", dir->name,
			    count - MAX_LOSSES_SHOWN);
}

bool run_dirs_warn(const struct run_dirs *dirs)
{
	bool complete = true;

	for (size_t i = 0; i < dirs->count; i++) {
		if (!run_dir_flag(&dirs->items[i], "complete")) {
			warn(&dirs->items[i]);
			complete = false;
		}
	}
	return complete;
}

bool run_dirs_warn_of_labels(const struct run_dirs *dirs)
{
	bool complete = true;

	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		for (size_t i = 0; i < json_get_length(dir->json, "notes"); i++) {
			json_object *note = json_get_item(dir->json, "notes", i);
			const char *cause = json_get_text(note, "cause");
			const char *module = json_get_text(note, "module");

			if (!cause || !module || strcmp(cause, cause_id(&cause_unattributed)) != 0)
				continue;
			log_message("the labels in %s lack some counts of %s (%s)", dir->name,
				    module, cause);
			complete = false;
		}
	}
	return complete;
}
