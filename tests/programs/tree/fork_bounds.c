/* Forks in tight corners. Scenarios that take a number N load the libraries ./0.so to ./N-1.so. */
#include <dlfcn.h>
#include <linux/sched.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common.h"

#define MAX_LIBRARIES 4096
#define PAINT 0xa5

__attribute__((weak)) void __llvm_profile_reset_counters(void);

typedef void (*hits_function)(long count);

static hits_function libraries[MAX_LIBRARIES];
static long library_count;
static atomic_bool is_done;
static atomic_long resets;

static void load_libraries(void)
{
	char path[32];

	for (; library_count < number_argument(2); library_count++) {
		snprintf(path, sizeof(path), "./%ld.so", library_count);

		void *library = dlopen(path, RTLD_NOW);

		CHECK(library);
		libraries[library_count] = (hits_function)dlsym(library, "library_hits");
	}
}

/* Counts 1 in the program and in each library. */
static void hit_everywhere(void)
{
	hit();
	for (long i = 0; i < library_count; i++)
		libraries[i](1);
}

static void wait_for_success(void)
{
	int status;

	CHECK(wait(&status) > 0 && status == 0);
}

static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* Lets the process open just `spare` more descriptors. */
static void leave_descriptors(int spare, int is_final)
{
	struct rlimit limit;
	int lowest_free = dup(STDOUT_FILENO);

	CHECK(close(lowest_free) == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0);
	limit.rlim_cur = lowest_free + spare;
	if (is_final)
		limit.rlim_max = limit.rlim_cur;
	CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static void fork_and_compare(void)
{
	int descriptors = open_descriptors();
	struct rlimit before, after;
	sigset_t mask;

	CHECK(getrlimit(RLIMIT_NOFILE, &before) == 0);
	hit_everywhere();
	errno = EXDEV;

	pid_t child = fork();

	CHECK(errno == EXDEV && open_descriptors() == descriptors);
	CHECK(getrlimit(RLIMIT_NOFILE, &after) == 0 && after.rlim_cur == before.rlim_cur);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
	hit_everywhere();
	if (child)
		wait_for_success();
	_exit(0);
}

static void three_descriptors(void)
{
	leave_descriptors(3, 1);
	load_libraries();
	leave_descriptors(2, 1);
	fork_and_compare();
}

static void none_below_the_soft_limit(void)
{
	load_libraries();
	leave_descriptors(0, 0);
	fork_and_compare();
}

static void load_with_one_descriptor(void)
{
	leave_descriptors(1, 1);
	load_libraries();
	hit_everywhere();
	_exit(0);
}

/* Says its last argument, forks when a line comes, and says how often the child slept. */
static void fork_on_request(void)
{
	struct rusage usage;
	char byte;

	load_libraries();
	say(arguments[3]);
	CHECK(read(STDIN_FILENO, &byte, 1) == 1);
	hit_everywhere();
	if (fork() == 0) {
		hit_everywhere();
		_exit(0);
	}
	wait_for_success();
	CHECK(getrusage(RUSAGE_CHILDREN, &usage) == 0);
	dprintf(STDOUT_FILENO, "%ld\n", usage.ru_nvcsw);
	drain(STDIN_FILENO);
}

static unsigned char signal_stack[65536];

static long stack_depth(void)
{
	size_t untouched = 0;

	while (signal_stack[untouched] == PAINT)
		untouched++;
	return sizeof(signal_stack) - untouched;
}

static volatile pid_t handler_child;

static void fork_in_handler(int number)
{
	(void)number;
	handler_child = fork();
}

/* Child and parent each print how much of the signal stack the fork reached. */
static void measure_stack(void)
{
	stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)};
	struct sigaction action = {.sa_handler = fork_in_handler, .sa_flags = SA_ONSTACK};

	load_libraries();
	hit_everywhere();
	memset(signal_stack, PAINT, sizeof(signal_stack));
	CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	raise(SIGUSR1);
	if (handler_child)
		wait_for_success();
	hit_everywhere();
	dprintf(STDOUT_FILENO, "%ld\n", stack_depth());
	_exit(0);
}

static void *fork_until_done(void *unused)
{
	while (!is_done) {
		if (fork() == 0)
			_exit(0);
		wait_for_success();
	}
	return unused;
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "memfd:") || strstr(line, "/0.so");
	fclose(maps);
	return count;
}

/* Counts 1 in ./0.so each time, as often as the argument says. */
static void unload_while_forking(void)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, fork_until_done, NULL) == 0);
	for (long i = 0; i < number_argument(2); i++) {
		void *library = dlopen("./0.so", RTLD_NOW);

		CHECK(library);
		((hits_function)dlsym(library, "library_hits"))(1);
		CHECK(dlclose(library) == 0);
	}
	is_done = 1;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	dprintf(STDOUT_FILENO, "%d\n", count_mappings());
}

/* The library that came first goes, and the others must still be served. */
static void unload_the_first(void)
{
	void *first = dlopen("./first.so", RTLD_NOW);

	CHECK(first);
	load_libraries();
	CHECK(dlclose(first) == 0);
	fork_and_compare();
}

static void *add_counter(void *unused)
{
	uint64_t *address;
	int (*counter)(const char *, uint64_t **) = dlsym(RTLD_DEFAULT, "profkeep_counter");

	CHECK(counter && counter("added", &address) == 0);
	++*address;
	CHECK(dlopen("./0.so", RTLD_NOW));
	return unused;
}

static void wait_for_a_thread(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, add_counter, NULL) == 0);
	pthread_join(thread, NULL);
}

/* The program's handler runs after the runtime's, and waits for a thread that needs the runtime. */
static void handler_waits_for_a_thread(void)
{
	uint64_t *address;
	int (*counter)(const char *, uint64_t **) = dlsym(RTLD_DEFAULT, "profkeep_counter");

	CHECK(pthread_atfork(wait_for_a_thread, NULL, NULL) == 0);
	CHECK(counter && counter("first", &address) == 0);
	if (fork() == 0) {
		CHECK(counter("added", &address) == 0);
		*address += 10;
		_exit(0);
	}
	wait_for_success();
	CHECK(counter("added", &address) == 0 && *address == 1);
}

/* The child of a raw system call gets its own counters in the libraries too. */
static void raw_clone3(void)
{
	struct clone_args request = {.exit_signal = SIGCHLD};

	load_libraries();
	CHECK(syscall(SYS_clone3, NULL, sizeof(request)) < 0);
	hit_everywhere();

	long child = syscall(SYS_clone3, &request, sizeof(request));

	CHECK(child >= 0);
	hit_everywhere();
	if (child)
		wait_for_success();
	_exit(0);
}

static void *count_much(void *unused)
{
	hits(number_argument(2));
	is_done = 1;
	return unused;
}

static void reset_while_a_thread_counts(void)
{
	pthread_t thread;

	CHECK(__llvm_profile_reset_counters);
	CHECK(pthread_create(&thread, NULL, count_much, NULL) == 0);
	while (!is_done)
		__llvm_profile_reset_counters();
	pthread_join(thread, NULL);
}

static void fork_and_wait(int number)
{
	int status;

	(void)number;
	if (fork() == 0)
		_exit(0);
	if (wait(&status) < 0 || status != 0)
		_exit(1);
	is_done = 1;
}

static void *reset_for_ever(void *unused)
{
	/* NOLINTNEXTLINE(cert-pos47-c): the harshest way for a thread to end */
	CHECK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL) == 0);
	for (;;) {
		__llvm_profile_reset_counters();
		resets++;
	}
	return unused;
}

/* A thread that is nearly always inside the runtime forks in a signal handler, and is cancelled. */
static void interrupt_the_runtime(void)
{
	pthread_t thread;

	CHECK(__llvm_profile_reset_counters && signal(SIGUSR1, fork_and_wait) != SIG_ERR);
	for (int i = 0; i < 10; i++) {
		is_done = 0;
		resets = 0;
		CHECK(pthread_create(&thread, NULL, reset_for_ever, NULL) == 0);
		while (!resets)
			sched_yield();
		CHECK(pthread_kill(thread, SIGUSR1) == 0);
		while (!is_done)
			sched_yield();
		CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
		hit();
		fork_and_wait(0);
	}
}

/* With GCC, the child's exec dumps the counters, from another directory. */
static void vfork_elsewhere(void)
{
	hits(7);
	/* NOLINTBEGIN(clang-analyzer-*fork) */
	if (vfork() == 0) {
		CHECK(chdir("elsewhere") == 0);
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	/* NOLINTEND(clang-analyzer-*fork) */
	wait_for_success();
	die();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {SCENARIO(three_descriptors),
						    SCENARIO(none_below_the_soft_limit),
						    SCENARIO(load_with_one_descriptor),
						    SCENARIO(fork_on_request),
						    SCENARIO(measure_stack),
						    SCENARIO(unload_while_forking),
						    SCENARIO(unload_the_first),
						    SCENARIO(handler_waits_for_a_thread),
						    SCENARIO(raw_clone3),
						    SCENARIO(interrupt_the_runtime),
						    SCENARIO(vfork_elsewhere),
						    SCENARIO(reset_while_a_thread_counts),
						    {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
