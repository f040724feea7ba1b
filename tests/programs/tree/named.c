/* The API for named counters. */
#include <profkeep/counters.h>
#include <pthread.h>

#include "common.h"

#define THREADS 4
#define NAMES 3000

static uint64_t *counter(const char *name)
{
	uint64_t *address = NULL;

	errno = EXDEV;
	CHECK(profkeep_counter(name, &address) == 0 && errno == EXDEV);
	return address;
}

static void across_a_fork(void)
{
	uint64_t *shared = counter("both");

	*shared += 100;
	*counter("odd \"\n\xff name") += 1;
	counter("untouched");
	if (fork() == 0) {
		CHECK(*shared == 100 && counter("both") == shared);
		*shared += 10;
		*counter("child") += 5;
		if (fork() == 0)
			*shared += 1;
		wait_for_all();
		die();
	}
	wait_for_all();
	CHECK(*shared == 100);
	*counter("parent") += 7;
	die();
}

static void *add_many(void *unused)
{
	char name[16];

	for (int i = 0; i < NAMES; i++) {
		snprintf(name, sizeof(name), "n%d", i);
		__atomic_fetch_add(counter(name), i, __ATOMIC_RELAXED);
	}
	return unused;
}

static void from_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, add_many, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	_exit(0);
}

static void bad_names(void)
{
	char name[PROFKEEP_COUNTER_NAME_MAX + 2] = {0};
	uint64_t *address = NULL;

	memset(name, 'x', sizeof(name) - 1);
	CHECK(profkeep_counter(name, &address) == -ENAMETOOLONG);
	CHECK(profkeep_counter("", &address) == -EINVAL);
	CHECK(profkeep_counter(NULL, &address) == -EINVAL && !address);
	CHECK(profkeep_counter(name + 1, &address) == 0 && *address == 0);
}

static void until_full(void)
{
	uint64_t *address;
	char name[16];
	int count = 0, r;

	do {
		snprintf(name, sizeof(name), "n%d", count++);
		r = profkeep_counter(name, &address);
	} while (r == 0);
	CHECK(r == -ENOSPC && count > 4000000);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {SCENARIO(across_a_fork),
						    SCENARIO(from_threads),
						    SCENARIO(bad_names),
						    SCENARIO(until_full),
						    {0}};

	(void)argc;
	return run_scenario(scenarios, argv);
}
