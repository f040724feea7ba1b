/* For each line of its input, makes that many calls and answers with its pid. */
#include "../tree/common.h"

int main(void)
{
	char line[32];

	while (fgets(line, sizeof(line), stdin)) {
		hits(strtol(line, NULL, 10));
		CHECK(dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0);
	}
	return 0;
}
