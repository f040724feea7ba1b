/* `profkeep doctor` */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/subprocess.h"
#include "cli/command.h"
#include "cover/setup.h"
#include "cover/state.h"
#include "source/kernel/probe.h"
#include "source/process/events.h"

#define LINK_INSTEAD "link programs with 'profkeep flags'"
#define FIX_VERIFIER                                                                               \
	"this is a fault in profkeep: report it with what PROFKEEP_DEBUG=1 prints. Meanwhile, "    \
	"build profkeep with another BPF_CLANG, or " LINK_INSTEAD

extern const struct command command_doctor;

/* Prints whether `what` works and, if it does not, the cause and the fix. Returns `works`. */
static bool show(bool works, const char *what, const char *cause, const char *fix)
{
	if (works)
		printf("ok   %s\n", what);
	else if (cause)
		printf("no   %s: %s\n     fix: %s\n", what, cause, fix);
	else
		printf("no   %s\n     fix: %s\n", what, fix);
	return works;
}

/*
 * Tries the calls that a region, the memory shared with a linked program, depends on: creating and
 * sealing a memfd, and reopening it through /proc. 0 or a negative errno.
 */
static int try_region(void)
{
	_cleanup_close_ int memfd = memfd_create("profkeep", MFD_ALLOW_SEALING | MFD_CLOEXEC);

	if (memfd < 0 || fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK) < 0)
		return -errno;

	_cleanup_close_ int reopened = file_reopen(memfd, O_RDONLY);

	return MIN(reopened, 0);
}

static bool check_regions(void)
{
	int r = try_region();

	return show(r == 0, "collecting from programs linked with the runtime", strerror(-r),
		    "mount /proc, and allow memfd_create");
}

static bool check_copying(const struct probe *probe)
{
	static const char *const moments[] = {
		[MOMENT_EXIT] = "copying counters at exit",
		[MOMENT_EXEC] = "copying counters at exec",
		[MOMENT_UNMAP] = "copying counters at dlclose",
		[MOMENT_BIRTH] = "taking a baseline at fork",
		[MOMENT_EXEC_CALL] = "copying counters before an exec that may fail",
		[MOMENT_DUMP_BEGIN] = "copying counters before libgcov merges a file",
		[MOMENT_DUMP_END] = "taking a baseline after it has",
		[MOMENT_MERGE_BEGIN] = "copying counters before LLVM's runtime merges a file",
		[MOMENT_MERGE_END] = "taking a baseline after that",
	};
	const struct tracer *tracer = &probe->tracer;
	const char *hooks = "the hooks for unlinked programs";
	const char *fix = "use Linux 6.15, or 6.1 and later with fentry allowed; or " LINK_INSTEAD;
	bool all = true;

	if (tracer->uses_fentry)
		hooks = "the hooks for unlinked programs, with fentry";
	if (tracer->why_not_copying_code == -ENOEXEC)
		fix = FIX_VERIFIER;
	if (!show(tracer->copies_counters, hooks, tracer->why_not_copying.text, fix))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(moments); i++)
		all &= show(probe->copied[i], moments[i], NULL, LINK_INSTEAD);
	return all;
}

static bool check_bpf(void)
{
	struct probe probe = {0};
	struct error error;
	const char *fix = "use Linux 6.1 or later with BTF, and in a container give it CAP_BPF and "
			  "CAP_PERFMON; or " LINK_INSTEAD;
	int r = probe_run(&probe, &error);

	if (r == -EPERM && geteuid() != 0)
		fix = "use sudo, or " LINK_INSTEAD;
	if (r == -ENOEXEC)
		fix = FIX_VERIFIER;
	if (!show(r == 0, "loading the BPF programs", error.text, fix))
		return false;
	show(!*probe.tracer.why_preemptible.text,
	     probe.tracer.uses_perf ? "hooks that cannot be preempted, through perf"
				    : "hooks that cannot be preempted",
	     probe.tracer.why_preemptible.text,
	     "let profkeep read tracefs on /sys/kernel/tracing, and call perf_event_open");
	return show(probe.saw_fork && probe.saw_exec && probe.saw_exit,
		    "following fork, exec and exit", NULL, "use --no-bpf") &&
	       check_copying(&probe);
}

static void check_event(const char *name, const char *what)
{
	struct events events = {0};
	struct error error;
	int r = events_parse(&events, name, &error);

	if (r == 0)
		r = events_open(&events, getpid(), &error);
	show(r == 0, what, error.text, "leave those out of --events");
	events_deinit(&events);
}

static void check_tool(const char *name, const char *what, const char *fix)
{
	_cleanup_free_ char *path = subprocess_find_program(name);

	show(path, what, "it is not on PATH", fix);
}

static void check_wrappers(void)
{
	_cleanup_free_ char *runtime = NULL, *state = NULL;
	struct error error;
	bool works = setup_find_runtime(&runtime, &error) == 0 && state_find(&state, &error) == 0;

	show(works, "the compiler wrappers of 'profkeep cover'", NULL, error.text);
}

static int run(int argc, char **argv)
{
	enum {
		PROBE = 256
	};
	static const struct option options[] = {
		{"probe", no_argument, NULL, PROBE}, {"help", no_argument, NULL, 'h'}, {0}};
	int option = getopt_long(argc, argv, ":h", options, NULL);
	struct utsname system = {0};

	/* Not for users: probe_run() starts `doctor --probe` as the child to try the hooks on. */
	if (option == PROBE)
		return probe_child(argv[optind]);
	if (option != -1)
		return command_other_option(&command_doctor, option, argv);
	if (optind < argc)
		return command_misuse(&command_doctor, "unexpected argument '%s'", argv[optind]);
	uname(&system);
	printf("profkeep " PROFKEEP_VERSION " on Linux %s %s\n", system.release, system.machine);

	bool has_regions = check_regions(), has_bpf = check_bpf();

	check_wrappers();
	check_event("task-clock", "software events, for --events");
	check_event("instructions", "hardware events, for --events");
	check_tool("perf", "perf, for 'profkeep perf'", "install the package linux-perf");
	return has_regions && (has_bpf || geteuid() != 0) ? 0 : 1;
}

static const char help[] =
	"Usage: profkeep doctor\n"
	"\n"
	"Tries each way of collecting, the BPF hooks on a real child, and prints a line for\n"
	"each. Exits with 1 if linked programs cannot be collected or, as root, unlinked\n"
	"ones. With PROFKEEP_DEBUG set it also prints what libbpf says.\n"
	"\n"
	"Examples:\n"
	"  sudo profkeep doctor\n";

const struct command command_doctor = {
	.name = "doctor",
	.summary = "show what works on this machine, and how to fix the rest",
	.help = help,
	.run = run,
};
