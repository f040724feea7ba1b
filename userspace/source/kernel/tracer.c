#include "source/kernel/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "base/cleanup.h"
#include "collector.skel.h"
#include "source/kernel/kernel_types.h"

#define MAX_SEEDS 4096

DEFINE_CLEANUP(struct collector_bpf *, collector_bpf__destroy)

/* Which programs to load. The tracepoints are newer (6.10 and 6.15), and need no trampoline. */
struct plan {
	bool copies;
	bool traces_birth;
	bool traces_exec;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && getenv("PROFKEEP_DEBUG")
		       ? vfprintf(stderr, format, arguments)
		       : 0;
}

static void configure(struct collector_bpf *skeleton, const struct tracer_options *options,
		      const struct plan *plan)
{
	__typeof__(skeleton->progs) *programs = &skeleton->progs;
	__typeof__(*skeleton->rodata) *settings = skeleton->rodata;

	bpf_program__set_autoload(programs->on_birth, plan->copies && !plan->traces_birth);
	bpf_program__set_autoload(programs->on_birth_traced, plan->copies && plan->traces_birth);
	bpf_program__set_autoload(programs->on_prepare_exec, plan->copies && !plan->traces_exec);
	bpf_program__set_autoload(programs->on_prepare_exec_traced,
				  plan->copies && plan->traces_exec);
	bpf_program__set_autoload(programs->on_mmap_lock, plan->copies);
	bpf_program__set_autoload(programs->on_lock, plan->copies);
	bpf_program__set_autoload(programs->on_unlock, plan->copies);
	bpf_program__set_autoload(programs->adopt, options->adopts);
	bpf_map__set_max_entries(skeleton->maps.ring, options->ring_bytes);
	bpf_map__set_max_entries(skeleton->maps.seeds, options->adopts ? MAX_SEEDS : 1);
	settings->copies_counters = plan->copies;
	settings->follows_cgroup = options->cgroup_fd >= 0;
	for (size_t i = 0; i < MAX_WATCHED_VARIABLES && options->variables[i]; i++)
		snprintf(settings->variable_names[settings->variable_count++].text,
			 MAX_VARIABLE_NAME_BYTES, "%s=", options->variables[i]);
}

static int attach(struct bpf_program *program, struct bpf_link **link, struct error *error)
{
	if (!bpf_program__autoload(program) || (*link = bpf_program__attach(program)))
		return 0;
	return error_system(error, -errno, "cannot attach to %s",
			    bpf_program__section_name(program));
}

#define ATTACH(name) attach(skeleton->progs.name, &skeleton->links.name, error)

/* -EAGAIN after changing the plan to one that may work. */
static int attach_all(struct collector_bpf *skeleton, struct plan *plan, struct error *error)
{
	bool lacks_birth = ATTACH(on_birth) < 0, lacks_exec = ATTACH(on_prepare_exec) < 0;

	if (lacks_birth || lacks_exec) {
		plan->traces_birth |= lacks_birth;
		plan->traces_exec |= lacks_exec;
		return -EAGAIN;
	}
	/* The exec hook comes last: it is what lets a cgroup's processes in. */
	return ATTACH(on_birth_traced) ?: ATTACH(on_prepare_exec_traced) ?: ATTACH(on_mmap_lock)
		?: ATTACH(on_lock) ?: ATTACH(on_unlock) ?: ATTACH(on_exit) ?: ATTACH(on_fork)
		?: ATTACH(adopt) ?: ATTACH(on_exec);
}

/* The verifier gives up when a signal is pending, and on a slow machine the agent's timer is. */
static int load(struct collector_bpf *skeleton)
{
	sigset_t all, old;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);

	int r = collector_bpf__load(skeleton);

	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return r;
}

/* With the kernel's types cut down to those in `types_fd`, where that can be had. */
static struct collector_bpf *open_skeleton(int types_fd)
{
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
	struct collector_bpf *skeleton;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", types_fd);
	skeleton = types_fd < 0 ? NULL : collector_bpf__open_opts(&options);
	if (skeleton && kernel_types_write(bpf_object__btf(skeleton->obj), types_fd) == 0)
		return skeleton;
	collector_bpf__destroy(skeleton);
	return collector_bpf__open();
}

static int try_plan(struct tracer *tracer, const struct tracer_options *options, struct plan *plan,
		    struct error *error)
{
	_cleanup_close_ int types_fd = memfd_create("types", MFD_CLOEXEC);
	_cleanup_(collector_bpf__destroy_p) struct collector_bpf *skeleton =
		open_skeleton(types_fd);
	LIBBPF_OPTS(bpf_test_run_opts, run);
	uint32_t zero = 0;

	if (!skeleton)
		return error_system(error, -errno, "cannot open the BPF programs");
	configure(skeleton, options, plan);

	int r = load(skeleton)
			?: bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.calibrate), &run);

	if (r < 0)
		return error_system(error, r, "the kernel refuses the BPF programs%s",
				    plan->traces_birth || plan->traces_exec ? " that use fentry"
									    : "");
	if (options->cgroup_fd >= 0 &&
	    (r = bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroup), &zero, &options->cgroup_fd,
				     BPF_ANY)) < 0)
		return error_system(error, r, "cannot follow the cgroup");
	r = attach_all(skeleton, plan, error);
	if (r == 0)
		tracer->skeleton = TAKE_PTR(skeleton);
	return r;
}

int tracer_init(struct tracer *tracer, const struct tracer_options *options, struct error *error)
{
	struct plan plan = {.copies = options->copy_counters};

	libbpf_set_print(print_libbpf);
	error_write(&tracer->why_not_copying, 0, "--no-copy was given");

	int r = try_plan(tracer, options, &plan, error);

	if (r == -EAGAIN)
		r = try_plan(tracer, options, &plan, error);
	if (r < 0 && plan.copies) {
		tracer->why_not_copying = *error;
		plan = (struct plan){0};
		r = try_plan(tracer, options, &plan, error);
	}
	if (r < 0)
		return r;
	tracer->copies_counters = plan.copies;
	tracer->uses_fentry = plan.traces_birth || plan.traces_exec;
	tracer->reads_page_tables = tracer->skeleton->bss->direct_map;
#define MAP(name) .name = bpf_map__fd(tracer->skeleton->maps.name)
	tracer->maps = (__typeof__(tracer->maps)){MAP(ring),	 MAP(members),	MAP(groups),
						  MAP(spaces),	 MAP(mappings), MAP(announced),
						  MAP(verdicts), MAP(parts),	MAP(seeds)};
	return 0;
}

void tracer_deinit(struct tracer *tracer)
{
	collector_bpf__destroy(TAKE_PTR(tracer->skeleton));
}

int tracer_follow(struct tracer *tracer, int pid, uint64_t key, struct error *error)
{
	_cleanup_close_ int pidfd = pidfd_open(pid, 0);
	struct member member = {.process = key};
	struct group group = {.threads = 1};
	int r = pidfd < 0 ? -errno
			  : bpf_map_update_elem(tracer->maps.groups, &key, &group, BPF_ANY)
				    ?: bpf_map_update_elem(tracer->maps.members, &pidfd, &member,
							   BPF_ANY);

	return r < 0 ? error_system(error, r, "cannot follow process %d", pid) : 0;
}

int tracer_adopt_seeds(struct tracer *tracer)
{
	_cleanup_close_ int fd = bpf_iter_create(bpf_link__fd(tracer->skeleton->links.adopt));
	char nothing;

	if (fd < 0)
		return fd;
	while (read(fd, &nothing, sizeof(nothing)) < 0)
		if (errno != EAGAIN && errno != EINTR)
			return -errno;
	return 0;
}

struct drops tracer_drops(const struct tracer *tracer)
{
	return tracer->skeleton->bss->drops;
}

uint64_t tracer_misses(const struct tracer *tracer)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, tracer->skeleton->obj)
	{
		struct bpf_prog_info info = {0};
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			misses += info.recursion_misses;
	}
	return misses;
}
