/* Code around forks. A line that ends in "= N" runs N times. */
#include "common.h"

static int ran;

static void child_in_the_branch(void)
{
	ran++; /* = 1 */
	if (fork() == 0) {
		ran++; /* = 1 */
		_exit(0);
	}
	ran++; /* = 1 */
	wait(NULL);
}

static void child_in_the_else(void)
{
	if (fork() != 0) {
		wait(NULL); /* = 1 */
	} else {
		ran++; /* = 1 */
		die();
		_exit(0);
	}
}

static void child_execs(void)
{
	if (fork() > 0) {
		wait(NULL); /* = 1 */
		return;
	}
	execl("/bin/true", "true", NULL); /* = 1 */
}

static void in_a_loop(void)
{
	for (int i = 0; i < 10; i++) {
		if (fork() == 0) {
			ran++; /* = 10 */
			_exit(0);
		}
		wait(NULL); /* = 10 */
	}
	ran++; /* = 1 */
}

static int in_a_grandchild(void)
{
	if (fork() != 0) {
		wait(NULL); /* = 1 */
		return 0;
	}
	if (fork() != 0) {
		wait(NULL); /* = 1 */
		_exit(0);
	}
	return 1; /* = 1 */
}

static void never_taken(void)
{
	pid_t child = fork();

	if (child >= 0) {
		ran++; /* = 2 */
	} else {
		ran--; /* = 0 */
	}
	if (child == 0)
		_exit(0);
	wait(NULL);
}

static void around_forks(void)
{
	child_in_the_branch();
	child_in_the_else();
	child_execs();
	in_a_loop();
	never_taken();
	if (!in_a_grandchild()) {
		ran++; /* = 1 */
	} else {
		ran--; /* = 1 */
	}
}

void choose(int way);
__attribute__((noinline)) void choose(int way)
{
	if (way == 0)
		hit();
	if (way == 1)
		sink = 2;
}

/* Ten children that end at once, five down each of two branches. */
static void ten_children(void)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	for (int i = 0; i < 10; i++) {
		if (fork() == 0) {
			close(ends[1]);
			choose(i % 2);
			drain(ends[0]);
			exit(0);
		}
	}
	close(ends[1]);
	wait_for_all();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(around_forks), SCENARIO(ten_children), {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
