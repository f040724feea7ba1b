#include "source/kernel/adoption.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "source/process/description.h"

#define MAX_LIST_BYTES (64 << 20)

DEFINE_CLEANUP(FTS *, fts_close)

static const struct cause adopted_workers = {
	"adopted-fork", false,
	"start the agent before the service for exact counts; which lines ran is right either way"};

struct newcomer {
	struct kernel *kernel;
	struct seed seed;
	uint32_t slot_count;
	int result;
};

/* Takes over `fd`, an O_PATH descriptor or an error. Returns the file's inode number. */
static uint64_t add_mapping(struct newcomer *newcomer, int fd, struct mapping mapping)
{
	struct kernel *kernel = newcomer->kernel;
	const struct binary *binary =
		fd < 0 ? NULL : catalog_read_path(&kernel->collection->catalog, fd);
	struct mapping_key key = {newcomer->seed.space, newcomer->slot_count};

	cleanup_close(&fd);
	if (!binary)
		return 0;
	/* A key only has to be unique, and these are not among those that BPF makes. */
	mapping.file = (struct file_key){binary->file.inode, binary->file.size,
					 binary->file.modified_ns, 0, binary->file.device};
	if (verdicts_add(&kernel->verdicts, &mapping.file, binary)) {
		newcomer->result = newcomer->result
					   ?: bpf_map_update_elem(kernel->tracer.maps.mappings,
								  &key, &mapping, BPF_ANY);
		newcomer->slot_count++;
	}
	return binary->file.inode;
}

/* A library's mappings are in a row: the file from its start, then its data, then its .bss. */
static void add_mappings(struct newcomer *newcomer, int pid)
{
	_cleanup_(buffer_deinit) struct buffer maps = {0};
	struct proc_map map, first = {0}, data = {0};
	uint64_t end = 0;
	uint64_t program = add_mapping(newcomer, proc_open(pid, "exe", O_PATH),
				       (struct mapping){.anchor = newcomer->seed.start_code,
							.anchor_kind = ANCHOR_PROGRAM});

	newcomer->result = newcomer->result ?: proc_read(pid, "maps", MAX_LIST_BYTES, &maps);
	for (char *text = (char *)maps.data; text;) {
		bool is_last = !proc_next_map(&text, &map);

		if (!is_last && first.inode &&
		    (map.inode ? map.inode == first.inode && (map.offset || map.start == end)
			       : map.start == end && !*map.path)) {
			if (map.inode && map.is_writable && !map.is_shared && !data.start)
				data = map;
			end = map.end;
			continue;
		}
		/* Part of the first writable segment is read-only by now, so go by the file's
		 * start. */
		if (data.start && first.inode != program) {
			_cleanup_close_ int fd = proc_open_map(pid, &data);
			const struct binary *binary =
				fd < 0 ? NULL
				       : catalog_read_path(&newcomer->kernel->collection->catalog,
							   fd);
			uint64_t anchor = binary ? first.start - binary->first_address +
							   binary->anchors[ANCHOR_LIBRARY]
						 : 0;

			add_mapping(newcomer, TAKE_FD(fd),
				    (struct mapping){.anchor = anchor,
						     .writable = {anchor, end},
						     .anchor_kind = ANCHOR_LIBRARY});
		}
		if (is_last)
			break;
		first = map.offset ? (struct proc_map){0} : map;
		data = (struct proc_map){0};
		end = map.end;
	}
}

static void forget(const struct newcomer *newcomer)
{
	const struct tracer *tracer = &newcomer->kernel->tracer;

	for (struct mapping_key key = {newcomer->seed.space, 0}; key.slot < newcomer->slot_count;
	     key.slot++)
		bpf_map_delete_elem(tracer->maps.mappings, &key);
	bpf_map_delete_elem(tracer->maps.spaces, &newcomer->seed.space);
	bpf_map_delete_elem(tracer->maps.groups, &newcomer->seed.process);
}

/* 1 when it has joined; 0 when it ended, ran another program or joined by itself meanwhile. */
static int plant(struct newcomer *newcomer, int pid)
{
	struct tracer *tracer = &newcomer->kernel->tracer;
	const struct seed *seed = &newcomer->seed;
	struct space space = {.process = seed->process, .slot_count = newcomer->slot_count};
	struct group group = {0};
	int r = newcomer->result
			?: bpf_map_update_elem(tracer->maps.spaces, &seed->space, &space, BPF_ANY)
			?: bpf_map_update_elem(tracer->maps.groups, &seed->process, &group, BPF_ANY)
			?: bpf_map_update_elem(tracer->maps.seeds, &pid, seed, BPF_ANY)
			?: tracer_adopt_seeds(tracer);

	bpf_map_delete_elem(tracer->maps.seeds, &pid);
	/* A group that is gone has joined, and exited since. */
	if (r == 0 &&
	    (bpf_map_lookup_elem(tracer->maps.groups, &seed->process, &group) < 0 || group.threads))
		return 1;
	forget(newcomer);
	return r == -ENOENT || r == -ESRCH ? 0 : r;
}

static int adopt(struct kernel *kernel, const struct proc_stat *stat, const char *const *variables)
{
	struct tree *tree = &kernel->collection->tree;

	kernel_drain(kernel);

	const struct process *known = tree_find_pid(tree, stat->pid, UINT64_MAX);
	struct newcomer newcomer = {kernel, {tree_make_key(tree), tree_make_key(tree), 0}, 0, 0};
	struct proc_stat thread;

	if ((known && !known->end_ns) || stat->pid == getpid() ||
	    proc_stat(proc_live_thread(stat->pid), &thread) < 0 || !thread.start_code)
		return 0;
	newcomer.seed.start_code = thread.start_code;
	collection_blame(kernel->collection, NULL);
	add_mappings(&newcomer, thread.pid);

	int r = plant(&newcomer, stat->pid);
	struct process *process =
		r > 0 ? tree_fork(tree, newcomer.seed.process, stat->pid,
				  tree_find_pid(tree, stat->parent_pid, UINT64_MAX), stat->start_ns)
		      : NULL;

	if (process)
		description_read(tree, process, variables);
	if (process && stat->is_plain_fork && newcomer.slot_count)
		findings_add(
			collection_blame(kernel->collection, process), &adopted_workers, NULL,
			"it was forked before the agent started, so what its parent had counted "
			"by then is counted again");
	return r;
}

static int adopt_all(struct kernel *kernel, const struct proc_stat *list, size_t count,
		     const char *const *variables)
{
	int added = 0;

	for (size_t i = 0; i < count; i++) {
		int r = adopt(kernel, &list[i], variables);

		if (r < 0)
			return r;
		added += r;
	}
	return added;
}

int adopt_descendants(struct kernel *kernel, int root_pid, const char *const *variables)
{
	_cleanup_free_ struct proc_stat *list = NULL;
	struct proc_stat root;
	size_t count = 0;
	int added = proc_stat(root_pid, &root) ?: adopt(kernel, &root, variables);
	int r = added < 0 ? added
			  : proc_descendants(root_pid, &list, &count)
				    ?: adopt_all(kernel, list, count, variables);

	return r < 0 ? r : added + r;
}

static int by_start(const void *a, const void *b)
{
	const struct proc_stat *left = a, *right = b;

	return COMPARE(left->start_ns / NS_PER_MS, right->start_ns / NS_PER_MS)
		       ?: COMPARE(left->pid, right->pid);
}

int adopt_cgroup(struct kernel *kernel, const char *path, const char *const *variables)
{
	char *roots[] = {(char *)path, NULL};
	_cleanup_(fts_close_p) FTS *walk =
		fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	_cleanup_free_ struct proc_stat *list = NULL;
	size_t count = 0, capacity = 0;

	if (!walk)
		return -errno;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		_cleanup_(buffer_deinit) struct buffer pids = {0};
		uint64_t pid;

		if (strcmp(entry->fts_name, "cgroup.procs") != 0 ||
		    file_read(AT_FDCWD, entry->fts_path, MAX_LIST_BYTES, &pids) < 0)
			continue;
		for (char *text = (char *)pids.data, *line; (line = strsep(&text, "\n"));) {
			if (ARRAY_RESERVE(list, capacity, count + 1) < 0)
				return -ENOMEM;
			count += text_to_u64(line, INT_MAX, &pid) == 0 &&
				 proc_stat(pid, &list[count]) == 0;
		}
	}
	if (count)
		qsort(list, count, sizeof(*list), by_start);
	return adopt_all(kernel, list, count, variables);
}
