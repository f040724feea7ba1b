/*
 * dump_hazards HAZARD N: calls count_all() once and exits. The hazard strikes at the Nth file that
 * libgcov dumps. Compile this without counters, and link with --wrap for open, open64 and fseek.
 */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void count_all(void);
int __real_open(const char *path, int flags, int mode);
int __real_fseek(void *file, long offset, int whence);

static const char *hazard;
static int files_to_go;

static int strikes(const char *name)
{
	return !files_to_go && !strcmp(hazard, name);
}

static void count_in_handler(int number __attribute__((unused)))
{
	count_all(); /* NOLINT: it only raises counters */
}

static void *count_in_thread(void *context)
{
	count_all();
	return context;
}

/* Its frame pushes libgcov's own out of the part of the stack that BPF copies. */
static int open_from_afar(const char *path, int flags, int mode)
{
	char copy[PATH_MAX] = "";

	snprintf(copy, sizeof(copy), "%s", path);
	return __real_open(copy, flags, mode);
}

int __wrap_open(const char *path, int flags, int mode)
{
	pthread_t thread;

	files_to_go--;
	if (strikes("count"))
		count_all();
	if (strikes("handler"))
		raise(SIGUSR1);
	if (strikes("thread") && pthread_create(&thread, NULL, count_in_thread, NULL) == 0)
		pthread_join(thread, NULL);
	if (strikes("kill-between"))
		raise(SIGKILL);
	if (strikes("full-disk"))
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
	if (strikes("no-descriptors"))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
	if (strikes("kill-afar"))
		return open_from_afar(path, flags, mode);
	return __real_open(path, flags, mode);
}

/* A 32-bit libgcov calls this one. */
int __wrap_open64(const char *path, int flags, int mode)
{
	return __wrap_open(path, flags, mode);
}

/* libgcov calls this when it has added the file into the counters, and before it writes. */
int __wrap_fseek(void *file, long offset, int whence)
{
	if (strikes("kill-merged") || strikes("kill-afar"))
		raise(SIGKILL);
	return __real_fseek(file, offset, whence);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	hazard = argv[1];
	files_to_go = atoi(argv[2]);
	signal(SIGUSR1, count_in_handler);
	signal(SIGXFSZ, SIG_IGN);
	count_all();
}
