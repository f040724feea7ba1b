/* Counts 100, then 10 on each side of a fork, and is killed. */
#include <profkeep/counters.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	uint64_t *calls;

	if (profkeep_counter("calls", &calls) < 0)
		return 1;
	*calls += 100;
	fork();
	*calls += 10;
	wait(NULL);
	return *calls == 110 ? kill(getpid(), SIGKILL) : 1;
}
