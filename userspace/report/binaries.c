#include "report/binaries.h"

#include <fcntl.h>
#include <fts.h>

#include "base/hash.h"
#include "toolchain/source_path.h"

/* All the files under the --binaries folders whose last component is `name`. */
struct found_name {
	char **paths;
	size_t count;
	size_t capacity;
	UT_hash_handle hh;
	char name[];
};

static void found_name_destroy(struct found_name *found)
{
	for (size_t i = 0; i < found->count; i++)
		free(found->paths[i]);
	free(found->paths);
	free(found);
}

int binary_search_add(struct binary_search *search, const char *path)
{
	const char *name = basename(path);
	struct found_name *found;

	HASH_FIND_STR(search->names, name, found);
	if (!found) {
		found = calloc(1, sizeof(*found) + strlen(name) + 1);
		if (!found)
			return -ENOMEM;
		strcpy(found->name, name);
		HASH_ADD_STR(search->names, name, found);
		if (HASH_ADD_FAILED(found)) {
			free(found);
			return -ENOMEM;
		}
	}
	if (ARRAY_RESERVE(found->paths, found->capacity, found->count + 1) < 0)
		return -ENOMEM;
	found->paths[found->count] = strdup(path);
	return found->paths[found->count++] ? 0 : -ENOMEM;
}

static int walk_folder(struct binary_search *search, const char *folder)
{
	FTS *walk = fts_open((char *[]){(char *)folder, NULL},
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	int r = 0;

	if (!walk)
		return -errno;
	for (const FTSENT *entry; r == 0 && (entry = fts_read(walk));)
		if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			r = binary_search_add(search, entry->fts_path);
	fts_close(walk);
	return r;
}

/* The folders are walked once, however many files are looked for. */
static int walk_folders(struct binary_search *search)
{
	if (search->has_walked)
		return 0;
	search->has_walked = true;
	for (size_t i = 0; i < search->folders->count; i++) {
		int r = walk_folder(search, search->folders->items[i]);

		if (r < 0)
			return r;
	}
	return 0;
}

/* Implements find() of struct file_finder. */
static int find_moved(struct file_finder *finder, const char *recorded_path,
		      int (*try)(void *context, const char *path), void *context)
{
	struct binary_search *search = CONTAINER_OF(finder, struct binary_search, finder);
	_cleanup_free_ char *mapped = NULL;
	struct found_name *found;
	int r = path_rules_map(search->rules, recorded_path, &mapped);

	if (r == 0 && mapped)
		r = try(context, mapped);
	if (r == 0)
		r = walk_folders(search);
	if (r != 0)
		return r;
	HASH_FIND_STR(search->names, basename(recorded_path), found);
	for (size_t i = 0; r == 0 && found && i < found->count; i++)
		r = try(context, found->paths[i]);
	return r;
}

void binary_search_init(struct binary_search *search, const struct path_rules *rules,
			const struct word_list *folders)
{
	*search = (struct binary_search){
		.finder.find = find_moved, .rules = rules, .folders = folders};
}

void binary_search_deinit(struct binary_search *search)
{
	HASH_DESTROY(search->names, found_name_destroy);
}

int binary_read(const char *path, const struct toolchain *toolchain, struct module **out,
		struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;

	*out = NULL;
	if (fd < 0)
		return error_system(error, -errno, "cannot open %s", path);

	int r = elf_file_create(fd, path, &file, error);

	if (r < 0)
		return r;
	return toolchain->module_create(file, out, error);
}

/* One search for a binary. `module` and `path` are set once the binary is found. */
struct attempt {
	const struct wanted_binary *wanted;
	struct module *module;
	char *path;
	struct error reason; /* why the last file that was tried is not the wanted binary */
};

/* 1 when `path` is the wanted binary, 0 when it is not, or -ENOMEM. */
static int try_binary(void *context, const char *path)
{
	struct attempt *attempt = context;
	const struct toolchain *toolchain = attempt->wanted->toolchain;
	struct module *module;
	int r = binary_read(path, toolchain, &module, &attempt->reason);

	if (r == -ENOMEM)
		return r;
	if (r == -ENOENT)
		return error_set(&attempt->reason, 0, "%s is gone", path);
	if (r < 0 && r != -ENOEXEC)
		return 0;
	if (!module || memcmp(module->id, attempt->wanted->id, MODULE_ID_BYTES) != 0) {
		if (module)
			toolchain->module_destroy(module);
		return error_set(&attempt->reason, 0, "%s has been rebuilt since it ran", path);
	}
	attempt->path = source_path_canonical(path);
	if (!attempt->path) {
		toolchain->module_destroy(module);
		return -ENOMEM;
	}
	attempt->module = module;
	return 1;
}

int binary_search_find(struct binary_search *search, const struct wanted_binary *wanted,
		       struct module **out, char **found_path, struct error *error)
{
	struct attempt attempt = {.wanted = wanted};
	int r = try_binary(&attempt, wanted->path);

	/* If no copy turns up, the user is told what was wrong at the recorded path. */
	*error = attempt.reason;
	if (r == 0)
		r = find_moved(&search->finder, wanted->path, try_binary, &attempt);
	if (r < 0)
		return error_system(error, r, "cannot search for %s", wanted->path);
	if (r == 0)
		return -ESTALE;
	*out = attempt.module;
	*found_path = attempt.path;
	return 0;
}
