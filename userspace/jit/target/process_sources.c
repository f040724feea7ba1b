#include "jit/target/process_sources.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/files/dump_reader.h"
#include "source/process/event_file.h"

#define MAX_ANCESTORS 8
/* /proc gives the start of a process to a hundredth of a second, rounded down. */
#define START_TICK_NS (10 * NS_PER_MS)

static const char stale_refusal[] = "it is older than the process";

struct map_path {
	char text[32];
};

static struct map_path map_path_of(const struct process_view *view)
{
	struct map_path path;

	snprintf(path.text, sizeof(path.text), STORE_MAP_FORMAT, view->own_pid);
	return path;
}

static void drop_tmp(struct process_sources *sources)
{
	if (TAKE(sources->has_tmp, false))
		held_files_remove(&sources->store->held, &sources->tmp);
}

/* False if the process ended before it could be seen. */
static bool need_view(struct process_sources *sources)
{
	if (sources->has_view)
		return true;
	if (process_view_read(sources->pid, &sources->view) < 0)
		return false;

	int fd = process_open_tmp(sources->pid);

	if (fd >= 0) {
		drop_tmp(sources);
		held_files_add(&sources->store->held, &sources->tmp, fd);
		sources->has_tmp = true;
	}
	sources->has_view = fd >= 0;
	return true;
}

/* Anyone may create a file in /tmp, and an earlier process may have had this pid. NULL for none. */
static const char *reason_to_refuse(const struct process_view *view, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
		return "it is a link, or no regular file";
	if (!process_view_trusts(view, status->st_uid))
		return "it belongs neither to the process's user nor to root";
	if (store_file_time_ns(status, CLOCK_BOOTTIME) < (int64_t)view->start_boot_ns)
		return stale_refusal;
	return NULL;
}

/* An O_PATH descriptor of the process's own map, or -1. */
static int find_map(struct process_sources *sources)
{
	struct map_path path = map_path_of(&sources->view);
	const char *name = path_base_name(path.text);
	int tmp_fd = sources->has_tmp ? held_file_borrow(&sources->tmp) : -1;
	int fd = openat(tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (tmp_fd >= 0)
		held_file_return(&sources->tmp, tmp_fd);
	/* The map may be deleted, or elsewhere. That search costs more, so it gets ever rarer. */
	if (fd < 0 && !sources->map && __builtin_popcountll(sources->look_count) == 1)
		fd = process_find_open_file(sources->pid, name);
	return MAX(fd, -1);
}

/* Holds the file that has the map's name now, unless that is the one which is held. */
static void take_new_map(struct process_sources *sources)
{
	_cleanup_close_ int path_fd = find_map(sources);
	struct stat status;

	if (path_fd < 0 || fstat(path_fd, &status) < 0 ||
	    (sources->map && code_source_is_file(sources->map, &status)))
		return;
	/* The process may have changed its user. */
	if (!process_view_trusts(&sources->view, status.st_uid))
		process_view_read(sources->pid, &sources->view);
	sources->refusal = reason_to_refuse(&sources->view, &status);
	if (sources->refusal)
		return;

	struct code_source *map =
		store_hold(sources->store, SOURCE_MAP, sources->pid,
			   map_path_of(&sources->view).text, file_reopen(path_fd, O_RDONLY));

	if (map) {
		map->looked_ns = sources->looked_ns;
		sources->map = map;
		if (sources->store->handle_source)
			sources->store->handle_source(sources->store->context, map);
	}
}

void process_sources_look(struct process_sources *sources)
{
	uint64_t now_ns = clock_now_ns();

	if (!sources->generates_code || (!need_view(sources) && !sources->has_tmp))
		return;
	sources->look_count++;
	if (!sources->map || !code_source_checkpoint(sources->map)) {
		const struct code_source *earlier = sources->map;

		take_new_map(sources);
		if (sources->map != earlier)
			code_source_checkpoint(sources->map);
	}
	sources->looked_ns = now_ns;
}

static bool holds_dump(const struct process_sources *sources, const struct stat *status)
{
	for (size_t i = 0; i < sources->dump_count; i++)
		if (code_source_is_file(sources->dumps[i], status))
			return true;
	return false;
}

static int open_dump(const struct tree_event *event, const char *origin)
{
	struct identity identity;
	int fd = event_file_open(event, &identity);

	if (fd >= 0)
		return fd;

	/* Only root can open a deleted file by its mapping. */
	_cleanup_close_ int path_fd = process_find_open_file(event->pid, path_base_name(origin));
	struct stat status;

	if (path_fd < 0 || fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_ino != event->map.inode)
		return fd;
	return file_reopen(path_fd, O_RDONLY);
}

static void hold_dump(struct process_sources *sources, const struct tree_event *event,
		      const char *origin)
{
	bool has_view = need_view(sources);
	_cleanup_close_ int fd = open_dump(event, origin);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0) {
		/* What has this path on the host is then another's file. */
		if (store_rule_out(sources->store, SOURCE_DUMP, sources->pid, origin))
			log_message("leaving out %s of process %d: %s", origin, sources->pid,
				    fd == -EACCES ? "no permission to read it" : "it is gone");
		return;
	}
	if (holds_dump(sources, &status)) {
		/* In a chroot, an event and /proc give different paths for one file. */
		store_rule_out(sources->store, SOURCE_DUMP, sources->pid, origin);
		return;
	}
	if (ARRAY_RESERVE(sources->dumps, sources->dump_capacity, sources->dump_count + 1) < 0)
		return;

	struct code_source *dump =
		store_hold(sources->store, SOURCE_DUMP, sources->pid, origin, TAKE_FD(fd));

	if (!dump)
		return;
	sources->dumps[sources->dump_count++] = dump;
	dump->inner_pid = sources->view.own_pid;
	dump->clock_offset_ns = sources->view.clock_offset_ns;
	dump->is_borrowed = has_view && status.st_uid != sources->view.file_uid;
	if (sources->store->handle_source)
		sources->store->handle_source(sources->store->context, dump);
}

/* False for a program, a library, the kernel's own pages and the stack. */
static bool may_be_generated(const struct tree_event *event, bool is_deleted)
{
	const char *path = event->map.path;

	if (path[0] == '[')
		return text_starts_with(path, "[anon") || !strcmp(path, "[heap]");
	return event->kind != TREE_MAP || is_deleted || event->map.is_writable;
}

void process_sources_add_mapping(struct process_sources *sources, const struct tree_event *event)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", event->map.path);

	bool is_deleted = proc_path_trim_deleted(path);

	if (dump_path_pid(path))
		hold_dump(sources, event, path);
	else if (!may_be_generated(event, is_deleted))
		return;
	if (sources->generates_code && sources->has_view)
		return;
	sources->generates_code = true;
	process_sources_look(sources);
}

void process_sources_look_once(struct process_sources *sources)
{
	if (sources->generates_code)
		return;
	sources->generates_code = true;
	process_sources_look(sources);
	if (sources->map)
		return;
	drop_tmp(sources);
	*sources = (struct process_sources){.store = sources->store, .pid = sources->pid};
}

void process_sources_handle_exec(struct process_sources *sources)
{
	sources->has_view = false;
	sources->generates_code = sources->map;
}

/* The map of `pid` as it is now, for a descendant that parted from it at `fork_ns`. */
static void inherit_map(struct process_sources *sources, int pid, const struct process_view *view,
			uint64_t fork_ns)
{
	struct map_path path = map_path_of(view);
	const char *name = path_base_name(path.text);
	_cleanup_close_ int tmp_fd = process_open_tmp(pid);
	_cleanup_close_ int path_fd = openat(tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (path_fd < 0)
		path_fd = process_find_open_file(pid, name);
	if (path_fd < 0 || fstat(path_fd, &status) < 0 || reason_to_refuse(view, &status))
		return;

	struct code_source *map = store_hold(sources->store, SOURCE_MAP, sources->pid, path.text,
					     file_reopen(path_fd, O_RDONLY));

	if (!map)
		return;
	map->is_borrowed = true;
	map->fork_ns = fork_ns;
	code_source_checkpoint(map);
	map->is_undated =
		store_file_time_ns(&status, CLOCK_MONOTONIC) > (int64_t)(fork_ns + START_TICK_NS);
}

static void inherit_dumps(struct process_sources *sources, uint32_t writer, uint64_t fork_ns)
{
	for (size_t i = 0; i < sources->dump_count; i++) {
		struct code_source *dump = sources->dumps[i];
		uint32_t named_pid = dump_path_pid(dump->origin);

		if (named_pid != sources->view.own_pid && (!writer || named_pid == writer)) {
			dump->is_borrowed = true;
			dump->fork_ns = fork_ns;
		}
	}
}

void process_sources_inherit(struct process_sources *sources)
{
	struct proc_stat child, parent;
	struct process_view view;

	if (!sources->generates_code || proc_stat(sources->pid, &child) < 0 || !child.is_plain_fork)
		return;
	/* This much holds even if the writer has ended. */
	inherit_dumps(sources, 0, child.start_ns + START_TICK_NS);
	for (int i = 0; i < MAX_ANCESTORS && child.is_plain_fork; i++, child = parent) {
		/* An exec moves the stack, so this tells that both still run one program. */
		if (proc_stat(child.parent_pid, &parent) < 0 ||
		    parent.start_stack != child.start_stack ||
		    process_view_read(parent.pid, &view) < 0)
			return;
		inherit_dumps(sources, view.own_pid, child.start_ns + START_TICK_NS);
		inherit_map(sources, parent.pid, &view, child.start_ns + START_TICK_NS);
	}
}

static void finish_map(struct process_sources *sources, bool has_ended)
{
	struct store *store = sources->store;
	struct map_path path = map_path_of(&sources->view);

	/* Once the process has ended, another may get its pid and write over the file. */
	if (sources->map && has_ended)
		store_settle(store, sources->map);
	if (sources->map || !sources->has_tmp)
		return;
	store_rule_out(store, SOURCE_MAP, sources->pid, path.text);
	/* A leftover map is no news unless the user has come for that process's names. */
	if (sources->refusal && (sources->refusal != stale_refusal || store->is_attached))
		log_message("leaving out %s of process %d: %s", path.text, sources->pid,
			    sources->refusal);
}

void process_sources_finish(struct process_sources *sources, bool has_ended)
{
	process_sources_look(sources);
	finish_map(sources, has_ended);
	/* The next container may use the same pid, and so the same name for its jitdump. */
	for (size_t i = 0; has_ended && sources->view.has_other_pids && i < sources->dump_count;
	     i++)
		store_settle(sources->store, sources->dumps[i]);
	drop_tmp(sources);
	free(sources->dumps);
}
