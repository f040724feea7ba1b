#include "jit/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "runtime/jit/dump.h"

/* A file's time comes from a clock that lags by up to one tick of the kernel. */
#define FILE_TIME_LAG_NS (10 * NS_PER_MS)

static int create_root(struct store *store, const char *output, struct error *error)
{
	_cleanup_free_ char *root = text_format("%s" STORE_SUFFIX, output);
	struct stat status;

	if (!root)
		return error_no_memory(error);
	if ((mkdir(root, 0700) < 0 && errno != EEXIST) || lstat(root, &status) < 0)
		return error_system(error, -errno, "cannot create %s", root);
	/* perf writes there with the agent's rights, and follows links. */
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return error_set(error, -EPERM,
				 "%s is not a directory of yours; remove it, or choose another -o",
				 root);

	_cleanup_free_ char *whole = realpath(root, NULL);

	/* perf takes any path that starts so for a perf map. */
	if (whole)
		store->root =
			text_format(text_starts_with(whole, "/tmp/perf-") ? "/.%s" : "%s", whole);
	return store->root ? 0 : error_system(error, -errno, "cannot resolve %s", root);
}

int store_init(struct store *store, const char *output, struct error *error)
{
	time_t now = time(NULL);
	struct tm parts;
	char date[32];
	int r = create_root(store, output, error);

	if (r < 0)
		return r;
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime_r(&now, &parts));

	_cleanup_free_ char *directory = text_format("%s/%s-XXXXXX", store->root, date);

	if (!directory)
		return error_no_memory(error);
	if (!mkdtemp(directory))
		return error_system(error, -errno, "cannot create a directory in %s", store->root);
	store->directory = TAKE_PTR(directory);
	store->start_ns = clock_now_ns();
	store->held.capacity = sysconf(_SC_OPEN_MAX) / 4;
	store->programs.files = &store->held;
	return 0;
}

static void destroy_source(struct code_source *source)
{
	if (source->path && !source->is_used)
		unlink(source->path);
	free(source->checkpoints);
	free(source->path);
	free(source->origin);
	free(source->key);
	free(source);
}

void store_deinit(struct store *store)
{
	held_programs_deinit(&store->programs);
	HASH_DESTROY(store->sources, destroy_source);
	if (store->directory)
		rmdir(store->directory);
	if (store->root)
		rmdir(store->root);
	free(store->directory);
	free(store->root);
}

struct code_source *store_expect(struct store *store, enum source_kind kind, uint32_t pid,
				 const char *origin)
{
	_cleanup_free_ char *key = text_format("%u %s", pid, origin);
	struct code_source *source;

	if (!key)
		return NULL;
	HASH_FIND_STR(store->sources, key, source);
	if (source)
		return source;
	source = malloc(sizeof(*source));
	if (!source)
		return NULL;
	*source = (struct code_source){
		.kind = kind, .pid = pid, .origin = strdup(origin), .key = TAKE_PTR(key)};
	if (source->origin)
		HASH_ADD_KEYPTR(hh, store->sources, source->key, strlen(source->key), source);
	if (!HASH_ADD_FAILED(source))
		return source;
	destroy_source(source);
	return NULL;
}

static void remove_dumps_in(int root_fd, const char *name)
{
	int fd = openat(root_fd, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	_cleanup_(closedir_p) DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		cleanup_close(&fd);
	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (strstr(entry->d_name, "-jit-") && text_ends_with(entry->d_name, ".dump"))
			unlinkat(fd, entry->d_name, 0);
}

static void remove_earlier_dumps(const struct store *store)
{
	_cleanup_(closedir_p) DIR *root = opendir(store->root);

	for (struct dirent *entry; root && (entry = readdir(root));)
		if (entry->d_name[0] != '.' &&
		    strcmp(entry->d_name, path_base_name(store->directory)) != 0)
			remove_dumps_in(dirfd(root), entry->d_name);
}

static bool has_ended(uint32_t pid)
{
	struct proc_stat status;

	return proc_stat(pid, &status) < 0 || (status.is_zombie && status.thread_count <= 1);
}

/* Removes the directory that the JIT library made for a jitdump, if that is empty. */
static void remove_library_directory(const char *origin)
{
	_cleanup_free_ char *copy = strdup(origin);
	const char *directory = copy ? dirname(copy) : "";

	if (text_starts_with(path_base_name(directory), JIT_DUMP_DIRECTORY_PREFIX))
		rmdir(directory);
}

static int move_in(const char *origin, const char *path)
{
	if (rename(origin, path) < 0) {
		int r = file_copy(AT_FDCWD, origin, AT_FDCWD, path);

		if (r < 0)
			return r;
		unlink(origin);
	}
	remove_library_directory(origin);
	return 0;
}

/* When the file was last written, on the monotonic clock; 0 if that was before the boot. */
static uint64_t last_write_ns(const struct stat *status)
{
	uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
	uint64_t time_ns =
		status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec + FILE_TIME_LAG_NS;

	return time_ns > boot_ns ? time_ns - boot_ns : 0;
}

/* 0 or a negative errno. */
static int gather(const struct store *store, struct code_source *source, const char *path)
{
	struct stat status;

	if (lstat(source->origin, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	if (source->kind == SOURCE_MAP) {
		source->alive_ns = last_write_ns(&status);
		if (source->alive_ns < store->start_ns)
			return -ESTALE;
	} else if (source->kind == SOURCE_PROBE || has_ended(source->pid)) {
		return move_in(source->origin, path);
	}
	return file_copy(AT_FDCWD, source->origin, AT_FDCWD, path);
}

int store_gather(struct store *store, struct error *error)
{
	size_t number = 0;

	remove_earlier_dumps(store);
	for (struct code_source *source = store->sources; source; source = source->hh.next) {
		_cleanup_free_ char *path = text_format("%s/%zu-%s", store->directory, ++number,
							path_base_name(source->origin));

		if (!path)
			return error_no_memory(error);

		int r = gather(store, source, path);

		if (r == 0)
			source->path = TAKE_PTR(path);
		else if (source->kind != SOURCE_MAP || (r != -ENOENT && r != -ESTALE))
			log_message("leaving out %s: %s", source->origin, strerror(-r));
	}
	return 0;
}
