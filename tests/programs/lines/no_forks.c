/* Preloaded in a rehearsal, where each program must take its parent's path and have no child. */
#include <unistd.h>

pid_t fork(void)
{
	return -1;
}

pid_t vfork(void)
{
	return -1;
}
