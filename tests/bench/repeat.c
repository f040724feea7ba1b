/* repeat COUNT COMMAND...: runs `COMMAND... INDEX` that many times, two at a time. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 2

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	long count = strtol(argv[1], NULL, 10);
	char index[24], *words[argc];
	int status = 0;

	memcpy(words, argv + 2, (argc - 2) * sizeof(*words));
	words[argc - 2] = index;
	words[argc - 1] = NULL;
	for (long i = 0; !status && i < count + AT_ONCE; i++) {
		pid_t pid;

		if (i >= AT_ONCE && wait(&status) < 0)
			return 1;
		snprintf(index, sizeof(index), "%ld", i);
		if (i < count && posix_spawn(&pid, words[0], NULL, NULL, words, environ))
			return 1;
	}
	return status != 0;
}
