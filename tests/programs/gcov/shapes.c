/* Functions with many shapes of flow graph, and with a site for each of GCC's value profilers. */
#include <stdlib.h>
#include <string.h>

static volatile int sink;
static char bytes[256];

static int leaf(int x)
{
	return x + 1;
}

static int other_leaf(int x)
{
	return x * 3;
}

static int (*volatile targets[])(int) = {leaf, leaf, leaf, leaf, leaf, leaf, leaf, other_leaf};

static void branches(int x)
{
	if (x > 3 && (x & 1))
		sink = 1;
	else if (x == 2 || x == 40)
		sink = 2;
	switch (x % 5) {
	case 0:
		sink = 3;
		break;
	case 1:
		sink = leaf(x);
		return;
	default:
		sink = 4;
	}
	if (x < 0)
		sink = 5; /* never */
}

static void loops(int n)
{
	sink = 0;
	for (int i = 0; i < n; i++) {
		if (i == 7)
			continue;
		for (int j = 0; j < i; j++) {
			if (sink == -1)
				break;
			sink += j;
		}
		do
			sink--;
		while (sink > 100);
	}
}

__attribute__((noinline)) static void values(unsigned x, unsigned divisor)
{
	sink = (int)(x % divisor) + targets[x % 8]((int)x);
	memset(bytes, 0, divisor);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 100; i++) {
		branches(i);
		values(i, 15 + argc + (i % 10 == 0));
	}
	loops(20);
	if (argc > 1 && !strcmp(argv[1], "abort"))
		abort();
	return 0;
}
