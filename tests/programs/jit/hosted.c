/* Run by lli. With an argument it forks, and the child does the work. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) unsigned long inner(unsigned long value)
{
	for (int i = 0; i < 1000; i++)		   /* loop */
		value = value * value * value + 1; /* hot */
	return value;
}

__attribute__((noinline)) unsigned long outer(unsigned long value)
{
	for (int i = 0; i < 40000; i++)
		value = inner(value) ^ i;
	return value;
}

int main(int argc, char **argv)
{
	if (argv[1] && fork())
		return wait(NULL) < 0;
	printf("%lu\n", outer(argc));
	fflush(stdout);
	_exit(0);
}
