/*
 * Raises the COUNTERS counters of one huge function, and adds the same to the file "ledger".
 *
 *   bulk family SEED    a random tree of processes that change a few pages, or all
 *   bulk forks N        counts everywhere, and forks N children that do so too and then die at once
 *   bulk execs N        the same, but each child first runs this program anew
 *   bulk leaves N       as `forks`, but the children end by running another program
 *   bulk bits 0         a child changes only the top bits of words, as a bitmap's may
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef COUNTERS
#define COUNTERS 150000
#endif
#define PAGE_WORDS 512
#define MAX_DEPTH 3
#define MAX_CHILDREN 256

extern uint64_t FIRST_COUNTER[];
static uint64_t *ledger;
static int must_stop;

static void count(size_t index, uint64_t amount)
{
	__atomic_fetch_add(&FIRST_COUNTER[index], amount, __ATOMIC_RELAXED);
	__atomic_fetch_add(&ledger[index], amount, __ATOMIC_RELAXED);
}

/* One counter in each line, but each word of the few pages around either end. */
static void count_everywhere(uint64_t amount)
{
	for (size_t i = 0; i < COUNTERS; i += i < 1000 || i > COUNTERS - 1000 ? 1 : 7)
		count(i, amount + i % 3);
}

static void *count_until_stopped(void *unused)
{
	for (unsigned seed = 1; !__atomic_load_n(&must_stop, __ATOMIC_RELAXED);)
		count(rand_r(&seed) % COUNTERS, 1);
	return unused;
}

/* Makes pages that were written look as they do after a fork. */
static void protect_and_unprotect(void)
{
	uint64_t *first = FIRST_COUNTER + PAGE_WORDS - (uintptr_t)FIRST_COUNTER / 8 % PAGE_WORDS;
	size_t bytes = (COUNTERS / PAGE_WORDS - 2) * PAGE_WORDS * 8UL;

	if (mprotect(first, bytes, PROT_READ) || mprotect(first, bytes, PROT_READ | PROT_WRITE))
		abort();
}

static void count_some(unsigned *seed)
{
	size_t index = rand_r(seed) % (COUNTERS - 1);

	switch (rand_r(seed) % 5) {
	case 0:
		return count_everywhere(1ULL << rand_r(seed) % 20);
	case 1:
		/* Two changes that a plain sum or XOR of the page would miss. */
		count(index, 1ULL << 32);
		return count(index + 1, 1ULL << 32);
	default:
		for (int i = rand_r(seed) % 10; i; i--)
			count(rand_r(seed) % COUNTERS, 1);
	}
}

static void end(unsigned *seed)
{
	while (wait(NULL) > 0)
		;
	switch (rand_r(seed) % 4) {
	case 0:
		exit(0);
	case 1:
		execl("/bin/true", "true", NULL);
		abort();
	case 2:
		raise(SIGKILL);
		abort();
	default:
		_exit(0);
	}
}

static void run_family(unsigned seed)
{
	pthread_t thread;
	int has_thread = seed % 2 && !pthread_create(&thread, NULL, count_until_stopped, NULL);

	for (int depth = 0, steps = 12; steps; steps--) {
		if (!has_thread && rand_r(&seed) % 4 == 0)
			protect_and_unprotect();
		count_some(&seed);
		if (depth == MAX_DEPTH || rand_r(&seed) % 3 == 0)
			continue;
		/* The child has the same seed, so it counts just what its parent does next. */
		if ((rand_r(&seed) % 2 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) {
			has_thread = 0;
			steps = 4 - depth++;
		} else if (!has_thread && seed % 3 == 0) {
			wait(NULL);
		}
	}
	__atomic_store_n(&must_stop, 1, __ATOMIC_RELAXED);
	if (has_thread)
		pthread_join(thread, NULL);
	end(&seed);
}

static void count_and_wait(void)
{
	count_everywhere(getpid() % 100 + 1);
	raise(SIGSTOP);
	execl("/bin/true", "true", NULL);
	abort();
}

static void run_burst(const char *program, int children, const char *mode)
{
	pid_t pids[MAX_CHILDREN];

	if (children > MAX_CHILDREN)
		abort();
	count_everywhere(1);
	for (int i = 0; i < children; i++) {
		pids[i] = fork();
		if (pids[i] < 0)
			abort();
		if (pids[i] == 0 && !strcmp(mode, "execs"))
			syscall(SYS_execve, program, (const char *[]){program, "child", "0", NULL},
				environ);
		if (pids[i] == 0)
			count_and_wait();
	}
	for (int i = 0; i < children; i++)
		waitpid(pids[i], NULL, WUNTRACED);
	for (int i = 0; i < children; i++)
		kill(pids[i], strcmp(mode, "leaves") ? SIGKILL : SIGCONT);
	while (wait(NULL) > 0)
		;
}

/* Each page gets the same change to two words, which a weak fingerprint would let cancel. */
static void change_top_bits(void)
{
	const uint64_t changes[] = {1ULL << 63, 1ULL << 31, 1ULL << 63 | 1ULL << 31};

	for (size_t page = 1; page <= 3; page++)
		count(page * PAGE_WORDS, 1);
	if (fork()) {
		wait(NULL);
		return;
	}
	for (size_t page = 1; page <= 3; page++)
		for (size_t word = 1; word <= 2; word++)
			count(page * PAGE_WORDS + word, changes[page - 1]);
}

int main(int argc, char **argv)
{
	int fd = open("ledger", O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	if (argc != 3 || ftruncate(fd, COUNTERS * 8UL) < 0)
		return 2;
	ledger = mmap(NULL, COUNTERS * 8UL, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (!strcmp(argv[1], "family"))
		run_family(atoi(argv[2]));
	else if (!strcmp(argv[1], "child"))
		count_and_wait();
	else if (!strcmp(argv[1], "bits"))
		change_top_bits();
	else
		run_burst(argv[0], atoi(argv[2]), argv[1]);
	_exit(0);
}
