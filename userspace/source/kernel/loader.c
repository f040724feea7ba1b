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

struct object_file {
	const void *bytes;
	size_t size;
};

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
	struct object_file file = choose_file(uses_perf, follows_cgroup);

	loader->types_fd = memfd_create("types", MFD_CLOEXEC);
	loader->base = open_copy(file, loader->types_fd);
	if (!loader->base)
		return -errno;

	int fork_type = kernel_types_write(bpf_object__btf(loader->base->obj), FORK_HOOK_TYPE,
					   loader->types_fd);

	if (fork_type > 0)
		fork_hook_claim_section(fork_type);
	if (fork_type < 0) {
		cleanup_close(&loader->types_fd);
		agent_bpf__destroy(loader->base);
		loader->base = open_copy(file, -1);
	}
	if (!loader->base)
		return -errno;
	for (int i = 0; i < LOADER_LANES; i++)
		if (!(loader->lanes[i] = open_copy(file, loader->types_fd)))
			return -errno;
	return 0;
}

void loader_deinit(struct loader *loader)
{
	for (int i = 0; i < LOADER_LANES; i++)
		agent_bpf__destroy(TAKE_PTR(loader->lanes[i]));
	agent_bpf__destroy(TAKE_PTR(loader->base));
	cleanup_close(&loader->types_fd);
}

struct bpf_program *loader_choose(struct loader *loader, const char *name, int lane)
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

struct lane {
	struct bpf_object *object;
	int result;
};

static void *load_lane(void *context)
{
	struct lane *lane = context;

	lane->result = bpf_object__load(lane->object);
	return NULL;
}

static int load_all(struct loader *loader)
{
	struct lane lanes[LOADER_LANES] = {{loader->lanes[0]->obj, 0}, {loader->lanes[1]->obj, 0}};
	int r = agent_bpf__load(loader->base);
	pthread_t thread;

	/* libbpf leaves the globals unmapped when its probe for that feature fails. */
	if (r == 0 && !loader->base->bss)
		return -ENOTSUP;
	for (int i = 0; r == 0 && i < LOADER_LANES; i++)
		r = share_maps(loader->base->obj, lanes[i].object);
	if (r < 0)
		return r;

	bool is_parallel = thread_start(&thread, load_lane, &lanes[1]) == 0;

	load_lane(&lanes[0]);
	if (is_parallel)
		pthread_join(thread, NULL);
	else
		load_lane(&lanes[1]);
	return lanes[0].result < 0 ? lanes[0].result : lanes[1].result;
}

/* Blocks signals, because a signal makes the verifier give up, and the agent's timer sends them. */
int loader_load(struct loader *loader)
{
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);

	int r = load_all(loader);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return r;
}
