/*
 * A program whose builds differ in the name of the busy function, which is NAME. With an argument,
 * it is also busy in the vdso and in the kernel.
 */
#include <time.h>
#include <unistd.h>

static volatile long sum;

/* Processor time, so that a busy machine gives as many samples as an idle one. */
static int is_before(clock_t end)
{
	return clock() < end;
}

__attribute__((noinline)) void NAME(void)
{
	for (long i = 0; i < 1000000; i++) /* loop */
		sum += i;		   /* hot */
}

__attribute__((noinline)) void caller(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; is_before(end);)
		NAME();
}

__attribute__((noinline)) void visit_system(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; is_before(end);) {
		for (int i = 0; i < 1000; i++)
			sum += time(NULL);
		for (int i = 0; i < 20; i++)
			sum += getppid();
	}
}

int main(int argc, char **argv)
{
	caller();
	if (argc > 1 && argv[1])
		visit_system();
	return 0;
}
