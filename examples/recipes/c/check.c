/* Two tests: `check unit`, and `check server`, which kills the server that it starts. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server.h"

static int ask_server(int number)
{
	int ends[2];
	int pid = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ? -1 : fork();

	if (pid < 0)
		return -1;
	if (pid == 0) {
		serve(ends[1]);
		_exit(1);
	}
	if (write(ends[0], &number, sizeof(number)) < 0 ||
	    read(ends[0], &number, sizeof(number)) < 0)
		number = -1;
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return number;
}

int main(int argc, char **argv)
{
	return (argc > 1 && !strcmp(argv[1], "server") ? ask_server(7) : square(7)) != 49;
}
