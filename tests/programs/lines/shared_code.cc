// Deaths in code that several ways through the source share. Each argument runs one case.
//
// A comment "NAME: N" says that the line runs N times in the case NAME.
#include <csignal>
#include <cstring>
#include <sys/time.h>

static volatile int sink;

struct Killer {
	~Killer()
	{
		raise(SIGKILL);
	}
};

// One call of the destructor serves the return and the end of the block.
static void leave(bool is_early)
{
	{
		Killer killer;

		if (is_early)
			return; /* early: 1 */
		sink = 1;	/* late: 1 */
	}
	sink = 2; /* early: 0 */ /* late: 0 */
}

// At -O2 the two calls of raise() become one.
__attribute__((noinline)) static void choose(bool is_first)
{
	if (is_first) {
		sink = 3;	       /* second: 0 */
		sink = raise(SIGKILL); /* first: 1 */
		return;
	}
	sink = raise(SIGTERM); /* second: 1 */
}

// At -O2 the loop counts in registers.
__attribute__((noinline)) static void spin(unsigned long rounds)
{
	const itimerval soon = {{0, 0}, {0, 20000}};
	unsigned long sum = 0;

	setitimer(ITIMER_VIRTUAL, &soon, nullptr);
	for (unsigned long i = 0; i < rounds; i++)
		if (i % 3)
			sum += i * sum + 1;
	sink = static_cast<int>(sum); /* spin: 0 */
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	if (!strcmp(name, "spin"))
		spin(-1UL / argc);
	else if (!strcmp(name, "early") || !strcmp(name, "late"))
		leave(!strcmp(name, "early"));
	else
		choose(!strcmp(name, "first"));
	return 0;
}
