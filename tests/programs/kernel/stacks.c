/*
 * Ways to end or to fork in the middle of a call. The first argument names one. A line that ends in
 * "ran N" runs N times when each of the WAYS of support/stacks.py has run once.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

static volatile int steps;
static int *volatile nowhere;
static sem_t arrived;
static const char *library_path;

/* Through pointers, so that the compiler does not know that these never return. */
static void (*volatile end_by_exit)(int) = exit;
static void (*volatile end_at_once)(int) = _exit;

static void die(void)
{
	raise(SIGKILL);
	steps++; /* ran 0 */
}

static void killed(void)
{
	steps++; /* ran 1 */
	die();
	steps++; /* ran 0 */
}

static void exits(void)
{
	end_by_exit(0); /* ran 1 */
	steps++;	/* ran 0 */
}

static void faults(void)
{
	*nowhere = 1; /* ran 1 */
	steps++;      /* ran 0 */
}

#ifdef __x86_64__
#define EXIT_IN_PLACE() __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0))
#elif defined(__aarch64__)
#define EXIT_IN_PLACE() __asm__ volatile("mov x0, 0; mov x8, %0; svc 0" : : "i"(SYS_exit_group))
#else
#define EXIT_IN_PLACE() syscall(SYS_exit_group, 0)
#endif

static void calls_kernel_itself(void)
{
	EXIT_IN_PLACE(); /* ran 1 */
	steps++;	 /* ran 0 */
}

static void *sleep_for_ever(UNUSED void *argument)
{
	/* The process may end as soon as this is posted, so nothing here has a fixed count. */
	for (sem_post(&arrived);;)
		pause();
}

static void *(*volatile sleeper)(void *) = sleep_for_ever;

static void *run_sleeper(UNUSED void *argument)
{
	sleeper(NULL); /* ran 2 */
	steps++;       /* ran 0 */
	return NULL;
}

static pthread_t start_thread(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		abort();
	return thread;
}

static void exits_beside_thread(void)
{
	start_thread(run_sleeper);
	sem_wait(&arrived);
	end_at_once(0);
	steps++; /* ran 0 */
}

static void execs_beside_thread(void)
{
	start_thread(run_sleeper);
	sem_wait(&arrived);
	execl("/bin/true", "true", NULL);
	steps++; /* ran 0 */
}

static void *leave_thread(UNUSED void *argument)
{
	syscall(SYS_exit, 0); /* ran 1 */
	steps++;	      /* ran 0 */
	return NULL;
}

static void thread_leaves(void)
{
	pthread_join(start_thread(leave_thread), NULL);
	steps++; /* ran 1 */
}

static void *abort_thread(UNUSED void *argument)
{
	sem_wait(&arrived);
	raise(SIGABRT); /* ran 1 */
	steps++;	/* ran 0 */
	return NULL;
}

static void thread_aborts(void)
{
	pthread_t thread = start_thread(abort_thread);

	/* One line, since the process may end before the second call. */
	sem_post(&arrived), pthread_join(thread, NULL);
	steps++; /* ran 0 */
}

static void end_in_handler(UNUSED int number)
{
	end_at_once(0); /* ran 1 */
	steps++;	/* ran 0 */
}

static void handles_on_other_stack(void)
{
	static char room[1 << 16];

	sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof(room)}, NULL);
	sigaction(SIGSEGV,
		  &(struct sigaction){.sa_handler = end_in_handler, .sa_flags = SA_ONSTACK}, NULL);
	*nowhere = 1; /* ran 1 */
	steps++;      /* ran 0 */
}

/* arm64's vDSO has no unwind tables, so there the fault is in libc. */
#ifdef __aarch64__
#define WRITE_TIME(address) sem_getvalue(&arrived, (int *)(address))
#else
#define WRITE_TIME(address) clock_gettime(CLOCK_REALTIME_COARSE, (struct timespec *)(address))
#endif

static void faults_in_vdso(void)
{
	signal(SIGSEGV, end_at_once);
	WRITE_TIME(8); /* ran 1 */
	steps++;       /* ran 0 */
}

static void has_large_array(void)
{
	volatile char array[4 << 20];

	array[0] = 1; /* ran 1 */
	die();
	steps += array[0]; /* ran 0 */
}

static void forks(void)
{
	int pid = fork(); /* ran 1 */

	steps++; /* ran 2 */
	waitpid(pid, NULL, 0);
}

static void clones(void)
{
	int pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); /* ran 1 */

	steps++; /* ran 2 */
	if (!pid)
		die();
	waitpid(pid, NULL, 0); /* ran 1 */
}

/* NOLINTBEGIN: the child is to run lines of its own */
static void vforks(void)
{
	int pid = vfork(); /* ran 1 */

	steps++; /* ran 2 */
	if (!pid) {
		execl("/bin/true", "true", NULL); /* ran 1 */
		steps++;			  /* ran 0 */
	}
	waitpid(pid, NULL, 0); /* ran 1 */
}
/* NOLINTEND */

static void spawns(void)
{
	int pid;

	posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL); /* ran 1 */
	waitpid(pid, NULL, 0);							    /* ran 1 */
}

/* The first fork has the code listed before the library is there, below many other mappings. */
static void unloads_after_fork(void)
{
	if (!fork())
		end_at_once(0);
	wait(NULL);
	for (int i = 0; i < 2000; i++)
		(void)mmap(NULL, 1, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			   0);

	void *library = dlopen(library_path, RTLD_NOW);
	int (*library_fork)(void) = library ? dlsym(library, "library_fork") : NULL;

	if (!library_fork)
		abort();

	int pid = library_fork(); /* ran 1 */

	dlclose(library); /* ran 2 */
	if (!pid)
		die();
	wait(NULL); /* ran 1 */
}

static void descend(int levels, void (*at_bottom)(void))
{
	volatile char room[1000];

	room[0] = 0;
	if (levels)
		descend(levels - 1, at_bottom);
	else
		at_bottom();
	steps += room[0];
}

static void goes_deep(void)
{
	descend(600, die); /* ran 1 */
	steps++;	   /* ran 0 */
}

static void goes_too_deep(void)
{
	descend(2000, die);
}

static void fork_and_wait(void)
{
	waitpid(fork(), NULL, 0);
}

static void forks_too_deep(void)
{
	descend(2000, fork_and_wait);
}

#define WAY(function) .name = #function, .run = (function)

int main(UNUSED int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{WAY(killed)},
		{WAY(exits)},
		{WAY(faults)},
		{WAY(calls_kernel_itself)},
		{WAY(exits_beside_thread)},
		{WAY(execs_beside_thread)},
		{WAY(thread_leaves)},
		{WAY(thread_aborts)},
		{WAY(handles_on_other_stack)},
		{WAY(faults_in_vdso)},
		{WAY(has_large_array)},
		{WAY(forks)},
		{WAY(clones)},
		{WAY(vforks)},
		{WAY(spawns)},
		{WAY(unloads_after_fork)},
		{WAY(goes_deep)},
		{WAY(goes_too_deep)},
		{WAY(forks_too_deep)},
	};
	size_t i = 0;

	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	sem_init(&arrived, 0, 0);
	library_path = argv[2];
	while (strcmp(ways[i].name, argv[1]) != 0)
		i++;
	ways[i].run(); /* ran 17 */
	return 0;      /* ran 7 */
}
