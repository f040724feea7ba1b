#include "jit/runtimes/litter.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "jit/files/dump_reader.h"

void litter_init(struct litter *litter, const struct runtime_settings *settings)
{
	*litter = (struct litter){.settings = settings};
	/* Files get their times from this clock. */
	clock_gettime(CLOCK_REALTIME_COARSE, &litter->start);
}

void litter_deinit(struct litter *litter)
{
	buffer_deinit(&litter->folders);
	key_set_deinit(&litter->folder_keys);
	key_set_deinit(&litter->ended_pids);
}

static int open_folder(const char *path)
{
	struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_NO_SYMLINKS};

	return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

/* Whether the entry is of this type, such as S_IFREG, and was created during the recording. */
static bool is_new(const struct litter *litter, int folder_fd, const char *name, mode_t type)
{
	struct statx status;

	if (statx(folder_fd, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME | STATX_MTIME,
		  &status) < 0 ||
	    (status.stx_mode & S_IFMT) != type)
		return false;

	struct statx_timestamp time =
		status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;

	return time.tv_sec != litter->start.tv_sec ? time.tv_sec > litter->start.tv_sec
						   : time.tv_nsec >= litter->start.tv_nsec;
}

static FILE *open_text(int folder_fd, const char *name)
{
	int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (!stream)
		cleanup_close(&fd);
	return stream;
}

/* Reads as much of the next line as fits. False at the end, and for a line that was cut short. */
static bool read_line_start(FILE *stream, char *start, int size)
{
	if (!fgets(start, size, stream))
		return false;
	for (int c = strchr(start, '\n') ? '\n' : 0; c != '\n';)
		if ((c = getc(stream)) == EOF)
			return false;
	return true;
}

static bool names_start_with(const char *path, const char *prefix, bool reads_all)
{
	_cleanup_(fclose_p) FILE *map = open_text(AT_FDCWD, path);
	bool is_match = false;
	char line[64];

	while (map && read_line_start(map, line, sizeof(line))) {
		int name_at = 0;

		sscanf(line, "%*s %*s %n", &name_at);
		is_match = text_starts_with(line + name_at, prefix);
		if (!is_match || !reads_all)
			break;
	}
	return is_match;
}

/* An interpreter's map may also have the lines of a JIT among its libraries, and then stays. */
static bool is_map_of(enum runtime_id id, const char *path, const struct buffer *paths)
{
	const struct runtime *runtime = &runtimes[id];

	if (runtime->map_start &&
	    names_start_with(path, runtime->map_start, runtime->is_interpreter))
		return true;
	return !runtime->is_interpreter && runtime_is_among(id, paths);
}

static bool is_our_map(const struct litter *litter, const char *path, const struct buffer *paths)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtime_settings_cause_map(litter->settings, id) && is_map_of(id, path, paths))
			return true;
	return false;
}

static void remove_maps(const struct litter *litter, const struct process_tally *process)
{
	char path[48];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", process->pid);
	if (!is_new(litter, AT_FDCWD, path, S_IFREG) || !is_our_map(litter, path, process->paths))
		return;
	unlink(path);
	snprintf(path, sizeof(path), "/tmp/perfinfo-%u.map", process->pid);
	if (is_new(litter, AT_FDCWD, path, S_IFREG))
		unlink(path);
}

/* Removes the last three folders of BASE/.debug/jit/llvm-IR-jit-*, while they are new and empty. */
static void remove_llvm_folders(const struct litter *litter, char *path)
{
	for (int level = 0; level < 3; level++) {
		char *slash = strrchr(path, '/');

		*slash = 0;

		_cleanup_close_ int parent_fd = open_folder(*path ? path : "/");

		if (parent_fd < 0 || !is_new(litter, parent_fd, slash + 1, S_IFDIR) ||
		    unlinkat(parent_fd, slash + 1, AT_REMOVEDIR) < 0)
			return;
	}
}

static void handle_dump(struct litter *litter, const char *path)
{
	_cleanup_free_ char *folder = path_join(path, "..");

	if (!folder)
		return;
	/* In a pid namespace, this is the pid that the logs have in their names. */
	key_set_add(&litter->ended_pids, dump_path_pid(path));
	if (fnmatch("*/.debug/jit/llvm-IR-jit-*", folder, 0) == 0)
		remove_llvm_folders(litter, folder);
	else if (key_set_add(&litter->folder_keys, key_of_text(folder)) > 0)
		buffer_string(&litter->folders, folder);
}

static bool has_ended(uint32_t pid)
{
	struct proc_stat status;

	return proc_stat(pid, &status) < 0 || (status.is_zombie && status.thread_count <= 1);
}

void litter_remove_for(struct litter *litter, const struct process_tally *process)
{
	if (!has_ended(process->pid))
		return;
	key_set_add(&litter->ended_pids, process->pid);
	remove_maps(litter, process);
	BUFFER_FOR_EACH_STRING(path, process->paths)
		if (path[0] == '/' && dump_path_pid(path))
			handle_dump(litter, path);
}

/* Whether a log has only the events that V8 always logs. One that --prof asked for has others. */
static bool has_only_default_events(int folder_fd, const char *name)
{
	static const char *const events[] = {"new,",	     "delete,",	       "v8-version,",
					     "v8-platform,", "heap-capacity,", "heap-available,"};
	_cleanup_(fclose_p) FILE *log = open_text(folder_fd, name);
	char line[64];

	if (!log)
		return false;
	while (read_line_start(log, line, sizeof(line))) {
		size_t i = 0;

		while (i < ARRAY_SIZE(events) && !text_starts_with(line, events[i]))
			i++;
		if (i == ARRAY_SIZE(events))
			return false;
	}
	return true;
}

/* The name is isolate-ADDRESS-PID-v8.log. Node 10 leaves the pid out. */
static bool is_log_of_ended(const struct litter *litter, const char *name)
{
	if (fnmatch("isolate-0x*-v8.log", name, 0) != 0)
		return false;

	const char *rest = strchr(name + strlen("isolate-"), '-') + 1;

	return !strcmp(rest, "v8.log") || key_set_has(&litter->ended_pids, strtoul(rest, NULL, 10));
}

static void remove_logs_in(const struct litter *litter, const char *path)
{
	int fd = open_folder(path);
	_cleanup_(closedir_p) DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		cleanup_close(&fd);
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (is_log_of_ended(litter, entry->d_name) &&
		    is_new(litter, fd, entry->d_name, S_IFREG) &&
		    has_only_default_events(fd, entry->d_name))
			unlinkat(fd, entry->d_name, 0);
}

void litter_remove_rest(struct litter *litter)
{
	if (!runtime_settings_has_changed(litter->settings, RUNTIME_NODE) || litter->folders.failed)
		return;
	remove_logs_in(litter, ".");
	BUFFER_FOR_EACH_STRING(folder, &litter->folders)
		remove_logs_in(litter, folder);
}
