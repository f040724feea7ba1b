/*
 * The main program of the shapes in shapes.py, which generates the functions.
 *
 * Usage: PROGRAM CALLS CHILDREN SEED
 * Makes that many calls, and then forks the children one at a time. Each child makes a few calls.
 * So work() runs once in every process.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS_IN_CHILD 20
#define SEED_STRIDE 7919

typedef int step(int);
extern step *const first_step[] __asm__("__start_steps");
extern step *const end_of_steps[] __asm__("__stop_steps");

/* In GCC's floor, this takes the place of libgcov's __gcov_init(). */
void ignore_object(void)
{
}

/* Spreads its calls evenly over the program. The seed says where they begin. */
static void work(unsigned long seed, unsigned long calls)
{
	unsigned long count = end_of_steps - first_step;

	for (unsigned long call = 0; call < calls; call++)
		first_step[(seed * SEED_STRIDE + call * count / calls) % count]((int)(seed + call));
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	unsigned long children = strtoul(argv[2], NULL, 10), seed = strtoul(argv[3], NULL, 10);

	work(seed, strtoul(argv[1], NULL, 10));
	for (unsigned long child = 0; child < children; child++) {
		if (fork() == 0) {
			work(seed + child, CALLS_IN_CHILD);
			return 0;
		}
		wait(NULL);
	}
	return 0;
}
