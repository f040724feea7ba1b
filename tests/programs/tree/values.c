/* Indirect calls, memory sizes and conditions, for profiles that hold more than plain counters. */
#include "common.h"

static char from[1024], to[1024];

int often(int x);
int seldom(int x);

int often(int x)
{
	return x > 3 && (x & 1) ? x : -x;
}

int seldom(int x)
{
	return x / 2;
}

static int (*volatile targets[])(int) = {often, seldom};

static __attribute__((noinline)) void call(int count)
{
	for (int i = 0; i < count; i++) {
		sink = targets[i % 10 == 0](i);
		memcpy(to, from, (size_t)i % 600);
	}
}

static void clean(void)
{
	call(10000);
}

static void killed(void)
{
	call(10000);
	die();
}

/* 30,000 calls in all; the child of _Fork() runs no handler, and shares its parent's pool of nodes.
 */
static void forked(void)
{
	if (_Fork() == 0)
		killed();
	wait_for_all();
	call(10000);
	if (fork() == 0)
		killed();
	wait_for_all();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(clean), SCENARIO(killed), SCENARIO(forked), {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
