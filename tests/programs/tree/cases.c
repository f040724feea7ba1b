/* The 23 ways for a process to end. support/cases.py has the true count of each. */
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

#ifndef HEAVY_CALLS
#define HEAVY_CALLS 20000000
#endif
#define NOBODY 65534

static void returns(void)
{
	hits(100);
}

static void quick_exit_call(void)
{
	hits(100);
	_exit(0);
}

static void aborts(void)
{
	hits(100);
	abort();
}

static void segfaults(void)
{
	hits(100);
	*(volatile int *)(long)sink = 0;
}

static void terminated(void)
{
	hits(100);
	kill(getpid(), SIGTERM);
}

static void killed(void)
{
	hits(100);
	die();
}

static void execs_other(void)
{
	hits(100);
	execl("/bin/true", "true", NULL);
}

static void ten(void)
{
	hits(10);
}

static void twenty(void)
{
	hits(20);
}

static void execs_itself(void)
{
	hits(100);
	execl(arguments[0], arguments[0], "ten", NULL);
}

static void forks(void)
{
	hits(100);
	fork();
	hits(10);
	wait_for_all();
}

static void clones(void)
{
	hits(100);

	syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	hits(10);
	wait_for_all();
}

static void vforks(void)
{
	hits(100);
	if (vfork() == 0) { /* NOLINT: vfork is what is being tested */
		execl(arguments[0], arguments[0], "ten", NULL);
		_exit(99);
	}
	wait_for_all();
	hits(10);
}

static void spawn(char *scenario)
{
	char *words[] = {arguments[0], scenario, NULL};
	pid_t pid;

	CHECK(posix_spawn(&pid, words[0], NULL, NULL, words, environ) == 0);
}

static void spawns(void)
{
	hits(100);
	spawn("ten");
	wait_for_all();
	hits(10);
}

static void ten_fresh_children(void)
{
	for (int i = 0; i < 10; i++)
		spawn("twenty");
	wait_for_all();
}

static void four_busy_children(void)
{
	for (int i = 0; i < 4; i++) {
		if (fork() == 0) {
			hits(HEAVY_CALLS);
			exit(0);
		}
	}
	wait_for_all();
}

/* The parent leaves `delay_us` after its child has counted, and so kills it. */
static void parent_leaves(void (*child_then)(void), long delay_us)
{
	int ends[2];

	hits(100);
	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
		hits(10);
		close(ends[1]);
		child_then();
		exit(0);
	}
	close(ends[1]);
	drain(ends[0]);
	usleep(delay_us);
}

static void idle(void)
{
	pause();
}

static void nothing(void)
{
}

static void pdeathsig_idle(void)
{
	parent_leaves(idle, 0);
}

static void pdeathsig_exiting(void)
{
	parent_leaves(nothing, arguments[2] ? number_argument(2) : 0);
}

static void daemonizes(void)
{
	int ends[2];

	hits(100);
	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		setsid();
		if (fork() != 0)
			_exit(0);
		close(ends[1]);
		drain(ends[0]);
		hits(10);
	}
}

/* An ordinary user has no privileges to drop, and just goes on. */
static void drops_privileges(void)
{
	hits(100);
	CHECK(setuid(NOBODY) == 0 || geteuid() != 0);
}

static void changes_root(void)
{
	hits(100);
	CHECK(chroot("/proc/self/fdinfo") == 0 || geteuid() != 0);
	CHECK(chdir("/") == 0);
}

static void execs_without_environment(void)
{
	char *nothing_at_all[] = {NULL};

	hits(100);
	execle(arguments[0], arguments[0], "ten", NULL, nothing_at_all);
}

static void unloads(void)
{
	void *library = dlopen(arguments[2], RTLD_NOW);

	CHECK(library);
	((void (*)(long))dlsym(library, "library_hits"))(10);
	CHECK(dlclose(library) == 0);
	hits(100);
	die();
}

static void *outlive_main(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	hits(10);
	return NULL;
}

static void main_thread_exits(void)
{
	static pthread_t main_thread, other;

	hits(100);
	main_thread = pthread_self();
	CHECK(pthread_create(&other, NULL, outlive_main, &main_thread) == 0);
	pthread_exit(NULL);
}

static void *count_heavily(void *unused)
{
	hits(HEAVY_CALLS);
	return unused;
}

static void four_threads(void)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&threads[i], NULL, count_heavily, NULL) == 0);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {SCENARIO(returns),
						    SCENARIO(quick_exit_call),
						    SCENARIO(aborts),
						    SCENARIO(segfaults),
						    SCENARIO(terminated),
						    SCENARIO(killed),
						    SCENARIO(execs_other),
						    SCENARIO(execs_itself),
						    SCENARIO(forks),
						    SCENARIO(clones),
						    SCENARIO(vforks),
						    SCENARIO(spawns),
						    SCENARIO(ten_fresh_children),
						    SCENARIO(four_busy_children),
						    SCENARIO(pdeathsig_idle),
						    SCENARIO(pdeathsig_exiting),
						    SCENARIO(daemonizes),
						    SCENARIO(drops_privileges),
						    SCENARIO(changes_root),
						    SCENARIO(execs_without_environment),
						    SCENARIO(unloads),
						    SCENARIO(main_thread_exits),
						    SCENARIO(four_threads),
						    SCENARIO(ten),
						    SCENARIO(twenty),
						    {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
