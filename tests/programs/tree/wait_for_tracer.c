/* Preloaded, stops a program once it is loaded, so that a tracer misses the loader's calls. */
#include <signal.h>
#include <stdlib.h>

__attribute__((constructor)) static void start(void)
{
	unsetenv("LD_PRELOAD");
	raise(SIGSTOP);
}
