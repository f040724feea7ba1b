/*
 * Enters the cgroup argv[2] in the way that argv[1] names. Built with -DCOUNTS it then counts 100
 * times in the program and 10 in its library, and ends at once; otherwise it is a service manager,
 * whose child runs the rest of the arguments.
 */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCATTERED_PAGES 3000

static int cgroup;

static void move(const char *file, int pid)
{
	if (dprintf(openat(cgroup, file, O_WRONLY | O_CLOEXEC), "%d", pid) < 0)
		abort();
}

static int fork_into_cgroup(void)
{
	struct clone_args arguments = {
		.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup};

	return syscall(SYS_clone3, &arguments, sizeof(arguments));
}

static int wait_for(int child)
{
	int status;

	return waitpid(child, &status, 0) == child ? status != 0 : 1;
}

#ifdef COUNTS
void library_hits(long count);

void hit(void)
{
}

static void *count_and_end(void *file)
{
	if (file)
		move(file, 0);
	for (int i = 0; i < 100; i++)
		hit();
	library_hits(10);
	_exit(0);
}

/* Gives the kernel's tree of areas several levels. */
static void scatter_memory(void)
{
	for (int i = 0; i < SCATTERED_PAGES; i++)
		if (mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			abort();
}

static int run(const char *way, char **rest)
{
	pthread_t thread;

	if (!strcmp(way, "born")) {
		int child = fork_into_cgroup();

		if (child)
			return wait_for(child);
		count_and_end(NULL);
	}
	if (!strcmp(way, "thread")) {
		pthread_create(&thread, NULL, count_and_end, "cgroup.threads");
		pthread_join(thread, NULL);
	}
	if (!strcmp(way, "scattered"))
		scatter_memory();
	move("cgroup.procs", 0);
	if (!strcmp(way, "exec")) {
		hit();
		execv(rest[0], rest);
	}
	count_and_end(NULL);
	return 1;
}
#else
static int run(const char *way, char **command)
{
	bool is_born_there = !strcmp(way, "born");
	int ready[2];
	char byte;

	if (pipe2(ready, O_CLOEXEC) < 0)
		return 1;

	int child = is_born_there ? fork_into_cgroup() : fork();

	if (!child) {
		close(ready[1]);
		if (!strcmp(way, "waits") && read(ready[0], &byte, 1) < 0)
			_exit(1);
		/* It may be moved at any point of its start, but does not end before that. */
		dup2(ready[0], STDIN_FILENO);
		execv(command[0], command);
		_exit(1);
	}
	if (!strcmp(way, "races"))
		usleep(child * 37 % 1000);
	if (!is_born_there)
		move("cgroup.procs", child);
	close(ready[1]);
	return wait_for(child);
}
#endif

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	cgroup = open(argv[2], O_DIRECTORY | O_CLOEXEC);
	return run(argv[1], argv + 3);
}
