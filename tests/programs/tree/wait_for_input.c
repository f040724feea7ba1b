/*
 * Linked into a program, prints its pid after the runtime has started, and holds main() back until
 * the input ends. A tracer that attaches meanwhile counts system calls from there.
 */
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void wait_for_input(void)
{
	printf("%d\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}
