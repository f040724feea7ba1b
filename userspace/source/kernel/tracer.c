#include "source/kernel/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "source/kernel/formats.h"
#include "source/kernel/loader.h"

#define MAX_SEEDS 4096
#define MAX_INVITATIONS (1 << 16)
/* The kernel may be moving a landmark's page just as BPF looks for it; see calibrate(). */
#define CALIBRATION_ATTEMPTS 3

/*
 * Which programs to load. A forked child's start and the start of an exec each have a tracepoint,
 * which is tried first. Kernels before 6.15 and 6.10 lack those, and need fexit or fentry instead.
 */
struct hook_plan {
	bool copies;
	bool traces_birth; /* use fexit, not the tracepoint */
	bool traces_exec;  /* use fentry, not the tracepoint */
};

static bool uses_fentry(const struct hook_plan *plan)
{
	return plan->traces_birth || plan->traces_exec;
}

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG || !getenv("PROFKEEP_DEBUG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

enum hook {
	CALIBRATE,
	/* In the order of attaching. */
	ON_BIRTH,
	ON_PREPARE_EXEC,
	ON_MMAP_LOCK,
	ON_ROOM_FOUND,
	ON_CALL,
	ON_SIGNAL,
	ON_EXIT,
	ON_FORK,
	ADOPT,
	ON_EXEC,
	ON_MOVE,
	HOOK_COUNT,
};

struct attachment {
	struct loader loader;
	struct bpf_program *programs[HOOK_COUNT];
	struct bpf_link *links[HOOK_COUNT];
};

static void attachment_destroy(struct attachment *attachment)
{
	for (int i = HOOK_COUNT; i--;)
		bpf_link__destroy(attachment->links[i]);
	loader_deinit(&attachment->loader);
	free(attachment);
}
DEFINE_CLEANUP(struct attachment *, attachment_destroy)

/*
 * The programs are split so that both lanes (see loader.h) take about as long to load. The first
 * lane also has to read the kernel's BTF.
 */
static void choose_programs(struct attachment *attachment, const struct tracer_options *options,
			    const struct hook_plan *plan)
{
	const char *birth = plan->traces_birth ? "on_birth_traced" : "on_birth";
	const char *exec = plan->traces_exec ? "on_prepare_exec_traced" : "on_prepare_exec";
	const struct {
		const char *name;
		int lane;
		bool is_wanted;
	} choices[HOOK_COUNT] = {
		[CALIBRATE] = {"calibrate", 0, true},
		[ON_BIRTH] = {birth, 0, plan->copies},
		[ON_PREPARE_EXEC] = {exec, 0, plan->copies},
		[ON_MMAP_LOCK] = {"on_mmap_lock", 1, plan->copies},
		[ON_ROOM_FOUND] = {"on_room_found", 0, plan->copies},
		[ON_CALL] = {"on_call", 1, plan->copies},
		[ON_SIGNAL] = {"on_signal", 0, plan->copies},
		[ON_EXIT] = {"on_exit", 1, true},
		[ON_FORK] = {"on_fork", 0, true},
		[ADOPT] = {"adopt", 0, options->adopts},
		[ON_EXEC] = {"on_exec", 1, true},
		[ON_MOVE] = {"on_move", 0, options->cgroup_fd >= 0},
	};

	for (int i = 0; i < HOOK_COUNT; i++)
		if (choices[i].is_wanted)
			attachment->programs[i] = loader_choose(&attachment->loader,
								choices[i].name, choices[i].lane);
}

/* Stores the path's names last to first, since BPF climbs from a cgroup upwards. */
static void configure_cgroup(struct agent_bpf *base, const char *path)
{
	__typeof__(*base->rodata) *settings = base->rodata;
	const char *end = path + strnlen(path, MAX_PATH_BYTES - 1);

	bpf_map__set_max_entries(base->maps.invitations, MAX_INVITATIONS);
	settings->follows_cgroup = true;
	for (const char *slash; (slash = memrchr(path, '/', end - path)); end = slash) {
		memcpy(settings->cgroup_names + settings->cgroup_name_bytes, slash + 1,
		       end - slash - 1);
		settings->cgroup_name_bytes += end - slash;
		settings->cgroup_depth++;
	}
}

static void configure(struct agent_bpf *base, const struct tracer_options *options,
		      const struct hook_plan *plan)
{
	__typeof__(*base->rodata) *settings = base->rodata;

	bpf_map__set_max_entries(base->maps.ring, options->ring_bytes);
	bpf_map__set_max_entries(base->maps.seeds, options->adopts ? MAX_SEEDS : 1);
	settings->started_ns = clock_now_ns();
	settings->copies_counters = plan->copies;
	settings->formats = formats_describe();
	if (options->cgroup_fd >= 0)
		configure_cgroup(base, options->cgroup_path);
	for (size_t i = 0; i < MAX_WATCHED_VARIABLES && options->variables[i]; i++)
		snprintf(settings->variable_names[settings->variable_count++].text,
			 MAX_VARIABLE_NAME_BYTES, "%s=", options->variables[i]);
}

static int attach(struct attachment *attachment, enum hook hook, struct error *error)
{
	const struct bpf_program *program = attachment->programs[hook];

	if (!program || (attachment->links[hook] = bpf_program__attach(program)))
		return 0;
	return error_system(error, -errno, "cannot attach to %s",
			    bpf_program__section_name(program));
}

/* If a tracepoint is missing, changes `plan` to one that may work and returns -EAGAIN. */
static int attach_all(struct attachment *attachment, struct hook_plan *plan, struct error *error)
{
	bool lacks_birth = attach(attachment, ON_BIRTH, error) < 0;
	bool lacks_exec = attach(attachment, ON_PREPARE_EXEC, error) < 0;
	int r = lacks_birth || lacks_exec ? -EAGAIN : 0;

	plan->traces_birth |= lacks_birth;
	plan->traces_exec |= lacks_exec;
	for (int hook = ON_PREPARE_EXEC + 1; r == 0 && hook < HOOK_COUNT; hook++)
		r = attach(attachment, hook, error);
	return r;
}

/*
 * Shows BPF two random words in our memory, called landmarks. Finding both proves that BPF reads
 * the page tables correctly; see bpf/pages.h.
 */
static int calibrate(const struct attachment *attachment)
{
	static uint64_t pages[2][CHUNK_BYTES / 8];
	uint64_t arguments[] = {(uintptr_t)pages[0], (uintptr_t)pages[1], 0, 0};
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	if (getrandom(&arguments[2], 2 * sizeof(uint64_t), 0) < 0)
		return -errno;
	pages[0][0] = arguments[2];
	pages[1][0] = arguments[3];
	return bpf_prog_test_run_opts(bpf_program__fd(attachment->programs[CALIBRATE]), &run);
}

/* Without the tables, a page that cannot be read would pass for one that was never touched. */
static bool lacks_page_tables(const struct attachment *attachment)
{
#ifdef __x86_64__
	return !attachment->loader.base->bss->direct_map;
#else
	(void)attachment;
	return false;
#endif
}

static int try_plan(struct tracer *tracer, const struct tracer_options *options,
		    struct hook_plan *plan, struct error *error)
{
	_cleanup_(attachment_destroy_p) struct attachment *attachment =
		calloc(1, sizeof(*attachment));
	int r = attachment ? loader_open(&attachment->loader) : -ENOMEM;
	struct stat cgroup_top = {0};

	if (!attachment || r < 0)
		return error_system(error, r, "cannot open the BPF programs");
	configure(attachment->loader.base, options, plan);
	choose_programs(attachment, options, plan);
	r = loader_load(&attachment->loader);
	for (int attempt = 0; r == 0 && attempt < CALIBRATION_ATTEMPTS; attempt++) {
		r = calibrate(attachment);
		if (!lacks_page_tables(attachment))
			break;
	}
	if (r < 0)
		return error_system(error, r, "the kernel refuses the BPF programs%s",
				    uses_fentry(plan) ? " that use fentry" : "");
	if (plan->copies && lacks_page_tables(attachment))
		return error_set(error, -ENOTSUP, "BPF cannot read this kernel's page tables");
	if (options->cgroup_fd >= 0 && fstat(options->cgroup_fd, &cgroup_top) < 0)
		return error_system(error, -errno, "cannot follow the cgroup");
	r = attach_all(attachment, plan, error);
	if (r < 0)
		return r;
	/* Set this last, since it lets newcomers in. A cgroup's id is its inode number. */
	attachment->loader.base->bss->cgroup_top_id = cgroup_top.st_ino;
	tracer->attachment = TAKE_PTR(attachment);
	return 0;
}

int tracer_init(struct tracer *tracer, const struct tracer_options *options, struct error *error)
{
	struct hook_plan plan = {.copies = options->copy_counters};

	libbpf_set_print(print_libbpf);
	error_write(&tracer->why_not_copying, 0, "--no-copy was given");

	int r = try_plan(tracer, options, &plan, error);

	if (r == -EAGAIN)
		r = try_plan(tracer, options, &plan, error);
	if (r < 0 && plan.copies) {
		tracer->why_not_copying = *error;
		plan = (struct hook_plan){0};
		r = try_plan(tracer, options, &plan, error);
	}
	if (r < 0)
		return r;
	tracer->copies_counters = plan.copies;
	tracer->uses_fentry = uses_fentry(&plan);
	tracer->reads_page_tables = tracer->attachment->loader.base->bss->direct_map;
#define MAP(name) .name = bpf_map__fd(tracer->attachment->loader.base->maps.name)
	tracer->maps = (__typeof__(tracer->maps)){MAP(ring),	MAP(members),  MAP(groups),
						  MAP(spaces),	MAP(mappings), MAP(announced),
						  MAP(layouts), MAP(parts),    MAP(seeds)};
	return 0;
}

void tracer_deinit(struct tracer *tracer)
{
	if (tracer->attachment)
		attachment_destroy(TAKE_PTR(tracer->attachment));
}

int tracer_follow(struct tracer *tracer, int pid, uint64_t key, struct error *error)
{
	_cleanup_close_ int pidfd = pidfd_open(pid, 0);
	const __typeof__(*tracer->attachment->loader.base->rodata) *settings =
		tracer->attachment->loader.base->rodata;
	struct member member = {
		.head = {MEMBER_MARK, settings->copies_counters ? settings->started_ns : 0},
		.process = key,
	};
	struct thread_group group = {.threads = 1};
	int r = pidfd < 0 ? -errno : 0;

	if (r == 0)
		r = bpf_map_update_elem(tracer->maps.groups, &key, &group, BPF_ANY);
	if (r == 0)
		r = bpf_map_update_elem(tracer->maps.members, &pidfd, &member, BPF_ANY);
	return r < 0 ? error_system(error, r, "cannot follow process %d", pid) : 0;
}

int tracer_adopt_seeds(struct tracer *tracer)
{
	_cleanup_close_ int fd = bpf_iter_create(bpf_link__fd(tracer->attachment->links[ADOPT]));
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
	return tracer->attachment->loader.base->bss->drops;
}

uint64_t tracer_misses(const struct tracer *tracer)
{
	uint64_t misses = 0;

	for (int i = 0; i < HOOK_COUNT; i++) {
		const struct bpf_program *program = tracer->attachment->programs[i];
		struct bpf_prog_info info = {0};
		uint32_t size = sizeof(info);

		if (program && bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			misses += info.recursion_misses;
	}
	return misses;
}
