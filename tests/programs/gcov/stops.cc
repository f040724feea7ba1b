/*
 * Processes that end where the block is hard to find. Each argument names a case, and a comment
 * with a number has the true count of its line after one run of every case.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static volatile int sink, *volatile nowhere;
static int calls_left;

__attribute__((noinline)) static int last_call() noexcept
{
	if (--calls_left == 0)
		kill(getpid(), SIGKILL);
	return sink + 1;
}

__attribute__((noinline)) static void before_loop()
{
	calls_left = 1;
	int first = last_call(); /* 1 */

	for (int i = 0; last_call() > first; i++) /* 0 */
		sink = i;			  /* 0 */
}

__attribute__((noinline)) static void in_loop()
{
	calls_left = 3;
	do {
		last_call(); /* 3 */
		sink = 0;    /* 2 */
	} while (sink == 0);
}

__attribute__((noinline)) static void after_either()
{
	calls_left = 1;
	if (sink || !nowhere) {
		sink = 1;    /* 1 */
		last_call(); /* 1 */
		sink = 2;    /* 0 */
	}
}

__attribute__((noinline)) static void in_branch()
{
	if (!sink) {
		sink = 1;     /* 1 */
		*nowhere = 1; /* 1 */
	} else {
		sink = getpid(); /* 0 */
	}
	sink = getppid(); /* 0 */
}

template <int N> static void in_lambda()
{
	auto crash = [](int value) {
		sink = getpid();
		*nowhere = value; /* 1 */
		if (sink)	  /* 0 */
			sink = getppid();
		return sink; /* 0 */
	};

	crash(N);
}

__attribute__((noinline)) static void exec_after_call()
{
	close(-1);
	execl("/bin/true", "true", nullptr); /* 1 */
	if (errno == ENOENT)		     /* 0 */
		sink = getpid();	     /* 0 */
}

int main(int, char **argv)
{
	const struct {
		const char *name;
		void (*run)();
	} cases[] = {{"before-loop", before_loop},   {"in-loop", in_loop},
		     {"after-either", after_either}, {"in-branch", in_branch},
		     {"in-lambda", in_lambda<1>},    {"exec", exec_after_call}};

	for (const auto &item : cases)
		if (!strcmp(argv[1], item.name))
			item.run();
}
