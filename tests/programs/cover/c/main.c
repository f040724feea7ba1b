/* Calls twice() itself, and in a child that is killed. Only a linked runtime keeps both calls. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int twice(int number);

int main(void)
{
	if (fork() == 0) {
		twice(1);
		raise(SIGKILL);
	}
	wait(NULL);
	return twice(2) != 4;
}
