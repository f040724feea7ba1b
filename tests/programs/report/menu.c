/* Does what its argument says. The tests find lines by the words in their comments. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;

static void soup(int hot)
{
	if (hot) {
		sink++; /* hot */
	} else {
		sink--; /* cold */
	}
}

void salad(void)
{
	for (int i = 0; i < 7; i++)
		sink++; /* toss */
}

void dessert(void)
{
	sink = 0; /* never */
}

int main(int argc, char **argv)
{
	if (argc != 2)
		abort();
	if (!strcmp(argv[1], "salad"))
		salad();
	else
		soup(!strcmp(argv[1], "hot"));
	if (!strcmp(argv[1], "cold"))
		raise(SIGKILL);
	return 0;
}
