/* repeat COUNT PROGRAM: runs `PROGRAM INDEX` that many times, two at a time. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 2

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : -1;
	int status = 0;

	for (long i = 0; !status && i < count + AT_ONCE; i++) {
		char index[24], *words[] = {argv[2], index, NULL};
		pid_t pid;

		if (i >= AT_ONCE && wait(&status) < 0)
			return 1;
		snprintf(index, sizeof(index), "%ld", i);
		if (i < count && posix_spawn(&pid, argv[2], NULL, NULL, words, environ))
			return 1;
	}
	return count < 0 || status;
}
