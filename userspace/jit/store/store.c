#include "jit/store/store.h"

#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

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
	for (struct code_source *source = store->sources; source; source = source->hh.next)
		if (source->state == SOURCE_HELD)
			held_files_remove(&store->held, &source->file);
	HASH_DESTROY(store->sources, destroy_source);
	if (store->directory)
		rmdir(store->directory);
	if (store->root)
		rmdir(store->root);
	free(store->directory);
	free(store->root);
}

/* A process has one perf map, whose name has another pid in another namespace. */
static char *make_key(enum source_kind kind, uint32_t pid, const char *origin)
{
	return text_format("%u %s", pid, kind == SOURCE_MAP ? "map" : origin);
}

static struct code_source *find_source(const struct store *store, enum source_kind kind,
				       uint32_t pid, const char *origin)
{
	_cleanup_free_ char *key = make_key(kind, pid, origin);
	struct code_source *source = NULL;

	if (key)
		HASH_FIND_STR(store->sources, key, source);
	return source;
}

/* If the key is taken, as when a pid is used again, the new source gets one that nothing asks for.
 */
static struct code_source *add_source(struct store *store, enum source_kind kind, uint32_t pid,
				      const char *origin)
{
	struct code_source *source = malloc(sizeof(*source));

	if (!source)
		return NULL;
	*source = (struct code_source){.kind = kind, .pid = pid, .origin = strdup(origin)};
	if (find_source(store, kind, pid, origin))
		source->key = text_format("#%u", HASH_COUNT(store->sources));
	else
		source->key = make_key(kind, pid, origin);
	if (source->origin && source->key)
		HASH_ADD_KEYPTR(hh, store->sources, source->key, strlen(source->key), source);
	if (!HASH_ADD_FAILED(source))
		return source;
	destroy_source(source);
	return NULL;
}

struct code_source *store_expect(struct store *store, enum source_kind kind, uint32_t pid,
				 const char *origin)
{
	struct code_source *source = find_source(store, kind, pid, origin);

	return source ? source : add_source(store, kind, pid, origin);
}

struct code_source *store_hold(struct store *store, enum source_kind kind, uint32_t pid,
			       const char *origin, int fd)
{
	_cleanup_close_ int owned_fd = fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;

	struct code_source *source = add_source(store, kind, pid, origin);

	if (!source)
		return NULL;
	source->state = SOURCE_HELD;
	source->device = status.st_dev;
	source->inode = status.st_ino;
	source->alive_ns = clock_now_ns();
	held_files_add(&store->held, &source->file, TAKE_FD(owned_fd));
	return source;
}

bool store_rule_out(struct store *store, enum source_kind kind, uint32_t pid, const char *origin)
{
	if (find_source(store, kind, pid, origin))
		return false;

	struct code_source *source = add_source(store, kind, pid, origin);

	if (source)
		source->state = SOURCE_SETTLED;
	return true;
}

bool code_source_is_file(const struct code_source *source, const struct stat *status)
{
	return source->device == status->st_dev && source->inode == status->st_ino;
}

/* A change takes two checkpoints, which say between which two looks it came. */
static void add_checkpoints(struct code_source *source, uint64_t size)
{
	size_t *count = &source->checkpoint_count;
	struct map_checkpoint last = {0};

	if (*count)
		last = source->checkpoints[*count - 1];
	if ((*count && size == last.size) ||
	    ARRAY_RESERVE(source->checkpoints, source->checkpoint_capacity, *count + 2) < 0)
		return;
	/* The file has been written anew. */
	if (size < last.size)
		*count = 0;
	else if (source->looked_ns)
		source->checkpoints[(*count)++] =
			(struct map_checkpoint){MAX(source->looked_ns, last.time_ns), last.size};
	source->checkpoints[(*count)++] = (struct map_checkpoint){clock_now_ns(), size};
}

bool code_source_checkpoint(struct code_source *source)
{
	uint64_t before_ns = clock_now_ns();
	int fd = held_file_borrow(&source->file);
	struct stat status;

	if (fd < 0)
		return true;

	int r = fstat(fd, &status);

	held_file_return(&source->file, fd);
	if (r < 0)
		return true;
	add_checkpoints(source, status.st_size);
	source->looked_ns = before_ns;
	return status.st_nlink;
}

int64_t store_file_time_ns(const struct stat *status, clockid_t clock)
{
	uint64_t zero_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(clock);

	return (int64_t)(clock_to_ns(status->st_mtim) + FILE_TIME_LAG_NS - zero_ns);
}
