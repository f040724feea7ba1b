// Ends and forks where the text does not run from top to bottom. Each argument runs one case.
//
// A comment "NAME: N" says that the line runs N times in the case NAME.
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sys/wait.h>
#include <unistd.h>

#define FLAG 3
#define RUN(statement) statement

static volatile int sink;

static void spawn(int flag)
{
	sink = flag;
	if (fork())
		wait(nullptr);
}

static void pass_constants()
{
	if (sink == 9)
		abort();
	RUN(spawn(1));	     /* constants: 1 */
	spawn(FLAG);	     /* constants: 2 */
	spawn(sink ? 4 : 0); /* constants: 4 */
	sink = 1;	     /* constants: 8 */
}

class Initialised
{
	int value;

      public:
	Initialised() : value(raise(SIGKILL)) /* initialiser: 1 */
	{
		sink = value; /* initialiser: 0 */
	}
	virtual ~Initialised() = default;
};

struct Aggregate {
	int first;
	int second = raise(SIGKILL);
};

static void use_default()
{
	Aggregate aggregate{1}; /* default: 1 */

	sink = aggregate.first; /* default: 0 */
}

static void jump_back()
{
	goto test;
body:
	raise(SIGKILL); /* label: 1 */
	sink = 2;	/* label: 0 */
test:
	if (!sink)
		goto body;
}

static void trap()
{
#ifdef __x86_64__
	__asm__ volatile("int3"); /* trap: 1 */
#endif
	sink = 3; /* trap: 0 */
}

static void pass_block()
{
	RUN({
		raise(SIGKILL); /* block: 1 */
		sink = 4;
	});
	sink = 5; /* block: 0 */
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	if (!strcmp(name, "constants"))
		pass_constants();
	if (!strcmp(name, "initialiser"))
		Initialised();
	if (!strcmp(name, "default"))
		use_default();
	if (!strcmp(name, "label"))
		jump_back();
	if (!strcmp(name, "trap"))
		trap();
	if (!strcmp(name, "block"))
		pass_block();
	return 0;
}
