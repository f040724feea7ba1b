/* Reaches 5,000 indirect calls before a fork and after. Shows the KiB that the child has copied. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEN(x) x x x x x x x x x x
#define FUNCTION(name)                                                                             \
	static void name(void)                                                                     \
	{                                                                                          \
		TEN(TEN(TEN(target();)))                                                           \
	}

static void nothing(void)
{
}

static void (*volatile target)(void) = nothing;

FUNCTION(a)
FUNCTION(b)
FUNCTION(c)
FUNCTION(d)
FUNCTION(e)

static void call_all(void)
{
	a(), b(), c(), d(), e();
}

int main(void)
{
	call_all();
	if (fork() == 0) {
		int status = system("awk '/Private_Dirty/ {print $2}' /proc/$PPID/smaps_rollup");

		call_all();
		return status;
	}
	wait(NULL);
	return 0;
}
