/* A library for stacks.c, with the same marks. */
#include <unistd.h>

int library_fork(void);

int library_fork(void)
{
	int pid = fork(); /* ran 1 */

	return pid; /* ran 2 */
}
