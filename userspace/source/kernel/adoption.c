#include "source/kernel/adoption.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <poll.h>
#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "source/kernel/live.h"
#include "source/process/description.h"

#define MAX_LIST_BYTES (64 << 20)
#define MAX_TRIES 8

DEFINE_CLEANUP(FTS *, fts_close)

const struct cause cause_not_adopted = {
	.id = "not-adopted",
	.is_loss = true,
	.fix = "start the agent again",
};
static const struct cause hidden_process = CAUSE_VARIANT(
	cause_unreadable_process, true, "run the agent as root, in the host's pid namespace");
static const struct cause hidden_file =
	CAUSE_VARIANT(cause_unreadable_module, true,
		      "run the agent as root, or restart the service after the agent has started");
const struct cause cause_adopted_fork = {
	.id = "adopted-fork",
	.is_loss = true,
	.fix = "start the agent before the service for exact counts; which lines ran is right "
	       "either way",
};

/* An instrumented file, as a process has loaded it. */
struct loaded_file {
	const struct binary *binary;
	uint64_t bias;
};

/* A running process that the agent is trying to take in. */
struct adoption_candidate {
	struct kernel *kernel;
	int thread; /* a thread that has not exited */
	struct seed seed;
	struct mounts *mounts; /* a reference, which candidate_deinit() releases */
	struct loaded_file *images;
	size_t image_count, image_capacity;
	uint32_t slot_count; /* how many of the images are in BPF's map `mappings` */
	/* These are kept only if the process joins: an exiting process gives false alarms. */
	struct findings findings;
};

static void candidate_deinit(struct adoption_candidate *candidate)
{
	free(candidate->images);
	mounts_release(candidate->mounts);
	findings_deinit(&candidate->findings);
}

static bool has_ended(int code)
{
	return code == -ENOENT || code == -ESRCH;
}

/*
 * Whether the image's counters lie in writable memory. A program can also map a file's code just to
 * look at it, and then the data is not in place.
 */
static bool has_its_data(struct loaded_file image, const struct proc_maps *maps)
{
	for (size_t i = 0; toolchains[i]; i++) {
		const struct proc_map *map =
			proc_maps_find(maps, image.bias + image.binary->homes[i]);

		if (image.binary->tracked[i] && !(map && map->is_writable))
			return false;
	}
	return true;
}

static bool has_tracked_modules(const struct binary *binary)
{
	for (size_t i = 0; toolchains[i]; i++)
		if (binary->tracked[i])
			return true;
	return false;
}

/*
 * Finds the image, or loaded copy of a file, that this mapping of code belongs to. The image's bias
 * follows from the file's program headers, whatever the order of the segments. Returns 1; 0 when
 * there is nothing to collect; or a negative errno.
 */
static int find_image(struct adoption_candidate *candidate, const struct proc_map *code,
		      const struct proc_maps *maps, struct loaded_file *image, struct error *error)
{
	_cleanup_close_ int fd = proc_open_mapped_file(candidate->thread, code);

	if (fd == -ENODEV)
		return 0;
	if (fd < 0)
		return error_set(error, fd,
				 "a running process has it loaded, and it cannot be opened to see "
				 "whether it is instrumented");

	struct binary *binary = catalog_read_path(&candidate->kernel->collection->catalog, fd);

	if (!binary)
		return error_no_memory(error);
	code_index_add(&candidate->kernel->known_files.code, binary, binary->file.inode, fd);
	image->binary = binary;
	if (!has_tracked_modules(image->binary))
		return 0;
	if (!binary_find_code(image->binary, code->offset, code->start, &image->bias) ||
	    !has_its_data(*image, maps))
		return error_set(error, -ENXIO,
				 "a running process has it mapped, but not as a loader does");
	return 1;
}

static bool has_image(const struct adoption_candidate *candidate, struct loaded_file image)
{
	for (size_t i = 0; i < candidate->image_count; i++)
		if (candidate->images[i].binary->key.file.inode == image.binary->key.file.inode &&
		    candidate->images[i].bias == image.bias)
			return true;
	return false;
}

static struct mapping describe(const struct adoption_candidate *candidate, struct loaded_file image)
{
	const struct binary *binary = image.binary;
	struct mapping mapping = {
		/* A key only has to be unique. This form differs from the keys that BPF makes. */
		.file = {.inode = binary->file.inode,
			 .size = binary->file.size,
			 .modified_ns = binary->key.changed_ns,
			 .generation = binary->file.device},
		.anchor = image.bias + binary->anchors[ANCHOR_PROGRAM],
		.anchor_kind = ANCHOR_PROGRAM,
	};

	mapping.writable.start = image.bias + binary->anchors[ANCHOR_LIBRARY];
	/* The anchor differs for a library, and for a program that was started through ld.so. */
	if (mapping.anchor != candidate->seed.start_code) {
		mapping.anchor = mapping.writable.start;
		mapping.anchor_kind = ANCHOR_LIBRARY;
	}
	for (size_t i = 0; i < binary->segment_count; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];
		uint64_t end = image.bias + segment->p_vaddr + segment->p_memsz;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			mapping.writable.end =
				MAX(mapping.writable.end, ALIGN_UP(end, getpagesize()));
	}
	return mapping;
}

static int add_image(struct adoption_candidate *candidate, struct loaded_file image)
{
	struct kernel *kernel = candidate->kernel;
	struct mapping mapping = describe(candidate, image);
	struct mapping_key key = {candidate->seed.space, candidate->slot_count};

	if (ARRAY_RESERVE(candidate->images, candidate->image_capacity,
			  candidate->image_count + 1) < 0)
		return -ENOMEM;
	candidate->images[candidate->image_count++] = image;
	/* known_files_add() has reported the reason. */
	if (!known_files_add(&kernel->known_files, &mapping.file, image.binary))
		return 0;
	if (candidate->slot_count == MAX_MAPPINGS)
		return -E2BIG;
	candidate->slot_count++;
	return tables_set(&kernel->tracer.tables, TABLE_MAPPINGS, &key, &mapping);
}

static int add_images(struct adoption_candidate *candidate, const struct proc_maps *maps)
{
	for (size_t i = 0; i < maps->count; i++) {
		const struct proc_map *map = &maps->items[i];
		struct loaded_file image;
		struct error error;

		if (!proc_map_is_code(map))
			continue;

		int r = find_image(candidate, map, maps, &image, &error);

		if (r < 0)
			findings_add(&candidate->findings, &hidden_file, map->path, "%s",
				     error.text);
		if (r <= 0 || has_image(candidate, image))
			continue;
		r = add_image(candidate, image);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Whether BPF has added the file to the address space's table, since the process joined. */
static bool is_followed(const struct adoption_candidate *candidate, const struct binary *binary)
{
	const struct tracer *tracer = &candidate->kernel->tracer;
	struct mapping mapping;
	struct space space;

	/* The process has exited or run another program, so there is no way to tell. */
	if (tables_lookup(&tracer->tables, TABLE_SPACES, &candidate->seed.space, &space) < 0)
		return true;
	for (struct mapping_key key = {candidate->seed.space, 0}; key.slot < space.slot_count;
	     key.slot++)
		if (tables_lookup(&tracer->tables, TABLE_MAPPINGS, &key, &mapping) == 0 &&
		    mapping.file.inode == binary->file.inode)
			return true;
	return false;
}

/*
 * Reports a library that was loaded after the agent had read /proc, but before BPF began to follow
 * the process. Neither of them has seen such a library.
 */
static void check_late_images(struct adoption_candidate *candidate, const struct proc_maps *before)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};

	proc_maps_read(candidate->thread, &maps);
	for (size_t i = 0; i < maps.count; i++) {
		const struct proc_map *map = &maps.items[i];
		struct loaded_file image;
		struct error error;

		if (!proc_map_is_code(map))
			continue;

		const struct proc_map *earlier = proc_maps_find(before, map->start);

		if (earlier && earlier->inode == map->inode && earlier->is_executable)
			continue;
		if (find_image(candidate, map, &maps, &image, &error) > 0 &&
		    !is_followed(candidate, image.binary))
			findings_add(&candidate->findings, &cause_not_adopted, map->path,
				     "it was loaded just as the agent took its process in");
	}
}

static void forget(const struct adoption_candidate *candidate)
{
	const struct tracer *tracer = &candidate->kernel->tracer;

	for (struct mapping_key key = {candidate->seed.space, 0}; key.slot < candidate->slot_count;
	     key.slot++)
		tables_delete(&tracer->tables, TABLE_MAPPINGS, &key);
	tables_delete(&tracer->tables, TABLE_SPACES, &candidate->seed.space);
	tables_delete(&tracer->tables, TABLE_GROUPS, &candidate->seed.process);
}

/*
 * Has BPF take the process in. Returns 1 when the process has joined; 0 when it ended, ran another
 * program or joined by itself meanwhile; or a negative errno.
 */
static int hand_to_bpf(struct adoption_candidate *candidate, int pid)
{
	struct tracer *tracer = &candidate->kernel->tracer;
	const struct seed *seed = &candidate->seed;
	struct space space = {.process = seed->process, .slot_count = candidate->slot_count};
	struct thread_group group = {0};
	int r = tables_set(&tracer->tables, TABLE_SPACES, &seed->space, &space);

	if (r == 0)
		r = tables_set(&tracer->tables, TABLE_GROUPS, &seed->process, &group);
	if (r == 0)
		r = tables_set(&tracer->tables, TABLE_SEEDS, &pid, seed);
	if (r == 0)
		r = tracer_adopt_seeds(tracer);
	tables_delete(&tracer->tables, TABLE_SEEDS, &pid);
	/* A group that is gone has joined, and exited since. */
	if (r == 0 && (tables_lookup(&tracer->tables, TABLE_GROUPS, &seed->process, &group) < 0 ||
		       group.threads))
		return 1;
	forget(candidate);
	return has_ended(r) ? 0 : r;
}

static void report_hidden(struct kernel *kernel, int pid, const char *name, int code)
{
	findings_blame(&kernel->collection->findings, pid, name);
	findings_add(&kernel->collection->findings, &hidden_process, NULL,
		     "cannot see what a running process has loaded: %s", strerror(-code));
}

static void add_to_tree(struct adoption_candidate *candidate, const struct proc_stat *stat,
			const char *const *variables)
{
	struct collection *collection = candidate->kernel->collection;
	struct tree *tree = &collection->tree;
	struct process *process =
		tree_fork(tree, candidate->seed.process, stat->pid,
			  tree_find_pid(tree, stat->parent_pid, UINT64_MAX), stat->start_ns);

	if (process) {
		description_read(tree, process, variables);
		mount_history_add(&process->mounts, candidate->mounts, 0);
	}
	/* Nothing in the child's memory or its parent's says what the counters were at the fork. */
	if (stat->is_plain_fork && candidate->image_count)
		findings_add(&candidate->findings, &cause_adopted_fork, NULL,
			     "it was forked before the agent started, so what its parent had "
			     "counted by then may be counted again");
	findings_merge(&collection->findings, &candidate->findings);
}

/*
 * Returns 1 when the process has joined, and 0 when it need not or cannot be taken in. Of the
 * errors, -EAGAIN means that another try may work.
 */
static int try_to_adopt(struct kernel *kernel, const struct proc_stat *listed,
			const char *const *variables)
{
	struct tree *tree = &kernel->collection->tree;
	_cleanup_(candidate_deinit) struct adoption_candidate candidate = {.kernel = kernel};
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	struct proc_stat stat, thread;

	kernel_drain(kernel);

	const struct process *known = tree_find_pid(tree, listed->pid, UINT64_MAX);

	if ((known && !known->end_ns) || listed->pid == getpid())
		return 0;
	candidate.thread = proc_live_thread(listed->pid);

	int r = proc_stat(candidate.thread, &thread);

	if (r == 0 && (thread.is_kernel_thread || (thread.is_exiting && !thread.start_code)))
		return 0;
	if (r == 0)
		r = proc_maps_read(candidate.thread, &maps);
	/* Read this last, so that it describes the program that the mappings belong to. */
	int stat_result = proc_stat(listed->pid, &stat);

	if (has_ended(stat_result) || (stat_result == 0 && stat.is_zombie))
		return 0;
	if (r == 0)
		r = stat_result;
	if (r == 0 && thread.start_code == PROC_HIDDEN_ADDRESS)
		r = -EACCES;
	/* That thread has exited, or the process is in the middle of an exec. */
	if (has_ended(r) || (r == 0 && !thread.start_code))
		return -EAGAIN;
	if (r < 0) {
		report_hidden(kernel, listed->pid, listed->name, r);
		return 0;
	}
	candidate.mounts = mounts_read(candidate.thread);
	candidate.seed.process = tree_make_key(tree);
	candidate.seed.space = tree_make_key(tree);
	candidate.seed.start_code = thread.start_code;
	findings_blame(&candidate.findings, stat.pid, stat.name);
	findings_blame(&kernel->collection->findings, stat.pid, stat.name);
	r = add_images(&candidate, &maps);
	if (r < 0) {
		forget(&candidate);
		return r;
	}
	r = hand_to_bpf(&candidate, stat.pid);
	if (r == 0)
		return -EAGAIN;
	if (r < 0)
		return r;
	check_late_images(&candidate, &maps);
	add_to_tree(&candidate, &stat, variables);
	return 1;
}

static int adopt(struct kernel *kernel, const struct proc_stat *stat, const char *const *variables)
{
	for (int i = 0; i < MAX_TRIES; i++) {
		int r = try_to_adopt(kernel, stat, variables);

		if (r != -EAGAIN)
			return r;
		poll(NULL, 0, 1 << i);
	}
	findings_blame(&kernel->collection->findings, stat->pid, stat->name);
	findings_add(&kernel->collection->findings, &cause_not_adopted, NULL,
		     "a running process could not be taken in");
	return 0;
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
	int r = proc_stat(root_pid, &root);

	if (r < 0)
		return r;

	int added = adopt(kernel, &root, variables);

	if (added < 0)
		return added;
	r = proc_descendants(root_pid, &list, &count);
	if (r < 0)
		return r;
	r = adopt_all(kernel, list, count, variables);
	return r < 0 ? r : added + r;
}

static int by_start(const void *a, const void *b)
{
	const struct proc_stat *left = a, *right = b;
	int order = COMPARE(left->start_ns / NS_PER_MS, right->start_ns / NS_PER_MS);

	return order ? order : COMPARE(left->pid, right->pid);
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

		if (entry->fts_info == FTS_DNR && !has_ended(-entry->fts_errno))
			return -entry->fts_errno;
		if (strcmp(entry->fts_name, "cgroup.procs") != 0)
			continue;

		int r = file_read(AT_FDCWD, entry->fts_path, MAX_LIST_BYTES, &pids);

		/* The cgroup is gone, or holds only threads, whose processes its parent lists. */
		if (has_ended(r) || r == -ENODEV || r == -EOPNOTSUPP)
			continue;
		if (r < 0)
			return r;
		for (char *text = (char *)pids.data, *line; (line = strsep(&text, "\n"));) {
			if (ARRAY_RESERVE(list, capacity, count + 1) < 0)
				return -ENOMEM;
			if (text_to_u64(line, INT_MAX, &pid) < 0)
				continue;
			r = proc_stat(pid, &list[count]);
			if (r == 0)
				count++;
			/* A pid of another namespace shows as 0, and /proc can hide a process. */
			else if (!pid || kill(pid, 0) == 0 || errno != ESRCH)
				report_hidden(kernel, pid, "?", r);
		}
	}
	if (count)
		qsort(list, count, sizeof(*list), by_start);
	return adopt_all(kernel, list, count, variables);
}
