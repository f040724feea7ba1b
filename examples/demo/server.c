/* A small forking server, tested the way servers are: it is killed when the test is over. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const int end_of_test = SIGKILL;
static volatile int answered;

static void handle(int request)
{
	if (request % 3 == 0)
		answered += 2;
	else
		answered += 1;
}

static void work(int requests)
{
	for (int i = 0; i < requests; i++)
		handle(i);
	_exit(0);
}

int main(void)
{
	handle(1);
	for (int worker = 0; worker < 4; worker++)
		if (fork() == 0)
			work(25);
	for (int worker = 0; worker < 4; worker++)
		wait(NULL);
	kill(getpid(), end_of_test);
	puts("saving state");
	return 0;
}
