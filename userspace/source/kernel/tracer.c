#include "source/kernel/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "source/kernel/formats.h"
#include "source/kernel/hooks.h"

#define MAX_SEEDS 4096
#define MAX_INVITATIONS (1 << 16)
/* The kernel may be moving a landmark's page just as BPF looks for it; see calibrate(). */
#define CALIBRATION_ATTEMPTS 3
/* Far enough apart to need two levels of the page cache's tree. */
#define LANDMARK_DISTANCE_PAGES 81
/* The first, one without perf, and one without the newer tracepoints. */
#define MAX_PLANS 3
#define DEFAULT_RING_BYTES (8U << 20)
/* The default where the backlog may not work, as the ring must then hold a whole burst. */
#define LARGE_RING_BYTES (32U << 20)
#define MAX_BACKLOG_CELLS (1U << 18)
/* The kernel cannot swap the backlog out, so it gets at most this part of the memory. */
#define BACKLOG_MEMORY_DIVISOR 4

DEFINE_CLEANUP(struct hooks *, hooks_destroy)

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG || !getenv("PROFKEEP_DEBUG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

/* Stores the path's names last to first, since BPF climbs from a cgroup upwards. */
static void configure_cgroup(struct agent_bpf *base, const char *path)
{
	__typeof__(*base->rodata) *settings = base->rodata;
	const char *end = path + strnlen(path, MAX_PATH_BYTES - 1);

	bpf_map__set_max_entries(base->maps.invitations, MAX_INVITATIONS);
	for (const char *slash; (slash = memrchr(path, '/', end - path)); end = slash) {
		memcpy(settings->cgroup_names + settings->cgroup_name_bytes, slash + 1,
		       end - slash - 1);
		settings->cgroup_name_bytes += end - slash;
		settings->cgroup_depth++;
	}
}

/*
 * A hook takes map entries from a small stock on its CPU. A real-time kernel refills that stock
 * from a thread, which cannot run until the hook has ended. So there, each map is filled at once.
 */
static void preallocate_maps(struct agent_bpf *base)
{
	struct bpf_map *changed_by_hooks[] = {base->maps.groups, base->maps.spaces,
					      base->maps.mappings, base->maps.announced,
					      base->maps.invitations};

	for (size_t i = 0; i < ARRAY_SIZE(changed_by_hooks); i++)
		bpf_map__set_map_flags(changed_by_hooks[i], 0);
}

static void configure_ring(struct agent_bpf *base, const struct tracer_options *options,
			   const struct hook_plan *plan)
{
	struct memory memory = memory_measure();
	uint32_t cells =
		MIN(MAX_BACKLOG_CELLS, memory.total_bytes / BACKLOG_MEMORY_DIVISOR / CHUNK_BYTES);
	uint64_t backlog_bytes = (uint64_t)cells * CELL_BYTES;
	bool allocates_late = plan->is_real_time;
	/* That hook runs with interrupts off, and an interrupt is what refills the stock. */
	bool births_get_few_cells = plan->is_preemptible && plan->lacks_birth_tracepoint;
	/* A machine keeps some memory free, while the page cache fills a cgroup to its limit. */
	bool may_lack_memory = memory.has_cgroup_limit || memory.free_bytes < backlog_bytes;
	uint32_t ring_bytes = DEFAULT_RING_BYTES;

	if (options->ring_bytes)
		ring_bytes = options->ring_bytes;
	else if (allocates_late || births_get_few_cells || may_lack_memory)
		ring_bytes = LARGE_RING_BYTES;
	bpf_map__set_max_entries(base->maps.ring, ring_bytes);
	bpf_map__set_max_entries(base->maps.cells, cells);
	base->rodata->max_backlog_bytes = backlog_bytes;
	base->rodata->allocates_late = allocates_late || births_get_few_cells;
}

static void configure(struct agent_bpf *base, const struct tracer_options *options,
		      const struct hook_plan *plan)
{
	__typeof__(*base->rodata) *settings = base->rodata;

	configure_ring(base, options, plan);
	bpf_map__set_max_entries(base->maps.seeds, options->adopts ? MAX_SEEDS : 1);
	settings->started_ns = clock_now_ns();
	settings->started_file_time_ns = clock_read_ns(CLOCK_REALTIME_COARSE);
	settings->page_shift = __builtin_ctz(getpagesize());
	settings->copies_counters = plan->copies;
	settings->lacks_prepare_exec = plan->lacks_exec_tracepoint;
	settings->leaves_late = plan->has_late_exit || plan->lacks_exec_tracepoint;
	settings->storage_can_be_busy = plan->storage_can_be_busy && plan->copies;
	if (plan->is_real_time)
		preallocate_maps(base);
	settings->formats = formats_describe();
	if (options->cgroup_fd >= 0)
		configure_cgroup(base, options->cgroup_path);
	for (size_t i = 0; i < MAX_WATCHED_VARIABLES && options->variables[i]; i++)
		snprintf(settings->variable_names[settings->variable_count++].text,
			 MAX_VARIABLE_NAME_BYTES, "%s=", options->variables[i]);
}

/*
 * Shows BPF two random words in our memory, called landmarks. Finding both proves that BPF reads
 * the page tables correctly; see bpf/pages.h. Shared memory is a file, so they do the same for the
 * page cache.
 */
static int calibrate(const struct hooks *hooks)
{
	uint64_t arguments[4]; /* the landmarks' addresses, and then their values */
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	size_t distance = (size_t)LANDMARK_DISTANCE_PAGES * getpagesize();
	size_t size = distance + sizeof(uint64_t);

	if (getrandom(&arguments[2], 2 * sizeof(uint64_t), 0) < 0)
		return -errno;

	uint8_t *pages =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return -errno;
	for (int i = 0; i < 2; i++) {
		arguments[i] = (uintptr_t)(pages + i * distance);
		memcpy(pages + i * distance, &arguments[2 + i], sizeof(uint64_t));
	}

	int r = bpf_prog_test_run_opts(bpf_program__fd(hooks->programs[HOOK_CALIBRATE]), &run);

	munmap(pages, size);
	return r;
}

/* Without the tables, a page that cannot be read would pass for one that was never touched. */
static bool lacks_page_tables(const struct hooks *hooks)
{
	return !hooks->loader.base->bss->direct_map;
}

/* Fills in the random odd factors of bpf/fingerprints.h. */
static int choose_factors(struct agent_bpf *base)
{
	for (size_t line = 0; line < CHUNK_LINES; line++) {
		__u64 *factors = base->bss->word_factors[line];
		size_t count = ARRAY_SIZE(base->bss->word_factors[line]);

		/* So small a request is never cut short. */
		if (getrandom(factors, count * sizeof(*factors), 0) < 0)
			return -errno;
		for (size_t i = 0; i < count; i++)
			factors[i] |= 1;
	}
	return 0;
}

/* Says whose fault it is that the programs did not load. */
static int explain_refusal(const struct hooks *hooks, const struct hook_plan *plan, int code,
			   struct error *error)
{
	if (code == -EPERM && !plan->lacks_birth_tracepoint)
		return error_system(error, code, "the kernel does not let this process load BPF");
	if (plan->is_too_old)
		return error_set(error, code, "BPF lacks what profkeep needs before Linux 6.1");
	if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
		return error_set(error, code,
				 "BPF needs the kernel's types, and there is no "
				 "/sys/kernel/btf/vmlinux");
	if (plan->lacks_birth_tracepoint)
		return error_system(error, code, "the kernel refuses BPF programs that use fentry");
	if (code != -EACCES && code != -EINVAL && code != -E2BIG)
		return error_system(error, code, "cannot load the BPF programs");
	return error_set(error, -ENOEXEC,
			 "the verifier rejects profkeep's BPF programs, as clang %u compiled them",
			 hooks->loader.base->rodata->compiler_release);
}

static int load(struct hooks *hooks, const struct tracer_options *options,
		const struct hook_plan *plan, struct error *error)
{
	int r = loader_prepare(&hooks->loader);

	if (r == 0) {
		hooks_choose(hooks, plan, options->adopts, options->cgroup_fd >= 0);
		r = loader_load(&hooks->loader);
	}
	for (int attempt = 0; r == 0 && attempt < CALIBRATION_ATTEMPTS; attempt++) {
		r = calibrate(hooks);
		if (!lacks_page_tables(hooks))
			break;
	}
	if (r < 0)
		return explain_refusal(hooks, plan, r, error);
	if (plan->copies && lacks_page_tables(hooks))
		return error_set(error, -ENOTSUP, "BPF cannot read this kernel's page tables");
	return 0;
}

/* Returns -EAGAIN after it has changed `plan` to one that may work. */
static int try_plan(struct tracer *tracer, const struct tracer_options *options,
		    struct hook_plan *plan, struct error *error)
{
	_cleanup_(hooks_destroy_p) struct hooks *hooks =
		hooks_create(plan, options->cgroup_fd >= 0);
	struct stat cgroup_top = {0};

	if (!hooks)
		return error_system(error, -errno, "cannot open the BPF programs");
	configure(hooks->loader.base, options, plan);

	int r = load(hooks, options, plan, error);

	if (r < 0 && r != -EPERM && hook_plan_uses_perf(plan)) {
		hook_plan_forgo_perf(plan, error);
		return -EAGAIN;
	}
	if (r < 0)
		return r;
	if (options->cgroup_fd >= 0 && fstat(options->cgroup_fd, &cgroup_top) < 0)
		return error_system(error, -errno, "cannot follow the cgroup");
	r = choose_factors(hooks->loader.base);
	if (r < 0)
		return error_system(error, r, "cannot get random numbers");
	r = hooks_attach(hooks, plan, error);
	if (r < 0)
		return r;
	/* Set this last, since it lets newcomers in. A cgroup's id is its inode number. */
	hooks->loader.base->bss->cgroup_top_id = cgroup_top.st_ino;
	tracer->hooks = TAKE_PTR(hooks);
	return 0;
}

static int try_plans(struct tracer *tracer, const struct tracer_options *options,
		     struct hook_plan *plan, struct error *error)
{
	int r = -EAGAIN;

	for (int i = 0; r == -EAGAIN && i < MAX_PLANS; i++)
		r = try_plan(tracer, options, plan, error);
	return r;
}

int tracer_init(struct tracer *tracer, const struct tracer_options *options, struct error *error)
{
	_cleanup_(hook_plan_deinit) struct hook_plan plan;

	hook_plan_init(&plan, options->copy_counters);
	libbpf_set_print(print_libbpf);
	error_write(&tracer->why_not_copying, 0, "--no-copy was given");

	int r = try_plans(tracer, options, &plan, error);

	if (r < 0 && plan.copies) {
		tracer->why_not_copying = *error;
		tracer->why_not_copying_code = r;
		plan.copies = plan.lacks_birth_tracepoint = false;
		r = try_plans(tracer, options, &plan, error);
	}
	if (r < 0)
		return r;

	const struct agent_bpf *base = tracer->hooks->loader.base;

	tracer->copies_counters = plan.copies;
	tracer->uses_fentry = plan.lacks_birth_tracepoint;
	tracer->uses_perf = hook_plan_uses_perf(&plan);
	tracer->why_preemptible = plan.why_no_perf;
	tracer->started_file_time_ns = base->rodata->started_file_time_ns;
	tracer->ring_fd = bpf_map__fd(base->maps.ring);
	tracer->backlog = (struct backlog){
		.state = &base->bss->backlog,
		.tables = &tracer->tables,
		.max_bytes = base->rodata->max_backlog_bytes,
		.allocates_late = base->rodata->allocates_late,
	};
	tracer->tables = (struct tables){
		.request = &base->bss->request,
		.listed_threads = base->bss->listed_threads,
		.taken_cell = &base->bss->taken_cell,
		.program_fd = bpf_program__fd(tracer->hooks->programs[HOOK_SERVE]),
		.space_list_fd = bpf_map__fd(base->maps.space_list),
	};
	return 0;
}

void tracer_deinit(struct tracer *tracer)
{
	if (tracer->hooks)
		hooks_destroy(TAKE_PTR(tracer->hooks));
}

int tracer_follow(struct tracer *tracer, int pid, uint64_t key, struct error *error)
{
	_cleanup_close_ int pidfd = pidfd_open(pid, 0);
	const struct agent_bpf *base = tracer->hooks->loader.base;
	const __typeof__(*base->rodata) *settings = base->rodata;
	struct member member = {
		.head = {MEMBER_MARK, settings->copies_counters ? settings->started_ns : 0},
		.process = key,
	};
	struct thread_group group = {.threads = 1};
	int r = pidfd < 0 ? -errno : 0;

	if (r == 0)
		r = tables_set(&tracer->tables, TABLE_GROUPS, &key, &group);
	if (r == 0)
		r = bpf_map_update_elem(bpf_map__fd(base->maps.members), &pidfd, &member, BPF_ANY);
	if (r < 0)
		return error_system(error, r, "cannot follow process %d", pid);
	/* No process of the tree has run yet, so the hooks have missed nothing that matters. */
	tracer->early_misses = hooks_count_skips(tracer->hooks);
	return 0;
}

int tracer_adopt_seeds(struct tracer *tracer)
{
	_cleanup_close_ int fd = bpf_iter_create(bpf_link__fd(tracer->hooks->links[HOOK_ADOPT]));
	char nothing;

	if (fd < 0)
		return fd;
	while (read(fd, &nothing, sizeof(nothing)) < 0)
		if (errno != EAGAIN && errno != EINTR)
			return -errno;
	return 0;
}

uint32_t tracer_end_round(struct tracer *tracer, uint32_t *round)
{
	__u64 *shared = &tracer->hooks->loader.base->bss->sum_round;

	*round = __atomic_load_n(shared, __ATOMIC_RELAXED) >> 32;
	/* Pairs with the addition in add_to_sum(). */
	return __atomic_exchange_n(shared, (*round + 1ULL) << 32, __ATOMIC_SEQ_CST);
}

bool tracer_has_sums(const struct tracer *tracer)
{
	return (uint32_t)__atomic_load_n(&tracer->hooks->loader.base->bss->sum_round,
					 __ATOMIC_SEQ_CST);
}

struct drops tracer_drops(const struct tracer *tracer)
{
	return tracer->hooks->loader.base->bss->drops;
}

uint64_t tracer_misses(const struct tracer *tracer)
{
	return hooks_count_skips(tracer->hooks) - tracer->early_misses;
}
