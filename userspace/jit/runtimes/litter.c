#include "jit/runtimes/litter.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "jit/files/dump_reader.h"

/* Of a command line, or an environment. */
#define MAX_STRINGS_BYTES (4 << 20)

static DIR *open_folder(const char *path)
{
	struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
			       .resolve = RESOLVE_NO_SYMLINKS};
	int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		cleanup_close(&fd);
	return folder;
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

	if (time.tv_sec != litter->start.tv_sec)
		return time.tv_sec > litter->start.tv_sec;
	return time.tv_nsec >= litter->start.tv_nsec;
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
	for (int last = strchr(start, '\n') ? '\n' : 0; last != '\n';) {
		last = getc(stream);
		if (last == EOF)
			return false;
	}
	return true;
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
static bool is_log_of(const struct key_set *pids, const char *name)
{
	if (fnmatch("isolate-0x*-v8.log", name, 0) != 0)
		return false;

	const char *rest = strchr(name + strlen("isolate-"), '-') + 1;

	return !strcmp(rest, "v8.log") || key_set_has(pids, strtoul(rest, NULL, 10));
}

/* Removes the logs of these processes that nobody asked for. Returns whether there was one. */
static bool remove_logs(const struct litter *litter, const char *path, const struct key_set *pids)
{
	_cleanup_(closedir_p) DIR *folder = open_folder(path);
	bool has_removed = false;

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (is_log_of(pids, entry->d_name) &&
		    is_new(litter, dirfd(folder), entry->d_name, S_IFREG) &&
		    has_only_default_events(dirfd(folder), entry->d_name))
			has_removed |= unlinkat(dirfd(folder), entry->d_name, 0) == 0;
	return has_removed;
}

static uint64_t key_of_pair(uint32_t pid, enum runtime_id id)
{
	return (uint64_t)pid * RUNTIME_COUNT + id;
}

/* Puts spaces between the words. */
static void note_requests(struct litter *litter, uint32_t pid, struct buffer *words)
{
	_cleanup_(buffer_deinit) struct buffer environment = {0};

	if (!words->size || proc_read((int)pid, "environ", MAX_STRINGS_BYTES, &environment) < 0)
		return;
	for (size_t i = 0; i < words->size; i++)
		if (!words->data[i])
			words->data[i] = ' ';
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtime_settings_cause_map(litter->settings, id) &&
		    runtime_settings_find_request(litter->settings, id, (const char *)words->data,
						  &environment))
			key_set_add(&litter->requests, key_of_pair(pid, id));
}

/*
 * A log that was asked for may still be empty, so the command line decides. A program can overwrite
 * its command line, but by then such a log has its first events.
 */
static void take_nodes_files(const struct litter *litter, struct code_source *dump,
			     const struct buffer *words)
{
	_cleanup_(key_set_deinit) struct key_set pids = {0};
	_cleanup_free_ char *folder = path_join(dump->origin, "..");

	BUFFER_FOR_EACH_STRING(word, words)
		if (text_starts_with(word, "--prof") || text_starts_with(word, "--log"))
			return;
	if (folder && key_set_add(&pids, dump_path_pid(dump->origin)) > 0 &&
	    remove_logs(litter, folder, &pids))
		store_take_dump(litter->store, dump);
}

static void handle_source(void *context, struct code_source *source)
{
	struct litter *litter = context;
	_cleanup_(buffer_deinit) struct buffer words = {0};

	if (!litter->settings->outcomes ||
	    proc_read((int)source->pid, "cmdline", MAX_STRINGS_BYTES, &words) < 0)
		return;
	if (source->kind == SOURCE_DUMP &&
	    runtime_settings_has_changed(litter->settings, RUNTIME_NODE))
		take_nodes_files(litter, source, &words);
	note_requests(litter, source->pid, &words);
}

void litter_init(struct litter *litter, const struct runtime_settings *settings,
		 struct store *store)
{
	*litter = (struct litter){.settings = settings, .store = store};
	/*
	 * A file's time lags this clock by up to a tick, so an older file never seems new. The
	 * command's files do, since it starts only after perf has, many ticks from now.
	 */
	clock_gettime(CLOCK_REALTIME, &litter->start);
	store->handle_source = handle_source;
	store->context = litter;
}

void litter_deinit(struct litter *litter)
{
	key_set_deinit(&litter->runtimes);
	key_set_deinit(&litter->requests);
}

void litter_note_process(struct litter *litter, const struct process_tally *process)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtime_settings_cause_map(litter->settings, id) &&
		    runtime_is_among(id, process->paths))
			key_set_add(&litter->runtimes, key_of_pair(process->pid, id));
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
static bool is_map_of(const struct litter *litter, const struct code_source *map,
		      enum runtime_id id)
{
	const struct runtime *runtime = &runtimes[id];

	if (runtime->map_start &&
	    names_start_with(map->path, runtime->map_start, runtime->is_interpreter))
		return true;
	return !runtime->is_interpreter &&
	       key_set_has(&litter->runtimes, key_of_pair(map->pid, id));
}

static bool is_our_map(const struct litter *litter, const struct code_source *map)
{
	if (!map->path || !is_new(litter, AT_FDCWD, map->origin, S_IFREG))
		return false;
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtime_settings_cause_map(litter->settings, id) && is_map_of(litter, map, id))
			return !key_set_has(&litter->requests, key_of_pair(map->pid, id));
	return false;
}

/* An older .NET writes perfinfo-PID.map beside perf-PID.map. */
static void remove_map(const struct litter *litter, const struct code_source *map)
{
	_cleanup_free_ char *images = text_format("/tmp/perfinfo%s", strrchr(map->origin, '-'));

	store_remove_origin(litter->store, map);
	if (images && key_set_has(&litter->runtimes, key_of_pair(map->pid, RUNTIME_DOTNET)) &&
	    is_new(litter, AT_FDCWD, images, S_IFREG))
		unlink(images);
}

/* Removes the last three folders of BASE/.debug/jit/llvm-IR-jit-DATE, if they are new and empty. */
static void remove_llvm_folders(const struct litter *litter, char *path)
{
	for (int level = 0; level < 3; level++) {
		char *slash = strrchr(path, '/');

		*slash = 0;

		_cleanup_(closedir_p) DIR *parent = open_folder(*path ? path : "/");

		if (!parent || !is_new(litter, dirfd(parent), slash + 1, S_IFDIR) ||
		    unlinkat(dirfd(parent), slash + 1, AT_REMOVEDIR) < 0)
			return;
	}
}

/* Each worker thread of node has a log too, and a brief process may have been missed. */
static void clean_folders(const struct litter *litter, const struct key_set *ended_pids)
{
	bool has_logs = runtime_settings_has_changed(litter->settings, RUNTIME_NODE);
	_cleanup_(key_set_deinit) struct key_set seen = {0};

	if (has_logs)
		remove_logs(litter, ".", ended_pids);
	for (struct code_source *dump = litter->store->sources; dump; dump = dump->hh.next) {
		_cleanup_free_ char *folder =
			dump->kind == SOURCE_DUMP ? path_join(dump->origin, "..") : NULL;

		if (!folder || key_set_add(&seen, key_of_text(folder)) <= 0)
			continue;
		if (fnmatch("*/.debug/jit/llvm-IR-jit-*", folder, 0) == 0)
			remove_llvm_folders(litter, folder);
		else if (has_logs)
			remove_logs(litter, folder, ended_pids);
	}
}

void litter_remove(const struct litter *litter)
{
	_cleanup_(key_set_deinit) struct key_set ended_pids = {0};

	if (litter->store->is_attached)
		return;
	for (struct code_source *source = litter->store->sources; source;
	     source = source->hh.next) {
		if (!code_source_has_ended(source))
			continue;
		/* A log has the pid that the process knows, which differs in a pid namespace. */
		key_set_add(&ended_pids, source->kind == SOURCE_DUMP ? dump_path_pid(source->origin)
								     : source->pid);
		if (source->kind == SOURCE_MAP && is_our_map(litter, source))
			remove_map(litter, source);
		/* The store left the jitdump if its process still lived then. */
		if (source->kind == SOURCE_DUMP && source->path)
			store_remove_origin(litter->store, source);
	}
	clean_folders(litter, &ended_pids);
}
