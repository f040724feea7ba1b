#include "source/kernel/loader.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "agent_cgroup.skel.h"
#include "agent_perf.skel.h"
#include "agent_perf_cgroup.skel.h"
#include "base/cleanup.h"
#include "base/thread.h"
#include "source/kernel/fork_hook.h"
#include "source/kernel/kernel_types.h"

static struct object_file choose_file(bool uses_perf, bool follows_cgroup)
{
	struct object_file file;

	if (uses_perf && follows_cgroup)
		file.bytes = agent_perf_cgroup_bpf__elf_bytes(&file.size);
	else if (uses_perf)
		file.bytes = agent_perf_bpf__elf_bytes(&file.size);
	else if (follows_cgroup)
		file.bytes = agent_cgroup_bpf__elf_bytes(&file.size);
	else
		file.bytes = agent_bpf__elf_bytes(&file.size);
	return file;
}

/* As agent_bpf__open_opts(), but of any of the files. Returns NULL, with errno set, on failure. */
static struct agent_bpf *open_object(struct object_file file,
				     const struct bpf_object_open_opts *options)
{
	struct agent_bpf *copy = calloc(1, sizeof(*copy));
	int r = copy ? agent_bpf__create_skeleton(copy) : -ENOMEM;

	if (r == 0) {
		copy->skeleton->data = (void *)file.bytes;
		copy->skeleton->data_sz = file.size;
	}
	if (r == 0)
		r = bpf_object__open_skeleton(copy->skeleton, options);
	if (r == 0)
		return copy;
	agent_bpf__destroy(copy);
	errno = -r;
	return NULL;
}

/* Opens a copy that will be relocated against `types_fd`, or for -1 the kernel's whole BTF. */
static struct agent_bpf *open_copy(struct object_file file, int types_fd)
{
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types_fd < 0 ? NULL : path);
	struct bpf_program *program;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", types_fd);

	struct agent_bpf *copy = open_object(file, &options);

	if (copy)
		bpf_object__for_each_program(program, copy->obj)
			bpf_program__set_autoload(program, false);
	return copy;
}

int loader_open(struct loader *loader, bool uses_perf, bool follows_cgroup)
{
	loader->file = choose_file(uses_perf, follows_cgroup);
	loader->types_fd = -1;
	/* The base loads no program, so it needs none of the kernel's types. */
	loader->no_types_fd = memfd_create("types", MFD_CLOEXEC);
	if (loader->no_types_fd >= 0 && kernel_types_write_none(loader->no_types_fd) < 0)
		cleanup_close(&loader->no_types_fd);
	loader->base = open_copy(loader->file, loader->no_types_fd);
	return loader->base ? 0 : -errno;
}

void loader_deinit(struct loader *loader)
{
	for (int i = 0; i < LANE_COUNT; i++)
		agent_bpf__destroy(TAKE_PTR(loader->lanes[i]));
	agent_bpf__destroy(TAKE_PTR(loader->base));
	cleanup_close(&loader->types_fd);
	cleanup_close(&loader->no_types_fd);
}

struct step {
	int (*run)(struct loader *loader);
	struct loader *loader;
	int result;
};

static void *run_step(void *context)
{
	struct step *step = context;

	step->result = step->run(step->loader);
	return NULL;
}

/*
 * Runs two steps side by side, and returns the first failure. Blocks signals, because a signal
 * makes the verifier give up, and the agent's timer sends them.
 */
static int run_both(struct loader *loader, int (*first)(struct loader *loader),
		    int (*second)(struct loader *loader))
{
	struct step other = {second, loader, 0};
	sigset_t all, old;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);

	bool is_parallel = thread_start(&thread, run_step, &other) == 0;
	int r = first(loader);

	if (is_parallel)
		pthread_join(thread, NULL);
	else
		run_step(&other);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return r < 0 ? r : other.result;
}

static int create_maps(struct loader *loader)
{
	int r = agent_bpf__load(loader->base);

	/* libbpf leaves the globals unmapped when its probe for that feature fails. */
	return r == 0 && !loader->base->bss ? -ENOTSUP : r;
}

/* The lane for jobs comes first. It shows which types are needed, and has no hook for forks. */
static int open_lanes(struct loader *loader)
{
	struct agent_bpf **jobs = &loader->lanes[LANE_JOBS];

	loader->types_fd = memfd_create("types", MFD_CLOEXEC);
	*jobs = open_copy(loader->file, loader->types_fd);
	if (!*jobs)
		return -errno;

	int fork_type =
		kernel_types_write(bpf_object__btf((*jobs)->obj), FORK_HOOK_TYPE, loader->types_fd);

	if (fork_type > 0)
		fork_hook_claim_section(fork_type);
	if (fork_type < 0) {
		cleanup_close(&loader->types_fd);
		agent_bpf__destroy(*jobs);
		*jobs = open_copy(loader->file, -1);
		if (!*jobs)
			return -errno;
	}
	loader->lanes[LANE_HOOKS] = open_copy(loader->file, loader->types_fd);
	return loader->lanes[LANE_HOOKS] ? 0 : -errno;
}

int loader_prepare(struct loader *loader)
{
	return run_both(loader, create_maps, open_lanes);
}

struct bpf_program *loader_choose(struct loader *loader, const char *name, enum lane lane)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(loader->lanes[lane]->obj, name);

	bpf_program__set_autoload(program, true);
	fork_hook_skip_lookup(program);
	return program;
}

static int share_maps(const struct bpf_object *from, struct bpf_object *to)
{
	struct bpf_map *source = NULL, *map;

	bpf_object__for_each_map(map, to) {
		source = bpf_object__next_map(from, source);

		int r = bpf_map__reuse_fd(map, bpf_map__fd(source));

		if (r < 0)
			return r;
	}
	return 0;
}

static int load_lane(struct loader *loader, enum lane lane)
{
	int r = share_maps(loader->base->obj, loader->lanes[lane]->obj);

	return r < 0 ? r : bpf_object__load(loader->lanes[lane]->obj);
}

static int load_jobs(struct loader *loader)
{
	return load_lane(loader, LANE_JOBS);
}

static int load_hooks(struct loader *loader)
{
	return load_lane(loader, LANE_HOOKS);
}

int loader_load(struct loader *loader)
{
	return run_both(loader, load_hooks, load_jobs);
}
