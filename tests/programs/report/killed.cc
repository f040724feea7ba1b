// Each child is killed on a line whose comment names the signal.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <sys/wait.h>
#include <unistd.h>

namespace server
{
static int *volatile nowhere;
static volatile int sink;

static inline __attribute__((always_inline)) void stop()
{
	kill(getpid(), SIGKILL); // SIGKILL 3 stop
	sink++;
}

static __attribute__((noinline)) void search()
{
	sink = *std::max_element(nowhere, nowhere + 2); // SIGSEGV 1 search
	sink++;
}
} // namespace server

int main()
{
	for (int i = 0; i < 4; i++) {
		if (fork() == 0) {
			if (i < 3)
				server::stop();
			else
				server::search();
			_exit(0);
		}
		wait(nullptr);
	}
}
