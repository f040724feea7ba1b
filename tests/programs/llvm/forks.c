/*
 * Shapes of code around a fork. A line's comment is how often it runs over all processes: "=N"
 * where the report must say exactly that, and "~N" where it must be positive and at most twice
 * that.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

static void leaf(void)
{
	sink++; /* =13 */
}

static void child_in_then(void)
{
	if (fork() == 0) { /* ~1 */
		leaf();	   /* =1 */
		exit(0);
	}
	wait(NULL); /* =1 */
}

static void child_in_else(void)
{
	if (fork() != 0) {
		wait(NULL); /* =1 */
	} else {
		leaf(); /* =1 */
		exit(0);
	}
}

static void child_after_return(void)
{
	if (fork() > 0) {
		wait(NULL); /* =1 */
		return;
	}
	leaf(); /* =1 */
	exit(0);
}

static void children_in_loop(void)
{
	for (int i = 0; i < 10; i++) {
		pid_t pid = fork(); /* ~10 */

		if (pid < 0)
			abort(); /* =0 */
		if (pid == 0) {
			leaf(); /* =10 */
			exit(0);
		}
		wait(NULL); /* =10 */
	}
	sink++; /* ~1 */
}

static void child_in_switch(void)
{
	switch (fork()) {
	case -1:
		abort(); /* =0 */
	case 0:
		sink++; /* =1 */
		exit(0);
	default:
		wait(NULL); /* =1 */
	}
}

static void grandchild(void)
{
	if (fork() == 0) {
		if (fork() == 0) {
			sink++; /* =1 */
			exit(0);
		}
		wait(NULL); /* =1 */
		exit(0);
	}
	wait(NULL); /* =1 */
}

static void child_in_condition(void)
{
	pid_t pid = fork();

	if (pid == 0 && sink >= 0) {
		sink++; /* =1 */
		exit(0);
	}
	if (pid < 0 || sink < 0)
		abort(); /* =0 */
	wait(NULL);	 /* =1 */
}

int main(void)
{
	child_in_then(); /* =1 */
	child_in_else();
	child_after_return();
	children_in_loop();
	child_in_switch();
	grandchild();
	child_in_condition();
	return 0; /* =1 */
}
