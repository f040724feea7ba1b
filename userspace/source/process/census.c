#include "source/process/census.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/process/unlinked.h"

/*
 * Past this many, the oldest expected message is reported as missing. The agent's sockets hold far
 * fewer messages, so that message cannot just be late.
 */
#define MAX_EXPECTED 8192
#define MAX_PROCESSES_PER_LOOK 256
#define UNKNOWN_KIND 0

/* For a linked program that did not reach the agent: cause_unlinked's id, with another fix. */
static const struct cause unreached = CAUSE_VARIANT(
	cause_unlinked, true,
	"run profkeep with sudo; or start the program outside any new seccomp filter, and in a new "
	"network namespace keep PROFKEEP_AGENT and the output directory in its reach");
static const struct cause unchecked = {
	.id = "unchecked",
	.is_loss = false,
	.fix = "run profkeep with sudo, or allow perf events: kernel.perf_event_paranoid of 2 or "
	       "less",
};
static const struct cause unchecked_part =
	CAUSE_VARIANT(unchecked, false, "run profkeep with sudo");

/* The messages that the agent expects from one process for one module. */
struct expected_message {
	struct expected_message_key {
		uint64_t inode; /* not the device, for which stat() and perf can disagree */
		int32_t pid;
		uint32_t kind; /* UNKNOWN_KIND when the file could not be read */
	} key;
	unsigned count;	   /* one for each load whose message has not come */
	bool is_from_look; /* found in /proc, so a forked child's message will do */
	char process_name[16];
	UT_hash_handle hh;
	char path[];
};

static void report_missing(const struct expected_message *expected, struct findings *findings)
{
	findings_blame(findings, expected->key.pid, expected->process_name);
	if (expected->key.kind == UNKNOWN_KIND)
		findings_add(findings, &unchecked_part, NULL,
			     "%s was gone or unreadable, and could not be checked for counters",
			     expected->path);
	else
		findings_add(findings, &unreached, expected->path,
			     "it is linked with the runtime, but did not reach the agent: a "
			     "sandbox was in the way, or it ended while it was being loaded");
}

static struct expected_message *find_expected(const struct census *census,
					      struct expected_message_key key)
{
	struct expected_message *expected;

	HASH_FIND(hh, census->expected, &key, sizeof(key), expected);
	return expected;
}

static void remove_expected(struct census *census, struct expected_message *expected)
{
	HASH_DEL(census->expected, expected);
	free(expected);
}

static struct expected_message *expect_message(struct census *census, const struct load *load,
					       uint32_t kind)
{
	struct findings *findings = &census->collection->findings;
	struct expected_message_key key = {load->map.inode, load->pid, kind};
	struct expected_message *expected = find_expected(census, key);
	size_t path_size = strlen(load->map.path) + 1;

	if (expected) {
		expected->count++;
		return expected;
	}
	if (HASH_COUNT(census->expected) == MAX_EXPECTED) {
		report_missing(census->expected, findings);
		remove_expected(census, census->expected);
	}
	expected = calloc(1, sizeof(*expected) + path_size);
	if (expected) {
		expected->key = key;
		expected->count = 1;
		snprintf(expected->process_name, sizeof(expected->process_name), "%s",
			 load->process_name);
		memcpy(expected->path, load->map.path, path_size);
		HASH_ADD(hh, census->expected, key, sizeof(key), expected);
	}
	if (expected && !HASH_ADD_FAILED(expected))
		return expected;
	free(expected);
	findings_add(findings, &cause_out_of_memory, NULL, "cannot keep track of a module");
	return NULL;
}

/* False when the kernel shows that this is not the file that was loaded. */
static bool is_what_was_loaded(int fd, const struct load *load)
{
	struct identity identity;

	if (!identity_read(fd, &identity) || identity_is_written_since(&identity, load->time_ns))
		return false;
	return !load->generation || !identity.key.generation ||
	       (uint32_t)load->generation == identity.key.generation;
}

/* Finds out what the loaded file is. NULL when it cannot be read. */
static const struct binary *inspect_file(struct census *census, const struct load *load)
{
	static const struct binary no_program;
	_cleanup_close_ int path_fd = proc_open_mapped_file(load->pid, &load->map);
	_cleanup_close_ int fd = path_fd < 0 ? -1 : file_reopen(path_fd, O_RDONLY);

	/* A JIT can map its code from /dev/zero. */
	if (path_fd == -ENODEV)
		return &no_program;
	if (fd < 0 || !is_what_was_loaded(fd, load))
		return NULL;

	const struct binary *binary = catalog_inspect(&census->collection->catalog, fd);

	return binary && (!binary->is_unusable || binary_is_instrumented(binary)) ? binary : NULL;
}

static void report_unlinked(struct census *census, const struct binary *binary, int pid,
			    const char *process_name)
{
	struct collection *collection = census->collection;
	struct process *process = tree_find_pid(&collection->tree, pid, UINT64_MAX);

	if (process)
		process->unlinked_module = binary->path;
	findings_blame(&collection->findings, pid, process_name);
	/* Neither BPF nor the runtime would help with such a file. */
	if (binary->is_unusable)
		findings_add(&collection->findings, &cause_unsupported_module, binary->path,
			     "its instrumentation has a version or a mode that is not supported");
	findings_add(&collection->findings, &cause_unlinked, binary->path,
		     "it is instrumented but not linked with the runtime, so only what it writes "
		     "itself at a clean exit is kept");
}

/*
 * Whether this is the one mapping that every load of the file makes: all of its first code segment.
 * Other segments, and code that the program makes writable and executable again, do not count.
 */
static bool is_start_of_code(const struct binary *binary, const struct proc_map *map,
			     uint64_t *bias)
{
	const Elf64_Phdr *code = binary_find_code(binary, map->offset, map->start, bias);

	return code && code->p_vaddr == binary->anchors[ANCHOR_PROGRAM] &&
	       map->start <= *bias + code->p_vaddr &&
	       map->end >= *bias + code->p_vaddr + code->p_filesz &&
	       map->is_writable == ((code->p_flags & PF_W) != 0);
}

static void handle_load(void *context, const struct load *load)
{
	struct census *census = context;
	const struct binary *binary = inspect_file(census, load);
	uint64_t bias;

	if (!binary) {
		expect_message(census, load, UNKNOWN_KIND);
		return;
	}
	if (!binary_is_instrumented(binary))
		return;
	if (!binary->has_runtime) {
		report_unlinked(census, binary, load->pid, load->process_name);
		return;
	}
	if (!is_start_of_code(binary, &load->map, &bias))
		return;
	for (size_t i = 0; toolchains[i]; i++)
		if (binary->has_module[i])
			expect_message(census, load, toolchains[i]->region_kind);
}

static void handle_escape(void *context, int pid, const char *process_name)
{
	struct census *census = context;
	struct findings *findings = &census->collection->findings;

	census->has_gaps = true;
	findings_blame(findings, pid, process_name);
	findings_add(findings, &unchecked_part, NULL,
		     "a set-user-ID or unreadable program, and all that it started, could not be "
		     "checked for counters that did not reach the agent");
}

void census_init(struct census *census, const struct regions *regions, int pid, int reaper_pid)
{
	census->collection = regions->collection;
	census->regions = regions;
	census->reaper_pid = reaper_pid;
	census->loads.handle_load = handle_load;
	census->loads.handle_escape = handle_escape;
	census->loads.context = census;

	int r = loads_open(&census->loads, pid);

	if (r == 0)
		return;
	census->has_gaps = true;
	findings_add(collection_blame(census->collection, NULL), &unchecked, NULL,
		     "short-lived programs could not be checked for counters that did not reach "
		     "the agent, since there are no perf events (%s)",
		     strerror(-r));
}

void census_deinit(struct census *census)
{
	loads_close(&census->loads);
	HASH_DESTROY(census->expected, free);
}

bool census_drain(struct census *census)
{
	bool any = loads_drain(&census->loads);

	if (TAKE(census->loads.events.lost_count, 0)) {
		census->has_gaps = true;
		findings_add(collection_blame(census->collection, NULL), &unchecked_part, NULL,
			     "the agent fell behind, so some short-lived programs could not be "
			     "checked for counters that did not reach it");
	}
	return any;
}

static void look_at_code(struct census *census, const struct load *load,
			 const struct proc_maps *maps)
{
	const struct binary *binary = inspect_file(census, load);
	uint64_t bias;

	if (!binary || !binary_is_instrumented(binary))
		return;
	if (!binary->has_runtime) {
		report_unlinked(census, binary, load->pid, load->process_name);
		return;
	}
	if (!binary_find_code(binary, load->map.offset, load->map.start, &bias))
		return;
	for (size_t i = 0; toolchains[i]; i++) {
		struct expected_message_key key = {load->map.inode, load->pid,
						   toolchains[i]->region_kind};
		const struct proc_map *counters = proc_maps_find(maps, bias + binary->homes[i]);

		if (!binary->has_module[i] || find_expected(census, key))
			continue;
		if (counters && counters->is_shared &&
		    regions_has_memfd(census->regions, counters->inode))
			continue;
		/* The runtime sends a region a moment before it maps it. */
		if (regions_has_module(census->regions, load->pid, load->map.inode, key.kind))
			continue;

		struct expected_message *expected = expect_message(census, load, key.kind);

		if (expected)
			expected->is_from_look = true;
	}
}

static void look_at_process(struct census *census, const struct proc_stat *stat)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	struct load load = {
		.pid = stat->pid, .process_name = stat->name, .time_ns = clock_now_ns()};

	if (proc_maps_read(stat->pid, &maps) < 0)
		return;
	for (size_t i = 0; i < maps.count; i++) {
		load.map = maps.items[i];
		if (proc_map_is_code(&load.map))
			look_at_code(census, &load, &maps);
	}
}

void census_look(struct census *census)
{
	_cleanup_free_ struct proc_stat *list = NULL;
	size_t count = 0;

	if (!census->has_gaps || proc_descendants(census->reaper_pid, &list, &count) < 0)
		return;
	/* Look at a limited number each time, in turn, so that the agent is never busy for long. */
	for (size_t i = 0; i < MIN(count, MAX_PROCESSES_PER_LOOK); i++)
		look_at_process(census, &list[census->looked_at++ % count]);
}

void census_check_program(struct census *census, const char *path)
{
	_cleanup_close_ int path_fd = census->has_gaps ? open(path, O_PATH | O_CLOEXEC) : -1;
	struct identity identity;

	if (!identity_read(path_fd, &identity))
		return;

	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);
	const struct binary *binary = catalog_inspect(&census->collection->catalog, fd);

	if (binary && binary_is_instrumented(binary) && !binary->has_runtime)
		report_unlinked(census, binary, 0, "");
}

/* A zero in `key` stands for any pid or inode. */
static struct expected_message *match_expected(const struct census *census,
					       struct expected_message_key key)
{
	if (key.pid && key.inode)
		return find_expected(census, key);
	for (struct expected_message *expected = census->expected; expected;
	     expected = expected->hh.next)
		if (expected->key.kind == key.kind && (!key.pid || expected->key.pid == key.pid) &&
		    (!key.inode || expected->key.inode == key.inode))
			return expected;
	return NULL;
}

void census_receive(struct census *census, int pid, const struct protocol_message *message,
		    const int *fds, size_t fd_count)
{
	struct expected_message_key key = {message->file.inode, pid, message->kind};
	struct stat status;

	if (!census->collection || message->kind == REGION_NAMED)
		return;
	/*
	 * The kernel reported the load before the module could send anything, so read that first.
	 */
	census_drain(census);
	if (message->head.type == PROTOCOL_REFUSAL)
		key.inode = fd_count && fstat(fds[0], &status) == 0 ? status.st_ino : 0;

	struct expected_message *expected = match_expected(census, key);

	if (!expected) {
		key.kind = UNKNOWN_KIND;
		expected = match_expected(census, key);
	}
	if (!expected || (message->flags & REGION_SEQUEL && !expected->is_from_look))
		return;
	expected->count--;
	if (!expected->count)
		remove_expected(census, expected);
}

void census_report(const struct census *census, struct findings *findings)
{
	for (const struct expected_message *expected = census->expected; expected;
	     expected = expected->hh.next)
		report_missing(expected, findings);
}
