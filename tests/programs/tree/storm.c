/*
 * storm FILE COUNT SEED: COUNT processes fork, exec, count and are killed at random.
 *
 * FILE holds the independent count, which is printed at the end. A lock keeps the kills out of the
 * one step between a counter and FILE; they land anywhere else, in forks, execs and exits too.
 */
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common.h"

#define AT_ONCE 8

static struct ledger {
	uint64_t hits;
	uint64_t processes;
	struct lane {
		int busy;
		char padding[60];
	} lanes[AT_ONCE];
} * ledger;

static uint64_t state;

static uint64_t roll(uint64_t sides)
{
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 33) % sides;
}

static void lock(long lane)
{
	while (__atomic_exchange_n(&ledger->lanes[lane].busy, 1, __ATOMIC_ACQUIRE))
		sched_yield();
}

static void unlock(long lane)
{
	__atomic_store_n(&ledger->lanes[lane].busy, 0, __ATOMIC_RELEASE);
}

static void count_some(long lane)
{
	long count = roll(50);

	lock(lane);
	hits(count);
	__atomic_fetch_add(&ledger->hits, count, __ATOMIC_RELAXED);
	unlock(lane);
}

static void live(long lane)
{
	char seed[24], lane_text[24];

	for (;;) {
		count_some(lane);
		switch (roll(8)) {
		case 0:
			snprintf(seed, sizeof(seed), "%lu", roll(1 << 30));
			snprintf(lane_text, sizeof(lane_text), "%ld", lane);
			execl(arguments[0], arguments[0], arguments[1], "0", seed, lane_text, NULL);
			break;
		case 1:
			if (fork() == 0) {
				state++;
				__atomic_fetch_add(&ledger->processes, 1, __ATOMIC_RELAXED);
			}
			break;
		case 2:
			exit(0);
		case 3:
			_exit(0);
		case 4:
			raise(roll(2) ? SIGTERM : SIGKILL);
			break;
		default:
			break;
		}
	}
}

/* Each lane runs one family at a time, and kills what is left of it at a random moment. */
static void run_lane(long lane, uint64_t total)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	state += lane * 7919;
	while (__atomic_fetch_add(&ledger->processes, 1, __ATOMIC_RELAXED) < total) {
		pid_t family = fork();

		CHECK(family >= 0);
		setpgid(family, family);
		if (family == 0)
			live(lane);
		state += roll(1000);
		usleep(roll(1500));
		lock(lane);
		kill(-family, SIGKILL);
		wait_for_all();
		unlock(lane);
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	int fd = argc > 3 ? open(argv[1], O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;

	arguments = argv;
	CHECK(fd >= 0 && ftruncate(fd, sizeof(*ledger)) == 0);
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ledger != MAP_FAILED);
	state = number_argument(3);
	if (argc > 4)
		live(number_argument(4));
	for (long lane = 0; lane < AT_ONCE; lane++)
		if (fork() == 0)
			run_lane(lane, number_argument(2));
	wait_for_all();
	printf("%lu\n", ledger->hits);
	return 0;
}
