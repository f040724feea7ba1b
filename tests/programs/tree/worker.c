/* A program that a test talks to, and some ways to be hard to collect from. */
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "common.h"

#define STOCK __attribute__((weak))
STOCK int __llvm_profile_write_file(void);
STOCK int __llvm_profile_dump(void);
STOCK void __llvm_profile_reset_counters(void);
STOCK extern char __start___llvm_prf_cnts[];

static void count(void)
{
	hits(number_argument(2));
}

static void count_and_die(void)
{
	count();
	/* Otherwise the kernel may not have added up any CPU time yet. */
	clock();
	die();
}

/* Takes lines of "N" (that many hits), "fork N" (in a child that is killed) and "die". */
static void serve(void)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "die\n"))
			die();
		if (!strncmp(line, "fork ", 5) && fork() == 0) {
			hits(strtol(line + 5, NULL, 10));
			die();
		}
		wait_for_all();
		hits(strtol(line, NULL, 10));
		dprintf(STDOUT_FILENO, "%d %d\n", getpid(), getppid());
	}
}

/* Leaves a child that serves. */
static void daemonize(void)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		hits(7);
		close(ends[1]);
		close(STDERR_FILENO);
		serve();
		_exit(0);
	}
	close(ends[1]);
	drain(ends[0]);
}

/* Counts SIGINT and SIGTERM until SIGRTMIN. */
static void count_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &set, NULL);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (sigwaitinfo(&set, NULL) != SIGRTMIN) {
		hit();
		say("got it");
	}
}

/* What a program can see of its own state, before and after a fork. */
static void introspect(void)
{
	int entry_errno = errno;
	sigset_t blocked;

	for (int round = 0; round < 2; round++) {
		errno = EXDEV;
		if (round && fork() != 0)
			break;
		dprintf(STDOUT_FILENO, "errno %d %d\n", entry_errno, errno);
		sigprocmask(SIG_BLOCK, NULL, &blocked);
		for (int i = 0; i < 64; i++) {
			struct sigaction action = {0};

			sigaction(i, NULL, &action);
			dprintf(STDOUT_FILENO, "%d%d%d ", fcntl(i, F_GETFD) >= 0,
				action.sa_handler != SIG_DFL, sigismember(&blocked, i) == 1);
		}
		dprintf(STDOUT_FILENO, "nice %d\n", getpriority(PRIO_PROCESS, 0));
	}
	wait_for_all();
	hits(3);
}

/* A program that so much as refers to this is in doubt when it is not linked. */
static void reset(void)
{
#ifdef RESETS
	__llvm_profile_reset_counters();
#endif
}

static void use_stock_api(void)
{
	hits(10);
	CHECK(__llvm_profile_write_file() == 0);
	reset();
	hits(5);
	if (fork() == 0) {
		reset();
		hits(3);
		die();
	}
	wait_for_all();
	CHECK(__llvm_profile_dump() == 0);
	hits(1);
	die();
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int lines = 0;

	CHECK(maps);
	for (int byte; (byte = getc(maps)) != EOF;)
		lines += byte == '\n';
	fclose(maps);
	return lines;
}

/* reload LIBRARY TIMES: two hits each time, one of them in a child. */
static void reload(void)
{
	int mappings = count_mappings();

	for (long i = 0; i < number_argument(3); i++) {
		void *library = dlopen(arguments[2], RTLD_NOW);

		CHECK(library);

		pid_t child = fork();

		((void (*)(long))dlsym(library, "library_hits"))(1);
		if (!child)
			die();
		wait_for_all();
		CHECK(dlclose(library) == 0);
	}
	CHECK(count_mappings() < mappings + 5);
	die();
}

/* crowd COUNT: that many children hit once each, are all alive together, and are killed at once. */
static void crowd(void)
{
	pid_t group = 0;
	int ends[2];

	CHECK(pipe(ends) == 0);
	for (long i = 0; i < number_argument(2); i++) {
		pid_t child = fork();

		CHECK(child >= 0);
		if (!child) {
			hit();
			close(ends[1]);
			pause();
		}
		group = group ?: child;
		CHECK(setpgid(child, group) == 0);
	}
	close(ends[1]);
	drain(ends[0]);
	if (arguments[3])
		CHECK(system(arguments[3]) == 0); /* NOLINT: the test's own command */
	kill(-group, SIGKILL);
	wait_for_all();
}

/* Writes to every counter, which the test pads out to megabytes. */
static void fill_counters(void)
{
	STOCK extern char __stop___llvm_prf_cnts[];

	for (char *at = __start___llvm_prf_cnts + 8192; at < __stop___llvm_prf_cnts - 8192; at += 8)
		*at = 1;
	count_and_die();
}

/* Leaves something on every page of counters, in a place that depends on the argument. */
static void scatter(void)
{
	STOCK extern char __stop___llvm_prf_cnts[];
	char *first = __start___llvm_prf_cnts + 8192;

	for (char *at = first + number_argument(2) * 8; at < __stop___llvm_prf_cnts - 8192;
	     at += 4096)
		++*at;
	hit();
	CHECK(system(arguments[3]) == 0); /* NOLINT: the test's own command */
}

static void protect_counters(void)
{
	char *page = __start___llvm_prf_cnts + 65536 - (long)__start___llvm_prf_cnts % 65536;

	*page = 1;
	CHECK(mprotect(page, 4096, PROT_NONE) == 0);
	die();
}

static void exhaust_memory(void)
{
	hits(12);
	for (char *block; (block = malloc(1 << 20));)
		for (int i = 0; i < 1 << 20; i += 4096)
			((volatile char *)block)[i] = 1;
}

static void touch_pages(void)
{
	size_t size = number_argument(2) * getpagesize();
	char *block = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(block != MAP_FAILED && madvise(block, size, MADV_NOHUGEPAGE) == 0);
	memset(block, 1, size);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(count),	  SCENARIO(count_and_die), SCENARIO(serve),
		SCENARIO(daemonize),	  SCENARIO(count_signals), SCENARIO(introspect),
		SCENARIO(use_stock_api),  SCENARIO(reload),	   SCENARIO(crowd),
		SCENARIO(scatter),	  SCENARIO(fill_counters), SCENARIO(protect_counters),
		SCENARIO(exhaust_memory), SCENARIO(touch_pages),   {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
