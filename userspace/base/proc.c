#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/privileges.h"
#include "base/text.h"

#define READ_STEP_BYTES 4096
#define MAX_MAPS_BYTES (64 << 20)
/* A few instructions that the runtime maps for its fork handlers: runtime/counters/gate.c. */
#define RUNTIME_GATE_PATH "/memfd:profkeep-gate" PROC_DELETED_SUFFIX
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

int proc_open(int pid, const char *name, int flags)
{
	char path[PATH_MAX + 32];

	if (snprintf(path, sizeof(path), "/proc/%d/%s", pid, name) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	return privileges_open_in_proc(path, flags);
}

int proc_read(int pid, const char *name, size_t limit, struct buffer *out)
{
	_cleanup_close_ int fd = proc_open(pid, name, O_RDONLY);
	ssize_t got = fd < 0 ? fd : 1;

	while (got > 0) {
		size_t step = MIN(limit, READ_STEP_BYTES);
		uint8_t *room = buffer_zeros(out, step + 1);

		if (!room)
			return -ENOMEM;
		got = step ? TEMP_FAILURE_RETRY(read(fd, room, step)) : 0;
		if (got < 0)
			got = -errno;
		out->size -= step + 1 - MAX(got, 0);
		limit -= MAX(got, 0);
	}
	return got;
}

int proc_stat(int pid, struct proc_stat *stat)
{
	enum {
		STATE = 3,
		PARENT = 4,
		FLAGS = 9,
		THREADS = 20,
		START = 22,
		CODE = 26,
		STACK = 28,
		EXIT = 52,
		FIELDS
	};
	_cleanup_(buffer_deinit) struct buffer text = {0};
	uint64_t fields[FIELDS] = {0};
	int r = proc_read(pid, "stat", READ_STEP_BYTES, &text);

	if (r < 0)
		return r;

	char *name = strchr((char *)text.data, '('), *at = strrchr((char *)text.data, ')');

	if (!name || !at || strlen(at) < 3)
		return -ESRCH;
	*stat = (struct proc_stat){.pid = pid, .is_zombie = at[2] == 'Z' || at[2] == 'X'};
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
	at += 3;
	for (int i = STATE + 1; i < FIELDS; i++)
		fields[i] = strtoull(at, &at, 10);

	uint64_t suspended_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();
	uint64_t start_ns = fields[START] * (NS_PER_S / sysconf(_SC_CLK_TCK));

	stat->parent_pid = fields[PARENT];
	stat->is_plain_fork = fields[FLAGS] & PF_FORKNOEXEC;
	stat->is_exiting = fields[FLAGS] & PF_EXITING;
	stat->is_kernel_thread = fields[FLAGS] & PF_KTHREAD;
	stat->thread_count = fields[THREADS];
	stat->is_zombie &= stat->thread_count <= 1;
	stat->exit_status = fields[EXIT];
	stat->start_ns = suspended_ns < start_ns ? start_ns - suspended_ns : start_ns;
	stat->start_boot_ns = start_ns;
	stat->start_stack = fields[STACK];
	stat->start_code = fields[CODE];
	return 0;
}

const char *proc_status_field(const char *status, const char *name)
{
	size_t length = strlen(name);

	/* The first line is the process's name, in which the kernel escapes any newline. */
	for (const char *at = status; (at = strchr(at, '\n')); at++)
		if (!strncmp(at + 1, name, length) && at[1 + length] == ':')
			return at + length + 2;
	return NULL;
}

bool proc_status_is_of_user(const char *status, uint32_t uid)
{
	const char *field = proc_status_field(status, "Uid");
	char expected[64];

	snprintf(expected, sizeof(expected), "\t%u\t%u\t%u\t%u\n", uid, uid, uid, uid);
	return field && text_starts_with(field, expected);
}

bool proc_next_map(char **text, struct proc_map *map)
{
	char *at = strsep(text, "\n");

	if (!at || !*at)
		return false;
	map->start = strtoull(at, &at, 16);
	map->end = strtoull(at + !!*at, &at, 16);
	if (strlen(at) < 6)
		return false;
	map->is_writable = at[2] == 'w';
	map->is_executable = at[3] == 'x';
	map->is_shared = at[4] == 's';
	map->offset = strtoull(at + 5, &at, 16);

	unsigned major = strtoul(at, &at, 16);
	unsigned minor = strtoul(at + !!*at, &at, 16);

	map->device = makedev(major, minor);
	map->inode = strtoull(at, &at, 10);
	map->path = at + strspn(at, " ");
	return true;
}

bool proc_path_trim_deleted(char *path)
{
	bool is_deleted = text_ends_with(path, PROC_DELETED_SUFFIX);

	if (is_deleted)
		path[strlen(path) - strlen(PROC_DELETED_SUFFIX)] = 0;
	return is_deleted;
}

int proc_open_map(int pid, const struct proc_map *map)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, map->start, map->end);
	return proc_open(pid, name, O_PATH);
}

/*
 * Whether `path_fd` is the file behind `wanted`. On btrfs and overlayfs, stat() names another
 * device than "maps" does. So this function maps the file, and compares what our own "maps" says.
 */
static bool maps_as(int path_fd, const struct proc_map *wanted)
{
	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED)
		return false;

	const struct proc_map *own = NULL;

	if (proc_maps_read(getpid(), &maps) == 0)
		own = proc_maps_find(&maps, (uintptr_t)page);
	munmap(page, 1);
	return own && own->device == wanted->device && own->inode == wanted->inode;
}

/*
 * Returns the descriptor `candidate` if it is the regular file behind `map`. Otherwise closes it
 * and returns a negative errno. `candidate` may itself be an error.
 */
static int keep_if_mapped(int candidate, const struct proc_map *map)
{
	_cleanup_close_ int fd = candidate;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -ENOENT;

	bool is_same =
		status.st_ino == map->inode && (!map->device || status.st_dev == map->device);

	if (!S_ISREG(status.st_mode))
		return is_same ? -ENODEV : -ENOENT;
	if (is_same || (map->device && maps_as(fd, map)))
		return TAKE_FD(fd);
	return -ENOENT;
}

int proc_open_mapped_file(int pid, const struct proc_map *map)
{
	int fd = keep_if_mapped(open(map->path, O_PATH | O_NOFOLLOW | O_CLOEXEC), map);
	char inside[PATH_MAX + 8];

	if (fd == -ENOENT) {
		snprintf(inside, sizeof(inside), "root/%s", map->path);
		fd = keep_if_mapped(proc_open(pid, inside, O_PATH | O_NOFOLLOW), map);
	}
	/* These two also find a file that has been removed. */
	if (fd == -ENOENT)
		fd = keep_if_mapped(proc_open(pid, "exe", O_PATH), map);
	if (fd == -ENOENT)
		fd = keep_if_mapped(proc_open_map(pid, map), map);
	return fd;
}

bool proc_map_is_gate(const struct proc_map *map)
{
	return strcmp(map->path, RUNTIME_GATE_PATH) == 0;
}

bool proc_map_is_code(const struct proc_map *map)
{
	return map->inode && map->is_executable && !map->is_shared && !proc_map_is_gate(map);
}

int proc_maps_parse(struct proc_maps *maps)
{
	struct proc_map map;

	for (char *text = (char *)maps->text.data; proc_next_map(&text, &map);) {
		if (ARRAY_RESERVE(maps->items, maps->capacity, maps->count + 1) < 0)
			return -ENOMEM;
		maps->items[maps->count++] = map;
	}
	return 0;
}

int proc_maps_read(int pid, struct proc_maps *maps)
{
	int r = proc_read(pid, "maps", MAX_MAPS_BYTES, &maps->text);

	return r < 0 ? r : proc_maps_parse(maps);
}

void proc_maps_deinit(struct proc_maps *maps)
{
	buffer_deinit(&maps->text);
	free(maps->items);
	*maps = (struct proc_maps){0};
}

const struct proc_map *proc_maps_find(const struct proc_maps *maps, uint64_t address)
{
	for (size_t i = 0; i < maps->count; i++)
		if (address >= maps->items[i].start && address < maps->items[i].end)
			return &maps->items[i];
	return NULL;
}

/* The next numbered entry of a directory, or 0. */
static int next_pid(DIR *directory)
{
	uint64_t pid;

	for (struct dirent *entry; (entry = readdir(directory));)
		if (text_to_u64(entry->d_name, INT_MAX, &pid) == 0)
			return pid;
	return 0;
}

static int by_parent(const void *a, const void *b)
{
	return COMPARE(((const struct proc_stat *)a)->parent_pid,
		       ((const struct proc_stat *)b)->parent_pid);
}

static size_t first_child(const struct proc_stat *all, size_t count, int parent_pid)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (all[middle].parent_pid < parent_pid)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static int list_processes(struct proc_stat **list, size_t *count)
{
	_cleanup_(closedir_p) DIR *directory = opendir("/proc");
	_cleanup_free_ struct proc_stat *all = NULL;
	size_t total = 0, capacity = 0;

	if (!directory)
		return -errno;
	for (int pid; (pid = next_pid(directory));) {
		if (ARRAY_RESERVE(all, capacity, total + 1) < 0)
			return -ENOMEM;

		int r = proc_stat(pid, &all[total]);

		/* Running out of memory or descriptors does not mean that the process ended. */
		if (r == -ENOMEM || r == -EMFILE || r == -ENFILE)
			return r;
		total += r == 0 && !all[total].is_zombie;
	}
	*list = TAKE_PTR(all);
	*count = total;
	return 0;
}

int proc_descendants(int root, struct proc_stat **list, size_t *count)
{
	_cleanup_free_ struct proc_stat *all = NULL;
	size_t total = 0, found = 0;
	int r = list_processes(&all, &total);

	if (r < 0)
		return r;

	struct proc_stat *below = calloc(total + 1, sizeof(*below));

	if (!below)
		return -ENOMEM;
	if (total)
		qsort(all, total, sizeof(*all), by_parent);
	/* Search breadth first, with `below` as the queue. */
	for (size_t visited = 0; visited <= found; visited++) {
		int parent = visited ? below[visited - 1].pid : root;

		for (size_t i = first_child(all, total, parent);
		     i < total && all[i].parent_pid == parent && found < total; i++)
			below[found++] = all[i];
	}
	*list = below;
	*count = found;
	return 0;
}

int proc_live_thread(int pid)
{
	struct proc_stat stat;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	_cleanup_(closedir_p) DIR *directory = opendir(path);

	for (int tid; directory && (tid = next_pid(directory));)
		if (proc_stat(tid, &stat) == 0 && stat.start_code)
			return tid;
	return pid;
}

const char *proc_variable(const char *variables, size_t size, const char *name)
{
	size_t length = name ? strlen(name) : 0;

	for (size_t at = 0; length && at < size; at += strlen(variables + at) + 1)
		if (!strncmp(variables + at, name, length) && variables[at + length] == '=')
			return variables + at + length + 1;
	return NULL;
}
